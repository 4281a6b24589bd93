"""What every page shares: templates, who is looking, and failures as pages."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from pydantic import BeforeValidator, FiniteFloat

from meltemi.access.guards import caller_of
from meltemi.access.keys import Caller
from meltemi.charts import figure, in_words
from meltemi.console.wording import chance, counted, day_name, hour, percent, readable, sentence, span, when
from meltemi.database import DATABASE_AWAY
from meltemi.failures import as_problem
from meltemi.jobs.queue import CANCELLED
from meltemi.problems import Unauthorized
from meltemi_models.basics.kinds import KINDS
from meltemi_models.site import Site

# Plotly writes its own styles. Nothing else may come from anywhere but here, and no other site may frame a page.
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
)
HEADERS = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store", "Referrer-Policy": "same-origin"}
# A form sends a field that was left empty as an empty text.
Given = BeforeValidator(lambda text: text or None)
Text = Annotated[str | None, Given]
Number = Annotated[FiniteFloat | None, Given]


def _figure(value: float | jinja2.Undefined | None, decimals: int | None = None) -> str:
    return figure(None if isinstance(value, jinja2.Undefined) else value, decimals)


def _on_clock(write: Callable[..., str]) -> Callable[..., str]:
    """As a filter, which takes the clock of the asset that it is given, or else of the page's."""

    @jinja2.pass_context
    def written(context: jinja2.runtime.Context, text: str, site: Site | None = None, **options: bool) -> str:
        site = site or context.get("site")
        return write(text, site.clock if site else None, **options)

    return written


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("meltemi.console"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {"kinds": KINDS.values(), "cancelled": CANCELLED}
    environment.filters |= {
        "figure": _figure,
        "step": in_words,
        "query": lambda fields: urlencode({name: value for name, value in fields.items() if value}, doseq=True),
    }
    environment.filters |= {each.__name__: each for each in (span, counted, percent, chance, day_name)}
    environment.filters |= {each.__name__: _on_clock(each) for each in (hour, when, readable, sentence)}
    return environment


def page(name: str, *, status_code: int = 200, **context: object) -> Response:
    return HTMLResponse(_templates().get_template(f"{name}.html").render(context), status_code, HEADERS)


def download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"', "Cache-Control": "no-store"}
    return Response(content, media_type="text/csv", headers=headers)


async def _visitor(request: Request) -> Caller:
    caller = await caller_of(request, by_cookie=True)
    request.state.frame = {"caller": caller}
    return caller


Visitor = Annotated[Caller, Depends(_visitor)]


def _failure(request: Request, status: int, detail: str) -> Response:
    """Within as much of the page's frame as is known, so that the visitor can go on from there."""
    frame = getattr(request.state, "frame", {})
    afresh = request.url.path if request.url.query and not request.url.path.endswith(".csv") else None
    return page("failure", status_code=status, detail=detail, afresh=afresh, **frame)


class PageRoute(APIRoute):
    """A failure is a page too, and a stranger is sent to sign in."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handled(request: Request) -> Response:
            try:
                return await handler(request)
            except Unauthorized:
                wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
                back = "" if wanted == "/" else "?" + urlencode({"next": wanted})
                return RedirectResponse(f"/login{back}", 303)
            except DATABASE_AWAY:
                response = _failure(request, 503, "The database does not answer. Try again shortly.")
                response.headers["Retry-After"] = "5"
                return response
            except Exception as error:
                if not (known := as_problem(error)):
                    raise
                return _failure(request, known.status, known.detail)

        return handled
