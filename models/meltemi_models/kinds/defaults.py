"""Each kind's default model, and the plain reference that every forecast is measured against and falls back to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import assert_never

from meltemi_models.basics.kinds import KindName
from meltemi_models.data.cleaning import is_anemometer
from meltemi_models.forecasts.forecast import Method
from meltemi_models.kinds.aquifer.auto import AquiferAuto
from meltemi_models.kinds.aquifer.baseline import LastHead
from meltemi_models.kinds.inflow.auto import InflowAuto
from meltemi_models.kinds.inflow.baseline import Climatology
from meltemi_models.kinds.load.auto import LoadAuto
from meltemi_models.kinds.load.baseline import SeasonalNaive
from meltemi_models.kinds.solar.auto import SolarAuto
from meltemi_models.kinds.solar.baseline import ScaledPanel
from meltemi_models.kinds.wind.auto import WindAuto
from meltemi_models.kinds.wind.baseline import PowerCurve
from meltemi_models.site import Site


@dataclass(frozen=True)
class Defaults:
    auto: type[Method]
    baseline: type[Method]


def defaults_of(kind: KindName) -> Defaults:
    """A match, so that a kind which is missing here is a type error."""
    match kind:
        case "load":
            return Defaults(LoadAuto, SeasonalNaive)
        case "wind":
            return Defaults(WindAuto, PowerCurve)
        case "solar":
            return Defaults(SolarAuto, ScaledPanel)
        case "aquifer":
            return Defaults(AquiferAuto, LastHead)
        case "inflow":
            return Defaults(InflowAuto, Climatology)
        case "station" | "portfolio":
            raise ValueError(f"a {kind} has no models")
        case _:
            assert_never(kind)


def baseline_of(site: Site) -> Method:
    return defaults_of(site.kind).baseline()


def is_used(site: Site, name: str, uses: Callable[[str], bool] | None = None) -> bool:
    """Whether a variable reaches the cleaning or a model: by that model's word, or else by the default's."""
    if not site.target:
        return site.reads(name)
    if name in (site.target, "invalid_seconds") or site.is_limit(name) or is_anemometer(site, name):
        return True
    return uses(name) if uses else defaults_of(site.kind).auto().takes(site, name)
