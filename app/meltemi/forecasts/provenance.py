"""What a forecast was made from, kept with it so that it can be made again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from meltemi.training.champion import Champion
from meltemi_models.basics.periods import EARLIEST, LATEST
from meltemi_models.data.history import History

# An explanation reruns every member's model, so a larger portfolio has none, and keeps no provenance.
MAX_EXPLAINED_MEMBERS = 100


@dataclass(frozen=True)
class Provenance:
    """Data often arrive well after their own time, so the issue time alone does not say what was known."""

    issued_at: int
    model: str
    version: int | None
    last_batch: int | None = None
    """Of weather."""
    last_target: int = LATEST
    last_input: int = LATEST
    """The times of the newest readings."""

    @staticmethod
    def of(history: History, champion: Champion, last_batch: int) -> "Provenance":
        lasts = {name: int(series.times[-1]) for name, series in history.readings.items()}
        target, used = lasts.pop(history.site.target, EARLIEST), champion.document()
        inputs = max(lasts.values(), default=EARLIEST)
        return Provenance(history.now, used["name"], used["version"], last_batch, target, inputs)

    def without_later_readings(self, history: History) -> History:
        readings = {
            name: series.between(EARLIEST, 1 + (self.last_target if name == history.site.target else self.last_input))
            for name, series in history.readings.items()
        }
        return replace(history, readings={name: series for name, series in readings.items() if len(series)})


def of_members(kept: Sequence[tuple[Provenance, ...]]) -> tuple[Provenance, ...]:
    """For all or for none."""
    return tuple(own[0] for own in kept) if all(kept) and len(kept) <= MAX_EXPLAINED_MEMBERS else ()
