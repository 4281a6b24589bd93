"""Refuses a query parameter that its route does not know, since a mistyped one would silently change the answer."""

from fastapi import Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from meltemi.failures import INFLUX_V1, INFLUX_V2
from meltemi.problems import Invalid

_KNOWN: dict[str, list[str]] = {}


def _known(route: APIRoute) -> list[str]:
    stated = [each["name"] for each in (route.openapi_extra or {}).get("parameters", ())]
    elsewhere = (params.Path, params.Header, params.Cookie)
    return stated + [
        each.alias for each in get_flat_params(route.dependant) if not isinstance(each.field_info, elsewhere)
    ]


def check_query(request: Request) -> None:
    """InfluxDB's clients send parameters of their own."""
    route = request.scope["route"]
    if request.scope["query_string"] and route.path not in (*INFLUX_V1, INFLUX_V2):
        known = _KNOWN.get(route.name) or _KNOWN.setdefault(route.name, _known(route))
        if unknown := [name for name in request.query_params if name not in known]:
            raise Invalid.field(
                unknown[0][:60], f"is not a known option; this call takes {', '.join(known or ['none'])}"
            )
