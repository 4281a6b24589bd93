from typing import Annotated

from fastapi import APIRouter, Query, Response

from meltemi.access.guards import Reader
from meltemi.audit.reading import EventFilter, list_events
from meltemi.events.documents import Event
from meltemi.events.log import EventType
from meltemi.web import Listing, Name, Paging, Service, instant
from meltemi_models.basics.periods import clock

router = APIRouter(tags=["Events"])
Moment = Annotated[str | None, Query(description="ISO 8601; without an offset it is UTC")]


@router.get("/events", response_model=Listing[Event])
def show_events(
    caller: Reader,
    page: Paging,
    service: Service,
    asset: Name | None = None,
    types: Annotated[tuple[EventType, ...], Query(alias="type", description="Repeat it for several")] = (),
    after: Annotated[int, Query(ge=0, lt=2**63, description="The `id` of the last event that you have read")] = 0,
    start: Moment = None,
    end: Moment = None,
) -> Response:
    """The oldest first. Whoever asks for what came `after` the last one that they read misses none."""
    first = instant("start", start, clock("UTC")) if start else None
    last = instant("end", end, clock("UTC")) if end else None
    wanted = EventFilter(asset, types, after=after, start=first, end=last)
    with service.database.read() as connection:
        found = list_events(connection, caller, wanted, limit=page.limit + 1, offset=page.offset)
    following = {"after": found[page.limit - 1].id} if len(found) > page.limit else None
    return page.answer_before([event.model_dump() for event in found[: page.limit]], following)
