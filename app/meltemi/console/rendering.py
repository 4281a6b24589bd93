"""What every page shares: templates, who is looking, and failures as pages."""

import re
from collections.abc import Callable, Coroutine
from datetime import datetime
from functools import cache
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute

from meltemi.access.guards import caller_of
from meltemi.access.keys import Caller
from meltemi.charts import figure
from meltemi.database import DATABASE_AWAY
from meltemi.failures import as_problem
from meltemi.problems import Unauthorized
from meltemi_models.basics.kinds import KINDS
from meltemi_models.basics.periods import DAY, HOUR, MINUTE, YEAR

# Plotly writes its own styles. Nothing else may come from anywhere but here, and no other site may frame a page.
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
)
HEADERS = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store", "Referrer-Policy": "same-origin"}


def span(seconds: float) -> str:
    """
    >>> span(30), span(5400), span(3 * DAY)
    ('0 min', '90 min', '3 days')
    """
    units = ((YEAR, "years"), (DAY, "days"), (HOUR, "h"))
    length, name = next((unit for unit in units if seconds >= 2 * unit[0]), (MINUTE, "min"))
    return f"{max(seconds, 0) // length:.0f} {name}"


def step(text: str) -> str:
    """
    >>> step("PT15M"), step("P1DT12H")
    ('15 minutes', '1 day 12 hours')
    """
    names = ({"Y": "year", "M": "month", "D": "day"}, {"H": "hour", "M": "minute", "S": "second"})
    return " ".join(
        f"{count} {units[letter]}{'s' * (count != '1')}"
        for part, units in zip(text.split("T"), names, strict=False)
        for count, letter in re.findall(r"(\d+)([A-Z])", part)
    )


def when(text: str) -> str:
    return f"{datetime.fromisoformat(text):%d %b %Y, %H:%M}".lstrip("0")


def readable(message: str) -> str:
    """A message of the API, with its times and durations as people write them."""
    message = re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}[-+][\d:]{5}", lambda time: when(time[0]), message)
    return re.sub(r"reading_delay to (P\w+)", lambda delay: f"the reading delay to {step(delay[1])}", message)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("meltemi.console"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["kinds"] = KINDS.values()
    environment.filters |= {
        "figure": lambda value: figure(None if isinstance(value, jinja2.Undefined) else value),
        "span": span,
        "percent": lambda share: f"{100 * share:.0f} %" if isinstance(share, int | float) else "-",
        "when": when,
        "step": step,
        "readable": readable,
    }
    return environment


def page(name: str, *, status_code: int = 200, **context: object) -> Response:
    return HTMLResponse(_templates().get_template(f"{name}.html").render(context), status_code, HEADERS)


async def _visitor(request: Request) -> Caller:
    return await caller_of(request, by_cookie=True)


Visitor = Annotated[Caller, Depends(_visitor)]


class PageRoute(APIRoute):
    """A failure is a page too, and a stranger is sent to sign in."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handled(request: Request) -> Response:
            try:
                return await handler(request)
            except Unauthorized:
                back = "" if request.url.path == "/" else "?" + urlencode({"next": request.url.path})
                return RedirectResponse(f"/login{back}", 303)
            except DATABASE_AWAY:
                response = page("failure", status_code=503, detail="The database does not answer. Try again shortly.")
                response.headers["Retry-After"] = "5"
                return response
            except Exception as error:
                if not (known := as_problem(error)):
                    raise
                return page("failure", status_code=known.status, detail=known.detail)

        return handled
