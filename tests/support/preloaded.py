"""What every forked process would load for itself."""

import gc
from importlib import import_module

from meltemi.jobs.children import LIBRARY
from meltemi_models.basics.periods import clock

SERVICE = ("meltemi.cli", "meltemi.server", "meltemi.schedule.worker", "alembic.command", "uvicorn")
for name in (*SERVICE, *LIBRARY, "meltemi_models.features.stores", "pvlib"):
    import_module(name)
for zone in ("UTC", "Europe/Athens"):
    clock(zone)
# A collection would write to every object, and so copy all their pages into each process.
gc.freeze()
