from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from meltemi.web import Body
from meltemi_models.site import Line

Amount = Annotated[float, Field(ge=0, le=1e15, strict=True)]
Percent = Annotated[float, Field(ge=-100, le=1000, strict=True)]


def _in_order(ends: list[float]) -> list[float]:
    if ends != sorted(ends):
        order = "lowest, most possible from, most possible to, highest" if len(ends) == 4 else "least, greatest"
        raise ValueError(f"{', '.join(f'{end:.15g}' for end in ends)} is out of order: it must run {order}")
    return ends


_TRAPEZOID = Field(min_length=4, max_length=4, description="Lowest, most possible from and to, highest; or one number")
_CRISP = BeforeValidator(
    lambda given: [given] * 4 if isinstance(given, int | float) else given, json_schema_input_type=float | list[float]
)
FuzzyAmount = Annotated[list[Amount], _TRAPEZOID, _CRISP, AfterValidator(_in_order)]
FuzzyPercent = Annotated[list[Percent], _TRAPEZOID, _CRISP, AfterValidator(_in_order)]


class Sector(Body):
    name: Line = Field(examples=["industry"])
    consumption: FuzzyAmount = Field(description="Last year's", examples=[1200])
    change: FuzzyPercent = Field(description="Percent a year", examples=[[-4, -1, 1, 3]])


class ConsumptionRequest(Body):
    sectors: list[Sector] = Field(min_length=1, max_length=100)
    years: int = Field(1, ge=1, le=50, strict=True)


class FuelRequest(Body):
    energy: FuzzyAmount = Field(examples=[[900, 1000, 1050, 1200]])
    specific_use: Annotated[list[Amount], AfterValidator(_in_order)] = Field(
        min_length=2, max_length=2, description="Least and greatest fuel for a unit of energy", examples=[[0.3, 0.34]]
    )


class PastPeriod(Body):
    output: Amount = Field(examples=[410])
    consumption: Amount = Field(examples=[96])
    peak: Amount = Field(examples=[5.2])


class PlantRequest(Body):
    past: list[PastPeriod] = Field(min_length=3, max_length=20_000)
    planned_output: FuzzyAmount = Field(examples=[[380, 420, 440, 470]])


class Cut(BaseModel):
    alpha: float = Field(description="0 is just possible, and 1 fully possible")
    low: float
    high: float


class FuzzyNumber(BaseModel):
    centroid: float
    cuts: list[Cut]


class SectorPlan(FuzzyNumber):
    name: str


class YearPlan(BaseModel):
    year: int = Field(description="1 is the coming year")
    total: FuzzyNumber
    sectors: list[SectorPlan]


class ConsumptionPlan(BaseModel):
    years: list[YearPlan]


class FuelPlan(BaseModel):
    fuel: FuzzyNumber


class PlantPlan(BaseModel):
    consumption: FuzzyNumber
    peak: FuzzyNumber
