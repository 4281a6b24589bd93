"""The fitted method that answers for an asset at a moment, and what is to be said of that choice."""

from dataclasses import dataclass

from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.training import model_store
from meltemi.training.champion import Champion, champion_at
from meltemi_models.basics.reasons import Reason
from meltemi_models.evaluation.champion import BASELINE
from meltemi_models.forecasts.forecast import Method

BASELINE_WON = Reason("baseline_won", "The baseline serves, since it did better in validation than the trained models.")
SETTINGS_CHANGED = Reason(
    "settings_changed", "The asset's settings have changed since this version was trained.", "Retrain it."
)


@dataclass(frozen=True)
class AnsweringModel:
    """Without a method, the baseline answers: as a fallback if there is a reason for one, and otherwise by right."""

    champion: Champion
    method: Method | None = None
    fallback: Reason | None = None
    reasons: tuple[Reason, ...] = ()

    @staticmethod
    def at(deployment: Deployment, asset: Asset, moment: int, named: str | None = None) -> "AnsweringModel":
        faults: dict[int, str] = {}
        while True:
            with deployment.database.read() as connection:
                champion = champion_at(connection, asset, moment, named, unloadable=faults)
            if (version := champion.version) is None:
                fallback = _fallback(champion, faults)
                return AnsweringModel(
                    champion, None, fallback, (BASELINE_WON,) * bool(champion.beaten and not fallback)
                )
            try:
                method = model_store.load(deployment, version)
            except model_store.Unusable as fault:
                faults[version.key] = str(fault)
                continue
            reasons = [SETTINGS_CHANGED] * version.outgrown_by(asset)
            if champion.unusable:
                reasons.append(Reason("stand_in", f"{champion.unusable} cannot be used, so {version.model} answers."))
            return AnsweringModel(champion, method, None, tuple(reasons))

    @property
    def awaits_refit(self) -> bool:
        return self.fallback is not None and self.fallback.code == "refitting"


def _fallback(champion: Champion, faults: dict[int, str]) -> Reason | None:
    if version := champion.unusable:
        if version.refit_error:
            message = f"{version} can be neither loaded nor fitted again: {version.refit_error}."
            return Reason("refit_failed", message, "Train the model anew." + " Then unpin it." * champion.pinned)
        message = f"{version} cannot be used until it has been fitted again: {faults[version.key]}."
        return Reason("refitting", message, "Ask again shortly.")
    if champion.model == BASELINE:
        return None
    if champion.pinned:
        return Reason("pin_unfit", f"What is pinned of {champion.model} no longer fits the asset.", "Unpin it.")
    return Reason("untrained", f"The model {champion.model} has no trained version yet.", "Send more history, or wait.")
