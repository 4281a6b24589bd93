"""A route states who may call it by taking one of these."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from meltemi.access.keys import Caller, Role, identify
from meltemi.problems import Forbidden, Unauthorized

# This only describes the scheme in the API docs: it does not know `Token`, which Telegraf sends.
_scheme = HTTPBearer(auto_error=False, scheme_name="key", description="`Authorization: Bearer KEY`, or `Token KEY`")


def _guard(role: Role) -> Callable[..., Caller]:
    def check(request: Request, _: Annotated[object, Depends(_scheme)]) -> Caller:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token") or not key.strip():
            raise Unauthorized("send a key in the header `Authorization: Bearer KEY`")
        caller = identify(request.app.state.deployment, key.strip())
        caller.require(role)
        return caller

    return check


Reader = Annotated[Caller, Depends(_guard("read"))]
Writer = Annotated[Caller, Depends(_guard("write"))]
Admin = Annotated[Caller, Depends(_guard("admin"))]


async def _unlimited(caller: Admin) -> Caller:
    if caller.assets is not None:
        raise Forbidden("only an admin key that is not limited to some assets can manage keys")
    return caller


Owner = Annotated[Caller, Depends(_unlimited)]
