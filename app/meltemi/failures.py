"""Every failure of a request as an RFC 9457 problem."""

import json
import logging
import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from meltemi.database import DATABASE_AWAY, is_deadlock
from meltemi.problems import Conflict, Fault, Invalid, Problem
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
INFLUX_V1, INFLUX_V2 = ("/write", "/query"), "/api/v2/write"


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(
        description="What is wrong and what to do", examples=["row 2, load: 'abc' is not a finite number"]
    )
    errors: list[dict[str, Any]] = Field(
        examples=[[{"row": 2, "field": "load", "message": "'abc' is not a finite number"}]]
    )


def problem(request: Request, status: int, detail: str, errors: Sequence[Fault] = ()) -> Response:
    title, media_type = HTTPStatus(status).phrase, MEDIA_TYPE
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail, "errors": errors}
    if request.scope["path"] in INFLUX_V1:
        # Its clients drop a batch on any 4xx, and keep it on a 5xx.
        body, media_type, status = {"error": detail}, "application/json", 503 if status == 429 else status
    elif request.scope["path"] == INFLUX_V2:
        # Telegraf's log shows only these keys.
        body, media_type = {"code": title.lower(), "message": detail}, "application/json"
    # The standard library's encoder, unlike orjson, can escape half a surrogate pair that a caller sent.
    return Response(json.dumps(body), status, _HEADERS.get(status), media_type)


def invalid(error: ValidationError | RequestValidationError) -> Invalid:
    faults = []
    for each in error.errors():
        cause = each.get("ctx", {}).get("error")
        path = [
            str(part)
            for part in each["loc"]
            if part not in ("body", "query", "path") and not re.search(r"[\[-]", str(part))
        ]
        if isinstance(cause, BadRequestError):
            field, message = cause.field, cause.message
        elif each["type"] == "json_invalid":
            field, message = "body", f"is not valid JSON: {cause}"
        elif not path:
            field, message = "body", "must be a JSON object, sent with Content-Type: application/json"
        else:
            field, message = ".".join(path), _MESSAGES.get(each["type"]) or each["msg"].removeprefix("Value error, ")
        faults.append(Fault(row=None, field=field[:200], message=message))
    return Invalid.listing(faults)


_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
_MESSAGES = {"extra_forbidden": "is not a known field or option", "missing": "is required"}


def as_problem(error: Exception) -> Problem | None:
    """What to tell the user, if the error is theirs to mend."""
    if isinstance(error, ValidationError | RequestValidationError):
        return invalid(error)
    if isinstance(error, BadRequestError):
        return Invalid.field(error.field, error.message)
    if isinstance(error, NotEnoughHistoryError):
        return Conflict(str(error))
    return error if isinstance(error, Problem) else None


async def respond(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and not isinstance(error.__cause__, Problem):
        hint = ": the routes are listed at /docs" if error.status_code in (404, 405) else ""
        response = problem(request, error.status_code, f"{error.detail}{hint}")
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ClientDisconnect):
        return problem(request, 400, "the body was cut off, and nothing was stored")
    # FastAPI wraps whatever is raised while it reads a body.
    if known := as_problem(error.__cause__ if isinstance(error, HTTPException) else error):  # type: ignore[arg-type]
        return problem(request, known.status, known.detail, known.errors)
    if is_deadlock(error):
        request.state.deadlocked_body = await request.body()
        return problem(request, 503, "other changes to the same assets kept getting in its way: try again")
    if isinstance(error, DATABASE_AWAY):
        log.warning("the database does not answer: %s", getattr(error, "orig", error))
        return problem(request, 503, "the database does not answer, or its disk is full: try again shortly")
    return problem(request, 500, "the service failed; its log has the cause")


def handle_failures(app: FastAPI) -> None:
    expected = (Problem, HTTPException, RequestValidationError, ValidationError, BadRequestError, NotEnoughHistoryError)
    for kind in (*expected, ClientDisconnect, *DATABASE_AWAY, Exception):
        app.add_exception_handler(kind, respond)
