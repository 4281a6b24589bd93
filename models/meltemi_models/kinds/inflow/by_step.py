"""Settings that differ between rivers that are forecast by the day and by the hour."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from meltemi_models.basics.periods import DAY

Setting = TypeVar("Setting")


@dataclass(frozen=True, kw_only=True)
class ByStep(Generic[Setting]):
    daily: Setting
    hourly: Setting
    """For any step under a day."""

    def at(self, step: int) -> Setting:
        return self.hourly if step < DAY else self.daily
