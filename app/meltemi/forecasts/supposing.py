"""A scenario's rows and scales, laid over what an asset's model knows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, at_station
from meltemi.deployment import Deployment
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.schemas import Scenario
from meltemi.measurements.ingest.pumping import in_kept_units
from meltemi.problems import Forbidden, Invalid
from meltemi.reader.batch import Window
from meltemi.reader.formats import table_of_records
from meltemi.reader.interpreting import read_batch
from meltemi.reader.options import ReadOptions
from meltemi_models.basics.periods import EARLIEST, LATEST
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.evaluation.champion import BASELINE
from meltemi_models.forecasts.scenarios import changing, unused, with_scenario


@dataclass(frozen=True)
class Supposition:
    """Of an asset or a portfolio. Each member takes the variables that it uses, and some member must use each."""

    deployment: Deployment
    asset: Asset
    caller: Caller
    scenario: Scenario
    _is_used: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A member that was switched off would show the others' share of the sum.
        if not all(self.caller.sees(member.id) for member, _ in self.asset.parts):
            raise Forbidden("a portfolio's scenario needs a key that sees all its members")

    def applied_to(self, issuer: Issuer) -> Issuer:
        history, scales = issuer.history, self.scenario.scale
        site = history.site.changed(timezone=self.asset.site.timezone) if self.asset.parts else history.site
        window = Window(history.now, LATEST, oldest_undated=EARLIEST)
        batch = read_batch(table_of_records(self.scenario.rows), site, ReadOptions(), window)
        with self.deployment.database.read() as connection:
            batch = in_kept_units(connection, issuer.asset, batch)
        method = issuer.model.method or make_method(BASELINE, history.site)
        used = set(filter(open_to(self.caller, issuer.asset, history), changing(history, method, batch.values, scales)))
        for name in (*batch.values, *scales):
            self._is_used[name] = self._is_used.get(name, False) or name in used
        rows = {name: values for name, values in batch.values.items() if name in used}
        scales = {name: factor for name, factor in scales.items() if name in used}
        return replace(issuer, history=with_scenario(history, method, batch.times, rows, scales))

    def check_all_used(self) -> None:
        if not self._is_used:
            raise Invalid.field("scenario", "needs `rows` or `scale`")
        for name, is_used in self._is_used.items():
            if not is_used:
                raise unused(name)


def open_to(caller: Caller, asset: Asset, history: History) -> Callable[[str], bool]:
    """A hidden station's variable is refused like one that does not exist, or guesses would uncover its values."""
    hidden = tuple(at_station(station, "") for station in asset.site.stations if not caller.sees(station))
    return lambda name: not hidden or (name in (*history.readings, *history.runs.names) and not name.endswith(hidden))
