from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from meltemi.access.guards import Admin, Reader
from meltemi.jobs.queue import Kind, cancel, find_job, list_jobs
from meltemi.web import Listing, Name, NameInPath, Now, Paging, Service, answer

router = APIRouter(tags=["Jobs"])
Status = Literal["queued", "running", "succeeded", "failed"]


class JobDocument(BaseModel):
    id: str
    kind: Kind
    asset: str
    status: Status
    progress: float = Field(description="From 0 to 1")
    result: dict[str, Any] | None
    error: str | None
    created_at: str
    finished_at: str | None


@router.get("/jobs", response_model=Listing[JobDocument])
def show_jobs(
    caller: Reader,
    page: Paging,
    service: Service,
    asset: Name | None = None,
    kind: Kind | None = None,
    status: Status | None = None,
) -> Response:
    """The newest first."""
    with service.database.read() as connection:
        found = list_jobs(
            connection, caller, limit=page.limit + 1, offset=page.offset, asset=asset, kind=kind, status=status
        )
    return page.answer(found[: page.limit], total=page.offset + len(found))


@router.get("/jobs/{id}", response_model=JobDocument)
def show_job(caller: Reader, id: NameInPath, service: Service) -> Response:
    with service.database.read() as connection:
        return answer(find_job(connection, id, caller))


@router.delete("/jobs/{id}", response_model=JobDocument)
def cancel_job(caller: Admin, id: NameInPath, service: Service, now: Now) -> Response:
    """The job ends as `failed`, with the error `cancelled`."""
    with service.database.write() as connection:
        cancel(connection, id, caller, now=now)
        return answer(find_job(connection, id, caller))
