"""Signing in and out."""

import re
from urllib.parse import parse_qs, urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from meltemi.access.keyring import keyring
from meltemi.access.visits import VISIT_SECONDS, cookie_name, end_visit, new_token, visitor_of
from meltemi.console.rendering import PageRoute, page
from meltemi.problems import Forbidden, Unauthorized
from meltemi.web import Now, Service

router = APIRouter(route_class=PageRoute, include_in_schema=False)
_OWN_PAGE = re.compile(r"/(console/[\w./-]*)?(\?[\w=&%.+:-]*)?")


def _require_own_page(request: Request) -> None:
    """Else another site could sign a visitor out, or in with a key of its own."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site not in ("same-origin", "none") and (site or (origin and urlsplit(origin).netloc != request.url.netloc)):
        raise Forbidden("This form was sent from another site. Open the console, and try again from there.")


def _came_over_https(request: Request) -> bool:
    """Any proxy is believed, wherever it stands: a caller who lies only gets a stricter cookie for itself."""
    reports = (request.url.scheme, request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", ""))
    return any(report.lower().startswith("https") for report in reports)


def _signed_in(request: Request, token: str) -> Response:
    wanted = request.query_params.get("next", "")
    response = RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
    response.set_cookie(
        cookie_name(request.app.state.deployment),
        token,
        VISIT_SECONDS,
        httponly=True,
        samesite="lax",
        secure=_came_over_https(request),
    )
    return response


@router.get("/login")
def sign_in_page(request: Request, service: Service, now: Now, token: str = "") -> Response:
    """A link with a token signs in without the form."""
    if visitor_of(service, token, now=now):
        return _signed_in(request, token)
    return page("login", refusal="That link has expired. Sign in with a key." if token else None)


@router.post("/login")
async def sign_in(request: Request, service: Service, now: Now) -> Response:
    _require_own_page(request)
    form = parse_qs((await request.body()).decode(errors="replace"))
    try:
        caller = await keyring(service).holder(form.get("key", [""])[0].strip())
    except Unauthorized:
        return page("login", status_code=401, refusal="That key is unknown or revoked.")
    return _signed_in(request, new_token(service, caller.key_id, now=now))


@router.post("/logout")
def sign_out(request: Request, service: Service, now: Now) -> Response:
    _require_own_page(request)
    end_visit(service, request.cookies.get(cookie_name(service), ""), now=now)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(cookie_name(service))
    return response
