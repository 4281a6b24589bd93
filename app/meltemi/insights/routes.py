from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from meltemi.access.guards import Reader
from meltemi.assets.guards import ReadableAsset
from meltemi.insights.allowances import pumping_allowance
from meltemi.insights.explanations import explanation
from meltemi.insights.schemas import AllowanceDocument, AllowanceRequest, ExplanationDocument
from meltemi.web import NAME, NameInPath, Now, Service, Time, table

router = APIRouter(tags=["Forecasts"])


@router.get("/forecasts/{id}/explanation", response_model=ExplanationDocument)
def explain_forecast(
    caller: Reader,
    id: NameInPath,
    request: Request,
    service: Service,
    against: Annotated[
        str | None, Query(pattern=NAME, description="Another forecast's id; default: a day earlier")
    ] = None,
    start: Time | None = None,
    end: Time | None = None,
) -> Response:
    """Why it differs from another issue, or from the day before. `start` and `end` choose a part of it."""
    return table(request, explanation(service, caller, id, against, start, end).model_dump(), "points")


@router.post("/assets/{id}/pumping-allowance")
def find_pumping_allowance(
    caller: Reader, asset: ReadableAsset, body: AllowanceRequest, service: Service, now: Now
) -> AllowanceDocument:
    """The greatest steady pumping that keeps a well's head above a level throughout. Nothing is stored."""
    return pumping_allowance(service, asset, caller, body, now=now)
