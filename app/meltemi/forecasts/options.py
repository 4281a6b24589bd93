"""What a caller may ask of any forecast's answer."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, WithJsonSchema
from starlette.datastructures import QueryParams

from meltemi_models.site import Line, Resolution


def _listed(levels: object) -> object:
    return levels.split(",") if isinstance(levels, str) else levels


class Options(BaseModel):
    model_config = ConfigDict(frozen=True)

    resolution: Resolution | None = Field(None, description="Another step, such as PT15M or P1D")
    unit: Line | None = Field(None, description="Another unit, such as kW; or MWh, for each interval's energy")
    quantiles: Annotated[tuple[FiniteFloat, ...], BeforeValidator(_listed), WithJsonSchema({"type": "string"})] = Field(
        (), description="More levels, from 0.005 to 0.995: `0.35,0.99` adds `p35` and `p99`"
    )
    samples: int | None = Field(None, description="Adds so many whole trajectories, up to 1,000")
    threshold: FiniteFloat | None = Field(None, description="Adds the chance of being above it, in the answer's unit")
    total: bool = Field(False, description="Adds the distribution of the period's energy or volume")

    @property
    def draws(self) -> bool:
        return bool(self.samples or self.total or self.threshold is not None)

    @property
    def columns(self) -> int:
        """How many values it adds to each point."""
        return len(self.quantiles) + (self.samples or 0)

    @staticmethod
    def of_query(query: QueryParams) -> "Options":
        """By hand, since FastAPI would spend time on each option that is not given."""
        given = {name: value for name, value in query.items() if name in _NAMES}
        if "quantiles" in given:
            given["quantiles"] = ",".join(query.getlist("quantiles"))
        return Options.model_validate(given) if given else PLAIN


_NAMES = frozenset(Options.model_fields)
PLAIN = Options()
OPTION_DOCS: dict[str, object] = {
    "parameters": [
        {
            "name": name,
            "in": "query",
            "description": schema["description"],
            "schema": {key: each for key, each in schema.items() if key != "default"},
        }
        for name, schema in Options.model_json_schema()["properties"].items()
    ]
}
