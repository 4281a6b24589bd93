"""The forecasting library: what was known goes in, a forecast comes out. No database, HTTP or clock."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meltemi_models.forecaster import Forecaster

__all__ = ["Forecaster"]


def __getattr__(name: str) -> object:
    """`Forecaster` is imported on first use, since it brings pandas, which the service starts without."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from meltemi_models.forecaster import Forecaster

    return Forecaster
