"""Commands that manage keys."""

import sys
from typing import Annotated, Literal

import typer

commands = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)


@commands.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what uses the key.")] = "unnamed",
    role: Annotated[
        Literal["read", "write", "admin"],
        typer.Option(help="write also sends data, adjusts and submits; admin also configures and deletes."),
    ] = "read",
    asset: Annotated[list[str] | None, typer.Option(help="Limit the key to this asset. Repeatable.")] = None,
) -> None:
    """Print a new key. It cannot be shown again."""
    from meltemi import clock
    from meltemi.access.keys import COMMAND_LINE, KeyRequest, create_key
    from meltemi.deployment import open_deployment

    request = KeyRequest(name=name, role=role, assets=asset)
    with open_deployment().database.write() as connection:
        made = create_key(connection, request, actor=COMMAND_LINE, now=clock.now())
    print(f"Its id is {made['id']}. The key is shown only now:", file=sys.stderr)
    print(made["key"])


@commands.command("list")
def show() -> None:
    """List the keys, with the ids by which they are revoked."""
    from meltemi.access.keys import list_keys
    from meltemi.deployment import open_deployment

    with open_deployment().database.read() as connection:
        for key in list_keys(connection):
            state = "revoked" if key["revoked_at"] else "active"
            assets = "all assets" if key["assets"] is None else ", ".join(key["assets"]) or "no assets"
            print(f"{key['id']}  {state:7}  {key['role']:5}  {key['name']}  ({assets})")


@commands.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Revoke a key, at once and for good."""
    from meltemi import clock
    from meltemi.access.keyring import outlast_trust
    from meltemi.access.keys import COMMAND_LINE, revoke_key
    from meltemi.deployment import open_deployment

    with open_deployment().database.write() as connection:
        revoke_key(connection, key_id, actor=COMMAND_LINE, now=clock.now())
    outlast_trust()
    print("Revoked.")
