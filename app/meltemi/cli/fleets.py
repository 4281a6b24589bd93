"""The command that sets up many assets at once."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def apply(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="YAML, with `assets` and `defaults`.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the difference, and change nothing.")] = False,
) -> None:
    """Make the assets and models in a file exist. It changes nothing if any entry is wrong, and never deletes."""
    from meltemi import clock
    from meltemi.cli.applying import apply_fleet
    from meltemi.cli.fleet_file import read_fleet
    from meltemi.deployment import open_deployment

    fleet = read_fleet(file)
    with open_deployment().database.write() as connection:
        changes = apply_fleet(connection, fleet, now=clock.now())
        if dry_run:
            connection.rollback()
    for change in changes:
        print(change)
    new = sum(change.is_new for change in changes)
    if not changes:
        print("Nothing to change.")
    elif dry_run:
        print(f"{new} to make and {len(changes) - new} to change. This was a dry run, so nothing was changed.")
    else:
        print(f"{new} made and {len(changes) - new} changed.")
