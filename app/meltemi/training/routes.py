from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from meltemi.access.guards import Admin, Reader
from meltemi.access.keys import Caller
from meltemi.assets.guards import ManagedAsset, ReadableAsset, visible
from meltemi.assets.store import Asset, lock_assets
from meltemi.jobs.queue import Kind, find_job, submit
from meltemi.jobs.routes import JobDocument
from meltemi.problems import Conflict, Invalid, NotFound
from meltemi.training import model_store
from meltemi.training.backtests import BacktestRequest
from meltemi.training.champion import Champion, Pin, champion_at, pin, watching_champion
from meltemi.training.findings import details_of, list_models
from meltemi.training.registry import ModelSpec, numbered_version, register, registered, unregister
from meltemi.training.schemas import (
    ChampionDocument,
    MethodDocument,
    ModelDocument,
    Models,
    TrainRequest,
    VersionDocument,
)
from meltemi.web import (
    Document,
    Listing,
    NameInPath,
    Now,
    Paging,
    Service,
    answer,
    past_instant,
    require_new,
)
from meltemi_models.catalog import CATALOG

router = APIRouter(tags=["Models"])


def _shown(champion: Champion) -> Document:
    return champion.document() | {"pinned": champion.pinned}


def _queued(service: Service, caller: Caller, kind: Kind, asset: Asset, arguments: Document, now: int) -> Response:
    with service.database.write() as connection:
        lock_assets(connection, [asset])
        job = find_job(connection, submit(connection, kind, asset, arguments, now=now), caller)
    response = answer(job, 202)
    response.headers["Location"] = f"/jobs/{job['id']}"
    return response


@router.get("/methods", response_model=Listing[MethodDocument])
def show_methods(_: Reader, page: Paging) -> Response:
    methods = [
        {"name": name, "kinds": list(entry.classes), "description": entry.description, "parameters": entry.parameters}
        for name, entry in CATALOG.items()
    ]
    return page.answer(page.of(methods), total=len(methods))


@router.put("/assets/{id}/models/{name}", response_model=ModelDocument, responses={201: {"model": ModelDocument}})
def put_model(
    caller: Admin, asset: ManagedAsset, name: NameInPath, body: ModelSpec, request: Request, service: Service, now: Now
) -> Response:
    """Register a model, to be retrained on the asset's schedule."""
    with service.database.write() as connection:
        is_new = register(connection, asset, name, body, actor=caller, now=now)
        require_new(request, is_new, name)
    return answer({"name": name} | body.model_dump(), 201 if is_new else 200)


@router.delete("/assets/{id}/models/{name}", status_code=204)
def remove_model(caller: Admin, asset: ManagedAsset, name: NameInPath, service: Service, now: Now) -> None:
    """Delete a model and its versions."""
    with service.database.write() as connection, watching_champion(connection, asset, caller, now) as champion:
        if champion.pinned_model == name:
            raise Conflict(f"{name} is pinned: pin another model, or return to automatic choice, first")
        unregister(connection, asset, name, actor=caller, now=now)


@router.get("/assets/{id}/models", response_model=Models)
def show_models(
    caller: Reader,
    asset: ReadableAsset,
    page: Paging,
    service: Service,
    now: Now,
    versions: Annotated[int, Query(ge=0, le=10_000, description="How many of each model's last versions")] = 100,
) -> Response:
    """Each model's newest version, and the one that serves, come with their `details`."""
    with service.database.read() as connection:
        champion = champion_at(connection, asset, now)
        items = list_models(connection, asset, champion, caller, versions)
    return page.answer(page.of(items), total=len(items), champion=_shown(champion))


@router.get("/assets/{id}/models/{name}/versions/{number}", response_model=VersionDocument)
def show_version(
    caller: Reader,
    asset: ReadableAsset,
    name: NameInPath,
    number: Annotated[int, Path(ge=1, le=10**9)],
    service: Service,
) -> Response:
    """One version, with the `details` of what it learnt."""
    with service.database.read() as connection:
        version = numbered_version(connection, asset, name, number)
        if version is None:
            raise NotFound(f"{asset.id} has no version {number} of a model {name!r}")
        return answer(version.document(asset) | {"details": details_of(connection, version, caller)})


@router.put("/assets/{id}/champion", response_model=ChampionDocument)
def pin_champion(caller: Admin, asset: ManagedAsset, body: Pin, service: Service, now: Now) -> Response:
    """Pin a model, or one version of it. That is also how to roll back."""
    with service.database.write() as connection:
        pin(connection, asset, body, actor=caller, now=now)
        champion = champion_at(connection, asset, now)
    if champion.version:
        # So that one which cannot be loaded shows its fault, and is fitted again before it is needed.
        with suppress(model_store.Unusable):
            model_store.load(service, champion.version)
    return answer(_shown(champion))


@router.delete("/assets/{id}/champion", status_code=204)
def unpin_champion(caller: Admin, asset: ManagedAsset, service: Service, now: Now) -> None:
    """Return to automatic choice."""
    with service.database.write() as connection:
        pin(connection, asset, None, actor=caller, now=now)


@router.post("/assets/{id}/train", status_code=202, response_model=JobDocument)
def start_training(
    caller: Admin, asset: ManagedAsset, service: Service, now: Now, body: TrainRequest | None = None
) -> Response:
    body = body or TrainRequest()
    with service.database.read() as connection:
        specs = registered(connection, asset)
    if body.model not in (None, *specs):
        raise Invalid.field("model", f"{body.model!r} is not registered; the asset has {', '.join(specs)}")
    as_of = past_instant("as_of", body.as_of, asset.site.clock, now) if body.as_of else None
    return _queued(service, caller, "train", asset, {"as_of": as_of, "models": body.model and [body.model]}, now)


@router.post("/backtests", status_code=202, response_model=JobDocument)
def start_backtest(caller: Admin, body: BacktestRequest, service: Service, now: Now) -> Response:
    """The job's result scores each model, the baseline and every rival. Nothing that is served changes."""
    asset = visible(service, body.asset, caller)
    with service.database.read() as connection:
        body.checked_folds(connection, asset, now)
    return _queued(service, caller, "backtest", asset, body.model_dump(exclude_unset=True), now)
