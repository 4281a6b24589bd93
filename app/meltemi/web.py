"""What every route shares: the deployment, the time, paging, and answers as JSON or CSV."""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import orjson
from fastapi import Depends, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import Headers

from meltemi import clock
from meltemi.deployment import Deployment
from meltemi.problems import Invalid, PreconditionFailed
from meltemi_models.basics.periods import Clock

NAME = r"^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,99}$"
Name = Annotated[str, Field(pattern=NAME)]
NameInPath = Annotated[str, Path(pattern=NAME, description="Letters, digits, `-`, `_` and `.`")]
Time = Annotated[str, Field(description="ISO 8601; without an offset it is on the asset's clock")]
Document = dict[str, Any]
Item = TypeVar("Item")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(None, description="The address of the next page")


# These are coroutines so that FastAPI does not hand them to a thread.
async def deployment_of(request: Request) -> Deployment:
    deployment: Deployment = request.app.state.deployment
    return deployment


async def _now() -> int:
    return clock.now()


Service = Annotated[Deployment, Depends(deployment_of)]
Now = Annotated[int, Depends(_now)]


@dataclass
class Page:
    request: Request
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0

    def of(self, things: Sequence[Item]) -> Sequence[Item]:
        return things[self.offset : self.offset + self.limit]

    def answer(self, items: Sequence[Document], *, total: int, **extra: object) -> Response:
        shown = self.offset + self.limit
        return self.answer_before(items, {"offset": shown} if shown < total else None, **extra)

    def answer_before(self, items: Sequence[Document], place: Mapping[str, int] | None, **extra: object) -> Response:
        """`place` has the options that lead to the next page, if there is one."""
        url = self.request.url.remove_query_params("offset").include_query_params(**place or {})
        following = f"{url.path}?{url.query}" if place else None
        response = table(self.request, {**extra, "items": items, "next": following}, "items")
        if following:
            response.headers["Link"] = f'<{following}>; rel="next"'
        return response


Paging = Annotated[Page, Depends()]


def instant(field: str, text: str, local: Clock) -> int:
    # An unescaped + in a query arrives as a space.
    text = re.sub(r"(?<=:\d\d) (\d\d:?\d\d)$", r"+\1", text)
    try:
        return local.parse(text)
    except ValueError as error:
        raise Invalid.field(field, str(error)) from None


def past_instant(field: str, text: str, local: Clock, now: int) -> int:
    """A minute's grace covers a caller whose clock runs a little ahead."""
    moment = instant(field, text, local)
    if moment > now + 60:
        raise Invalid.field(field, f"is in the future: it is now {local.text(now)}")
    return min(moment, now)


def bounds(start: str, end: str, local: Clock) -> tuple[int, int]:
    first, last = instant("start", start, local), instant("end", end, local)
    if last <= first:
        raise Invalid.field("end", "must be after start")
    return first, last


def answer(document: Mapping[str, Any], status: int = 200) -> Response:
    return Response(orjson.dumps(document), status, media_type="application/json")


def etag_of(content: bytes) -> str:
    return f'"{hashlib.sha256(content).hexdigest()[:24]}"'


def _lists(header: str, etag: str) -> bool:
    """A proxy that compresses marks tags as weak."""
    listed = [each.strip().removeprefix("W/") for each in header.split(",")]
    return etag.removeprefix("W/") in listed or listed == ["*"]


def holds(request: Headers, etag: str) -> bool:
    """Whether the caller has the answer with this tag."""
    return _lists(request.get("if-none-match", ""), etag)


def require_match(request: Headers, etag: str | None) -> None:
    """`If-Match` keeps a caller from changing what it has not seen. `etag` is None where there is nothing to see."""
    if "if-match" in request and not (etag and _lists(request["if-match"], etag)):
        raise PreconditionFailed("If-Match is not the ETag that a GET of this address gives now: read it again")


def require_new(request: Request, is_new: bool, name: str) -> None:
    """`If-None-Match: *` keeps a PUT from replacing anything. Call it before the commit."""
    if not is_new and request.headers.get("if-none-match") == "*":
        raise PreconditionFailed(f"{name} exists already: choose another name")


def wants_csv(request: Request) -> bool:
    return "text/csv" in request.headers.get("accept", "")


def table(request: Request, document: Mapping[str, Any], rows: str, status: int = 200) -> Response:
    """The document as JSON or, if the caller asks for it, its rows as CSV."""
    if not wants_csv(request):
        return answer(document, status)
    return Response(as_csv(document[rows]), status, media_type="text/csv")


def as_csv(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """The rows are gone through twice, and not kept."""
    names = list({name: None for row in map(_flattened, rows) for name in row})
    text = io.TextIOWrapper(content := io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(map(csv_cell, names))
    writer.writerows([csv_cell(row.get(name)) for name in names] for row in map(_flattened, rows))
    text.flush()
    return content.getvalue()


def _flattened(row: Mapping[str, Any]) -> Document:
    flat: Document = {}
    for name, value in row.items():
        flat |= {f"{name}.{key}": inner for key, inner in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def csv_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return orjson.dumps(value).decode()
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
