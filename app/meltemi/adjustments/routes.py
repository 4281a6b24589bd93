from typing import Annotated

from fastapi import APIRouter, Query, Response

from meltemi.access.guards import Writer
from meltemi.adjustments.effects import preview, reissue_portfolios
from meltemi.adjustments.schemas import AdjustmentDocument, AdjustmentRequest, Preview
from meltemi.adjustments.store import add_adjustment, draft_of, list_adjustments, withdraw_adjustment
from meltemi.assets.guards import ReadableAsset, WritableAsset
from meltemi.web import Listing, NameInPath, Now, Paging, Service, Time, answer, bounds

router = APIRouter(tags=["Dispatch"])


@router.post(
    "/assets/{id}/adjustments",
    status_code=201,
    response_model=AdjustmentDocument,
    responses={200: {"model": Preview, "description": "Of a dry run"}},
)
def adjust(
    caller: Writer,
    asset: WritableAsset,
    body: AdjustmentRequest,
    service: Service,
    now: Now,
    dry_run: Annotated[bool, Query(description="Show the effect, and save nothing")] = False,
) -> Response:
    """Add to, scale or set a period. It lies over every forecast of that period until it is withdrawn."""
    if dry_run:
        return answer({"forecast": preview(service, asset, draft_of(asset, body, now), now)})
    with service.database.write() as connection:
        made = add_adjustment(connection, asset, body, caller, now=now)
    reissue_portfolios(service, asset, made, now)
    return answer(made, 201)


@router.get("/assets/{id}/adjustments", response_model=Listing[AdjustmentDocument])
def show_adjustments(
    asset: ReadableAsset,
    page: Paging,
    service: Service,
    start: Time = "1850-01-02",
    end: Time = "2099-12-31",
    withdrawn: Annotated[bool, Query(description="List those that were withdrawn too")] = False,
) -> Response:
    """Those that reach into a period, in the order in which they apply."""
    reaching = bounds(start, end, asset.site.clock)
    with service.database.read() as connection:
        found = list_adjustments(
            connection, asset, reaching=reaching, withdrawn=withdrawn, limit=page.limit + 1, offset=page.offset
        )
    return page.answer(found[: page.limit], total=page.offset + len(found))


@router.delete("/assets/{id}/adjustments/{adjustment}", status_code=204)
def withdraw(caller: Writer, asset: WritableAsset, adjustment: NameInPath, service: Service, now: Now) -> None:
    """From now on. `as_of` and the scores still show it as it stood."""
    with service.database.write() as connection:
        withdrawn = withdraw_adjustment(connection, asset, adjustment, caller, now=now)
    reissue_portfolios(service, asset, withdrawn, now)
