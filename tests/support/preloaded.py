"""What every forked process would load for itself."""

import gc
from importlib import import_module

from meltemi.jobs.children import LIBRARY
from meltemi_models.basics.periods import clock

for name in ("meltemi.cli", "meltemi.server", "meltemi.schedule.worker", "alembic.command", "uvicorn", *LIBRARY):
    import_module(name)
for name in ("meltemi_models.features.stores", "pvlib"):
    import_module(name)
for zone in ("UTC", "Europe/Athens"):
    clock(zone)
# A collection would write to every object, and so copy all their pages into each process.
gc.freeze()
