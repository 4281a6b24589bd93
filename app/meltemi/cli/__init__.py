"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import logging
import os
import sys

import typer

from meltemi.cli import backups, data, fleets, keys, service

app = typer.Typer(
    help="Forecasts of load, wind and solar power, groundwater head and river inflow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(service.commands)
app.add_typer(data.commands)
app.add_typer(fleets.commands)
app.add_typer(backups.commands)
app.add_typer(keys.commands, name="keys")


def main() -> None:
    # Fits run side by side, each on one thread.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Arrow's own allocator keeps what one large push took.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("meltemi").setLevel(logging.INFO)
    try:
        app(prog_name="meltemi")
    except Exception as error:
        sys.exit(f"meltemi: {_explained(error)}")


def _explained(error: Exception) -> str:
    from meltemi.database import DATABASE_AWAY
    from meltemi.failures import as_problem

    if known := as_problem(error):
        others = [
            f"\n  row {fault['row']}, {fault['field']}: {fault['message']}"
            for fault in known.errors[1:]
            if fault["row"]
        ]
        return known.detail + "".join(others)
    if isinstance(error, DATABASE_AWAY):
        return f"the database does not answer: {getattr(error, 'orig', error)}"
    if isinstance(error, OSError):
        return str(error)
    raise error
