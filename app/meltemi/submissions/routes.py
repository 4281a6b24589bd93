from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from meltemi.access.guards import Writer
from meltemi.assets.guards import ReadableAsset, WritableAsset
from meltemi.forecasts.schemas import DeliveryDate
from meltemi.submissions.schemas import SubmissionDocument, SubmissionRequest
from meltemi.submissions.store import as_rows, list_submissions, submit
from meltemi.web import Listing, Now, Paging, Service, answer, table, wants_csv
from meltemi_models.basics.periods import day_number

router = APIRouter(tags=["Dispatch"])


@router.post("/assets/{id}/submissions", status_code=201, response_model=SubmissionDocument)
def submit_day(
    caller: Writer, asset: WritableAsset, body: SubmissionRequest, request: Request, service: Service, now: Now
) -> Response:
    """Freeze a delivery day as it is served, adjustments included. Send the market the points of this answer."""
    made = submit(service, asset, body, caller, now=now)
    return table(request, {"rows": as_rows([made])}, "rows", 201) if wants_csv(request) else answer(made, 201)


@router.get("/assets/{id}/submissions", response_model=Listing[SubmissionDocument])
def show_submissions(
    asset: ReadableAsset,
    page: Paging,
    service: Service,
    date: Annotated[DeliveryDate | None, Query(description="Only those of this delivery day")] = None,
) -> Response:
    """The newest first, each as it was frozen. CSV has a row for each point."""
    with service.database.read() as connection:
        day = day_number(date) if date else None
        found = list_submissions(connection, asset, day, limit=page.limit + 1, offset=page.offset)
    shown = found[: page.limit]
    return page.answer(as_rows(shown) if wants_csv(page.request) else shown, total=page.offset + len(found))
