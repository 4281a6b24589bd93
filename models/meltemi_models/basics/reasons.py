"""Why a forecast is as it is. Programs test the code, and people read the rest."""

from dataclasses import dataclass
from typing import Literal

Code = Literal[
    # The baseline answered.
    "untrained", "refitting", "refit_failed", "pin_unfit", "model_failed", "outgrown", "new_plant",
    # The inputs.
    "lacks_weather", "lacks_training_input", "past_years_weather", "stale_readings", "scarce_readings",
    "beyond_reach", "invalid_setting", "unfamiliar_input", "likely_mistake", "poor_fit",
    # The readings.
    "suspect_readings", "level_held", "level_changed", "over_capacity", "standstill",
    # The plant's limits.
    "limited", "limit_unplanned", "cut_out",
    # An operator.
    "adjusted",
    # The model.
    "baseline_won", "stand_in", "settings_changed", "bands_widened",
    # The period.
    "shows_readings", "shows_earlier_issue",
    # A portfolio's members.
    "members_fell_back", "members_degraded", "members_unvalidated",
    # A pumping allowance.
    "outside_record",
    "credit",
    # Of a forecast that was stored before notes had codes.
    "uncoded",
]  # fmt: skip


@dataclass(frozen=True)
class Reason:
    code: Code
    message: str
    action: str | None = None
    """What the operator can do about it, if anything."""

    @property
    def note(self) -> str:
        return f"{self.message} {self.action}" if self.action else self.message
