"""Reading a file as the service would, for a wind farm unless another site is given."""

import io

from meltemi.reader.batch import Window
from meltemi.reader.formats import open_table
from meltemi.reader.interpreting import read_batch
from meltemi.reader.options import ReadOptions
from meltemi_models.site import Site

NOW = 1_798_000_000
FARM = Site(kind="wind", timezone="Europe/Athens", resolution="PT1H", unit="kW", capacity=2000)


def read(content, site=FARM, *, forecasts=False, **options):
    chosen = ReadOptions(**options)
    table = open_table(io.BytesIO(content.encode() if isinstance(content, str) else content), chosen)
    return read_batch(table, site, chosen, Window.of(site, NOW, forecasts=forecasts))
