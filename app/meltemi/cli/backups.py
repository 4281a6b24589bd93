"""Commands that copy a whole deployment."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


def _told(rows: dict[str, int]) -> str:
    return ", ".join(f"{rows[name]:,} {name}" for name in ("assets", "readings", "versions", "forecasts"))


@commands.command()
def backup(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Write everything, the secret included, to one file. The service can keep running."""
    from meltemi.backup import back_up
    from meltemi.deployment import open_deployment

    rows = back_up(open_deployment(must_exist=True), file)
    print(f"{file} holds {_told(rows)}. It also holds the secret: keep it private.")


@commands.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Bring a backup back into a new database, SQLite or Postgres."""
    from meltemi import backup

    print(f"Restored {_told(backup.restore(file))}.")
