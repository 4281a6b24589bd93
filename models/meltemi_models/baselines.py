"""The plain reference of each kind, which every forecast is measured against and falls back to."""

from collections.abc import Mapping

from meltemi_models.aquifer.baseline import LastHead
from meltemi_models.forecast import Method
from meltemi_models.inflow.baseline import Climatology
from meltemi_models.load.baseline import SeasonalNaive
from meltemi_models.wind.baseline import PowerCurve

BASELINES: Mapping[str, type[Method]] = {
    "load": SeasonalNaive,
    "wind": PowerCurve,
    "aquifer": LastHead,
    "inflow": Climatology,
}
