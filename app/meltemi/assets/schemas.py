from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator

from meltemi.web import Name
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, Duration, step_of
from meltemi_models.site import DurationText, Line, Site


def _positive(text: str) -> str:
    if not Duration.parse(text).length:
        raise ValueError("must be longer than zero; null turns this work off")
    return text


def _each_once(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tags))


MAX_MEMBERS = 1000
Weight = Annotated[float, Field(ge=-1e6, le=1e6, strict=True)]
Cadence = Annotated[DurationText, AfterValidator(_positive)]
Tag = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50, pattern=r"^[^\x00-\x1f]*$")]
# For the kinds that have no model: all that one does, and the settings that it has no use for.
LACKING = {
    "station": ("holds weather", ("stations", "retrain_every", "forecast_every")),
    "portfolio": ("adds up its members", ("stations", "retrain_every", "weather_feed", "inputs")),
}
OF_SOME_KINDS = {"members"}.union(*(names for _, names in LACKING.values()))
EXAMPLE: dict[str, Any] = {
    "kind": "load",
    "timezone": "Europe/Athens",
    "resolution": "PT15M",
    "unit": "MW",
    "country": "GR",
}


class AssetSettings(Site):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    id: Name | None = Field(None, exclude=True, description="Optional in a body, where it must match the path")
    description: Line | None = None
    tags: Annotated[tuple[Tag, ...], Field(max_length=20), AfterValidator(_each_once)] = Field(
        (), description="Short labels, by which lists are filtered"
    )
    retrain_every: Cadence | None = Field(
        None, description="Default P7D, or P1M for a step of a day or more; null is off"
    )
    forecast_every: Cadence | None = Field(
        None, description="Default PT1H, or P1D for a step of a day or more; null is off"
    )
    material_change: float = Field(
        0.1,
        gt=0,
        le=10,
        strict=True,
        description="The share of a day's energy by which its forecast must move, after the gate or a submission, "
        "to raise an alert",
    )
    stations: tuple[Name, ...] = Field((), max_length=50, description="Stations whose weather is an input too")

    members: dict[Name, Weight] | None = Field(
        None, max_length=MAX_MEMBERS, description="Of a portfolio: the weight of each asset in its sum"
    )
    weather_feed: Literal["open-meteo"] | None = Field(None, description="Have the worker fetch weather forecasts")

    @model_validator(mode="before")
    @classmethod
    def _default_cadence(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        try:
            slow = step_of(str(given.get("resolution"))).length >= DAY
        except ValueError:
            return given
        usual = {"retrain_every": "P1M" if slow else "P7D", "forecast_every": "P1D" if slow else "PT1H"}
        _, lacking = LACKING.get(str(given.get("kind")), ("", ()))
        return {name: None if name in lacking else every for name, every in usual.items()} | given

    @model_validator(mode="after")
    def _check_needs(self) -> Self:
        if self.weather_feed and None in (self.latitude, self.longitude):
            raise BadRequestError("weather_feed", "needs the asset's latitude and longitude")
        purpose, lacking = LACKING.get(self.kind, ("", ()))
        for name in lacking:
            if getattr(self, name):
                raise BadRequestError(name, f"a {self.kind} only {purpose}, so it has none")
        if self.members and not self.is_portfolio:
            raise BadRequestError("members", "only a portfolio has members")
        return self
