"""A route states who may call it by taking one of these."""

import base64
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from meltemi import clock
from meltemi.access.keyring import keyring
from meltemi.access.keys import Caller, Role
from meltemi.access.visits import cookie_name, key_id_in, visitor_of
from meltemi.deployment import Deployment
from meltemi.failures import INFLUX_V1, INFLUX_V2
from meltemi.problems import Unauthorized
from meltemi.queries import check_query


def _key(deployment: Deployment, request: Request) -> str:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    scheme, given = scheme.lower(), given.strip()
    if request.scope["path"] in (*INFLUX_V1, INFLUX_V2) and not keyring(deployment).id_of(given):
        return _password(scheme, given) or request.query_params.get("p", "")
    return given if scheme in ("bearer", "token") else ""


def _password(scheme: str, given: str) -> str:
    """InfluxDB's clients send `user:password`, plain or in base64."""
    if scheme == "basic":
        try:
            given = base64.b64decode(given).decode()
        except ValueError:
            return ""
    return given.split(":", 1)[-1]


def _visitor(deployment: Deployment, request: Request) -> str | None:
    token = request.cookies.get(cookie_name(deployment))
    return key_id_in(deployment, token, now=clock.now()) if token else None


def recognised(deployment: Deployment, request: Request) -> str | None:
    """The id of the caller's key, if that can be told without the database."""
    return keyring(deployment).id_of(key) if (key := _key(deployment, request)) else _visitor(deployment, request)


async def caller_of(request: Request, *, by_cookie: bool) -> Caller:
    deployment = request.app.state.deployment
    if key := _key(deployment, request):
        return await keyring(deployment).holder(key)
    token = request.cookies.get(cookie_name(deployment)) if by_cookie else None
    if token and (key_id := await run_in_threadpool(visitor_of, deployment, token, now=clock.now())):
        return await keyring(deployment).visitor(key_id)
    place = "as the password" if request.scope["path"] in INFLUX_V1 else "in the header `Authorization: Bearer KEY`"
    raise Unauthorized(f"send a key {place}")


class _Guard(HTTPBearer):
    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="key", description="`Authorization: Bearer KEY`, or `Token KEY`")
        self.role = role

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        # A browser lets only our own pages add a header, so no other site can spend the console's cookie.
        caller = await caller_of(request, by_cookie="x-meltemi-console" in request.headers)
        caller.require(self.role)
        check_query(request)
        return caller


Reader = Annotated[Caller, Depends(_Guard("read"))]
Writer = Annotated[Caller, Depends(_Guard("write"))]
Admin = Annotated[Caller, Depends(_Guard("admin"))]


async def _unlimited(caller: Admin) -> Caller:
    caller.require_owner()
    return caller


Owner = Annotated[Caller, Depends(_unlimited)]
