"""Pumping has no unit of its own. Each variable keeps the first that is stated for it, and later ones are converted.

So whatever was stored or is sent without a unit stays on the scale that its sender uses.
"""

from dataclasses import replace

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.readings.store import series_keys
from meltemi.measurements.readings.tables import pumping_units
from meltemi.problems import Invalid
from meltemi.reader.batch import Batch
from meltemi.reader.conversion import keeping_codes
from meltemi.reader.instants import usual_spacing
from meltemi.reader.units import converted, time_power

_SPACINGS = {"PT1H": "h", "P1D": "d", "P7D": "week", "P1M": "month", "P1Y": "year"}


def kept_units(connection: sa.Connection, asset: Asset) -> dict[str, str]:
    query = sa.select(pumping_units.c.variable, pumping_units.c.unit).filter_by(asset_key=asset.key)
    return dict(connection.execute(query).all())


def in_kept_units(connection: sa.Connection, asset: Asset, batch: Batch) -> Batch:
    """Its `rates` are then the units that its variables have, or will have once it is stored."""
    if not batch.rates:
        return batch
    units, stored, warnings = kept_units(connection, asset), series_keys(connection, asset), list(batch.warnings)
    for name in batch.rates.keys() - units.keys():
        units[name] = _as_sent_before(name, batch) if name in stored else batch.rates[name]
        if name in stored:
            warnings.append(f"The {name} that was stored without a unit is taken to be in {units[name]} too.")
    rates = {name: units[name] for name in batch.rates}
    values = {
        name: keeping_codes(batch.values[name], converted(batch.values[name], batch.rates[name], unit))
        for name, unit in rates.items()
    }
    columns = [each | {"unit": rates[each["as"]]} if each["as"] in rates else each for each in batch.columns]
    return replace(batch, values=batch.values | values, rates=rates, columns=columns, warnings=warnings)


def _as_sent_before(name: str, batch: Batch) -> str:
    """Volumes were stored as they came, so their rate is one per spacing of the rows."""
    stated = next(str(column["from_unit"]) for column in batch.columns if column["as"] == name)
    if time_power(stated, batch.rates[name]) == 0:
        return stated
    if spacing := _SPACINGS.get(str(usual_spacing(batch.times))):
        return f"{stated}/{spacing}"
    advice = "delete it and send it again with its unit, or first send a row that states its rate, such as m3/d"
    raise Invalid.field(name, f"what is stored has no unit, so these volumes cannot be brought to its scale; {advice}")


def keep_units(connection: sa.Connection, asset: Asset, batch: Batch) -> None:
    """The asset must be locked."""
    if batch.rates and (new := batch.rates.keys() - kept_units(connection, asset).keys()):
        rows = [{"asset_key": asset.key, "variable": name, "unit": batch.rates[name]} for name in new]
        connection.execute(pumping_units.insert(), rows)
