"""Every method, by name and by the kind of asset that it serves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.kinds import MODELLED
from meltemi_models.forecasts.forecast import Method
from meltemi_models.kinds.defaults import defaults_of
from meltemi_models.methods.aquifer.head_change import HeadChangeNetwork
from meltemi_models.methods.blend import MAX_MEMBERS, Blend
from meltemi_models.methods.chronos import Chronos
from meltemi_models.methods.inflow.hopfield import Hopfield
from meltemi_models.methods.load.anfis import FuzzyRules
from meltemi_models.methods.load.arma import Arma
from meltemi_models.methods.load.driver_network import DriverNetwork
from meltemi_models.methods.load.hierarchical_som import SelfOrganisingMaps
from meltemi_models.methods.load.narx import Narx
from meltemi_models.methods.load.profiles import DayTypeNetwork, MultiDayNetwork, TwinNetwork
from meltemi_models.methods.load.searched import GeneticNetwork, SwarmNetwork
from meltemi_models.methods.load.similar_day import SimilarDay
from meltemi_models.methods.load.trend_network import TrendNetwork
from meltemi_models.methods.wind.direct import Direct, TwoStage
from meltemi_models.site import Site

Models = Mapping[str, tuple[str, Mapping[str, object]]]
"""By name: the method and parameters of an asset's models."""


@dataclass(frozen=True)
class Entry:
    """The classes of one entry take the same parameters."""

    description: str
    classes: Mapping[str, type[Method]]

    @property
    def parameters(self) -> dict[str, Any]:
        schema = _adapter(next(iter(self.classes.values()))).json_schema()
        return {"type": "object", "properties": schema["properties"], "additionalProperties": False}


_EVERY_KIND = [kind.name for kind in MODELLED]
CATALOG = {
    "auto": Entry(
        "The default model of each kind. It needs no tuning, and uses whatever weather the asset has.",
        {kind: defaults_of(kind).auto for kind in _EVERY_KIND},
    ),
    "blend": Entry(
        "Other models of the asset, averaged with weights from their validation errors.",
        dict.fromkeys(_EVERY_KIND, Blend),
    ),
    "chronos": Entry(
        "The pretrained Chronos-2, with weather as covariates. It suits a short history, and is an optional extra.",
        dict.fromkeys(_EVERY_KIND, Chronos),
    ),
    "baseline": Entry(
        "The plain reference: last week's load, a power curve or panel, the last head, or the season's usual flow.",
        {kind: defaults_of(kind).baseline for kind in _EVERY_KIND},
    ),
    "genetic-network": Entry(
        "A small network on temperature and the usual load, evolved by a genetic search.", {"load": GeneticNetwork}
    ),
    "swarm-network": Entry(
        "A small network on the last two days' load, trained by a particle swarm.", {"load": SwarmNetwork}
    ),
    "day-type-network": Entry(
        "A network for each type of day, from mean temperatures to the day's profile.", {"load": DayTypeNetwork}
    ),
    "similar-day": Entry("The mean of the most similar recent days, corrected by a network.", {"load": SimilarDay}),
    "twin-network": Entry("One network for tomorrow's load and one for its change, combined.", {"load": TwinNetwork}),
    "multi-day-network": Entry(
        "A day's profile up to 45 days ahead, without weather and with holiday rules.", {"load": MultiDayNetwork}
    ),
    "narx": Entry("Lagged load and weather, and optionally lagged errors, with a choice of learners.", {"load": Narx}),
    "hierarchical-som": Entry(
        "Two stacked self-organising maps on lagged load, by the hour or by the month.", {"load": SelfOrganisingMaps}
    ),
    "anfis": Entry("Fuzzy rules on lagged load and temperature, which its details print.", {"load": FuzzyRules}),
    "arma": Entry("A regression on weekday and temperature, with seasonal ARMA errors.", {"load": Arma}),
    "trend-network": Entry(
        "Monthly load as a trend and a fluctuation, each from its own network.", {"load": TrendNetwork}
    ),
    "driver-network": Entry(
        "Yearly load from the growth of the asset's declared inputs, for scenarios.", {"load": DriverNetwork}
    ),
    "two-stage": Entry(
        "The forecast wind speed corrected to the measured one, and power from that.", {"wind": TwoStage}
    ),
    "direct": Entry("Power from the forecast speed and direction, the hour and the season.", {"wind": Direct}),
    "head-change-network": Entry(
        "Summed daily changes of head, from Monte Carlo runs of a network on lagged inputs.",
        {"aquifer": HeadChangeNetwork},
    ),
    "hopfield": Entry("Monthly flows as an associative memory recalls them from the last years.", {"inflow": Hopfield}),
}


@cache
def _adapter(method: type[Method]) -> TypeAdapter[Method]:
    return TypeAdapter(method)


def make_method(
    name: str, site: Site, parameters: Mapping[str, object] | None = None, others: Models | None = None
) -> Method:
    """An unfitted method, with its parameters checked. A blend finds its members among the `others`."""
    suitable = [known for known, entry in CATALOG.items() if site.kind in entry.classes]
    if name not in suitable:
        choice = f"choose one of {', '.join(suitable)}" if suitable else "it has no models"
        raise BadRequestError("method", f"{name[:60]!r} is no method for a {site.kind} asset: {choice}")
    method = _with_parameters(name, CATALOG[name].classes[site.kind], parameters)
    if reason := method.unsuited(site):
        raise BadRequestError("method", f"{name} {reason}")
    if isinstance(method, Blend):
        return method.of(_members(method.models, site, {"auto": ("auto", {})} if others is None else others))
    return method


def _members(named: tuple[str, ...], site: Site, others: Models) -> dict[str, Method]:
    names = list(named) or [name for name, (method, _) in others.items() if method not in ("blend", "baseline")]
    if not named and len(names) < 2:
        taken = {others[name][0] for name in names}
        spare = [name for name in ("auto", "chronos", "baseline") if name not in taken]
        names += [name for name in spare if name != "chronos" or not Chronos().unsuited(site)][: 2 - len(names)]
    if not 2 <= len(set(names)) <= MAX_MEMBERS:
        raise BadRequestError("parameters.models", f"must name from 2 to {MAX_MEMBERS} models")
    members = {}
    for name in names:
        method, parameters = others.get(name, (name, {}))
        if method == "blend" or method not in CATALOG:
            fault = (
                "is a blend, and blends cannot be nested" if method == "blend" else "is no other model and no method"
            )
            raise BadRequestError("parameters.models", f"{name!r} {fault}")
        try:
            members[name] = make_method(method, site, parameters)
        except BadRequestError as error:
            raise BadRequestError("parameters.models", error.message) from None
    return members


def _with_parameters(name: str, method: type[Method], parameters: Mapping[str, object] | None) -> Method:
    if not parameters:
        return method()
    known = CATALOG[name].parameters["properties"]
    for unknown in parameters.keys() - known.keys():
        listed = ", ".join(known) or "none"
        raise BadRequestError(f"parameters.{unknown[:60]}", f"is not a parameter of {name}, which has {listed}")
    try:
        return _adapter(method).validate_python(parameters)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadRequestError(".".join(map(str, ("parameters", *first["loc"]))), first["msg"]) from None
