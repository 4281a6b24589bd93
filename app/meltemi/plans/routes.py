import numpy as np
from fastapi import APIRouter, Request, Response

from meltemi.access.guards import Reader
from meltemi.plans.schemas import ConsumptionPlan, ConsumptionRequest, FuelPlan, FuelRequest, PlantPlan, PlantRequest
from meltemi.web import Document, answer, table, wants_csv
from meltemi_models.planning.fuzzy import Fuzzy
from meltemi_models.planning.plans import compounded, fuel_need, plant_demand

router = APIRouter(tags=["Plans"])


def _shown(number: Fuzzy) -> Document:
    cuts = [{"alpha": alpha, "low": low, "high": high} for alpha, low, high in number.cuts()]
    return {"centroid": number.centroid, "cuts": cuts}


def _plan(request: Request, document: Document, numbers: list[Document]) -> Response:
    """As CSV, a row for each cut of each of `numbers`."""
    if not wants_csv(request):
        return answer(document)
    rows: list[Document] = []
    for number in numbers:
        labels = {name: value for name, value in number.items() if name != "cuts"}
        rows += [labels | cut for cut in number["cuts"]]
    return table(request, {"rows": rows}, "rows")


def _named(request: Request, **numbers: Fuzzy) -> Response:
    document = {name: _shown(number) for name, number in numbers.items()}
    return _plan(request, document, [{"name": name} | shown for name, shown in document.items()])


@router.post("/plans/consumption", response_model=ConsumptionPlan)
def plan_consumption(_: Reader, body: ConsumptionRequest, request: Request) -> Response:
    """The coming years' consumption, from last year's by sector and each sector's yearly change."""
    paths = [
        compounded(Fuzzy.trapezoid(*sector.consumption), Fuzzy.trapezoid(*sector.change), body.years)
        for sector in body.sectors
    ]
    years: list[Document] = [
        {
            "year": year,
            "total": _shown(sum(parts, Fuzzy.crisp(0))),
            "sectors": [{"name": sector.name} | _shown(part) for sector, part in zip(body.sectors, parts, strict=True)],
        }
        for year, parts in enumerate(zip(*paths, strict=True), 1)
    ]
    numbers: list[Document] = []
    for each in years:
        numbers.append({"year": each["year"], "is_total": True, "name": "total"} | each["total"])
        numbers += [{"year": each["year"], "is_total": False} | sector for sector in each["sectors"]]
    return _plan(request, {"years": years}, numbers)


@router.post("/plans/fuel", response_model=FuelPlan)
def plan_fuel(_: Reader, body: FuelRequest, request: Request) -> Response:
    """The fuel that some energy takes."""
    return _named(request, fuel=fuel_need(Fuzzy.trapezoid(*body.energy), *body.specific_use))


@router.post("/plans/plant", response_model=PlantPlan)
def plan_plant(_: Reader, body: PlantRequest, request: Request) -> Response:
    """A plant's consumption and peak at a planned output, from past periods of the same length."""
    output, used, peaks = np.array([(period.output, period.consumption, period.peak) for period in body.past]).T
    consumption, peak = plant_demand(output, used, peaks, Fuzzy.trapezoid(*body.planned_output))
    return _named(request, consumption=consumption, peak=peak)
