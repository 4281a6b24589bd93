"""A blend of other models, weighted by how they did in validation."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import Field

from meltemi_models.basics.periods import Period
from meltemi_models.data.history import History
from meltemi_models.evaluation.validation import FoldResult, cross_validate, loss_of
from meltemi_models.forecasts.forecast import Forecast, Method
from meltemi_models.scores import Outcomes
from meltemi_models.site import Line, Site

MAX_MEMBERS = 20
# A member with less than this share is dropped, since it would cost a forecast and change nothing.
MIN_WEIGHT = 0.02
Part = TypeVar("Part", Forecast, Outcomes)


@dataclass
class Blend(Method):
    """The weighted mean of its members' quantiles. A dozen folds cannot support weights more finely fitted."""

    models: Annotated[
        tuple[Line, ...],
        Field(
            max_length=MAX_MEMBERS,
            description="Registered models, or methods. Default: the asset's other models; "
            "and if that is only one, `chronos` where it is installed, or else `baseline`",
        ),
    ] = ()
    sharpness: Annotated[
        float, Field(ge=0, le=20, description="Weights go with validation loss to minus this power; 0 is equal weights")
    ] = 3

    def of(self, members: Mapping[str, Method]) -> Self:
        """The unfitted methods that `models` names. The catalogue finds them."""
        self.members = dict(members)
        return self

    def min_history(self, site: Site) -> int:
        return max(member.min_history(site) for member in self.members.values())

    def fit(self, history: History) -> Self:
        self.fit_and_validate(history)
        return self

    def fit_and_validate(self, history: History) -> list[FoldResult]:
        """The blend's own folds are its members', each weighted by the errors that were known at its gate."""
        folds = {name: cross_validate(member, history) for name, member in self.members.items()}
        rows = {name: Outcomes.join([each.ours for each in own]) for name, own in folds.items()}
        self.losses = {name: loss_of(own) for name, own in rows.items()}
        self.weights = self._weights(self.losses)
        self.fitted = {
            name: deepcopy(member).fit(history) for name, member in self.members.items() if self.weights[name]
        }
        bases = {member.weather for member in self.fitted.values()}
        self.weather = "measured" if "measured" in bases else "forecast" if "forecast" in bases else "none"
        site, tried = history.site, [name for name in folds if folds[name]]

        def blended(same_gate: tuple[FoldResult, ...]) -> FoldResult:
            first = same_gate[0]
            unfinished = site.grid.start(site.grid.number(first.gate - site.delay))
            weights = self._weights({name: loss_of(rows[name][rows[name].times < unfinished]) for name in tried})
            return replace(first, ours=_mixed([each.ours for each in same_gate], list(weights.values())))

        return [blended(same_gate) for same_gate in zip(*(folds[name] for name in tried), strict=True)]

    def _weights(self, losses: Mapping[str, float]) -> dict[str, float]:
        """A member that has no loss gets no weight, unless none has one."""
        each = np.array(list(losses.values())) + 1e-12
        weights = np.nan_to_num((np.fmin.reduce(each) / each) ** self.sharpness) * np.isfinite(each)
        weights = weights if weights.any() else np.ones(len(each))
        weights[weights < MIN_WEIGHT * weights.sum()] = 0
        return dict(zip(losses, (weights / weights.sum()).tolist(), strict=True))

    def looks_back_to(self, site: Site, latest: int) -> int:
        return min(member.looks_back_to(site, latest) for member in self.fitted.values())

    def uses(self, name: str) -> bool:
        return any(member.uses(name) for member in self.fitted.values())

    def anticipates(self, name: str) -> bool:
        return any(member.anticipates(name) for member in self.fitted.values())

    def details(self) -> dict[str, Any]:
        return {
            "members": [
                {"model": name, "weight": self.weights[name], "pinball": self.losses[name]} for name in self.members
            ]
        }

    def predict(self, history: History, period: Period) -> Forecast:
        parts = [member.predict(history.as_needed_by(member.looks_back_to), period) for member in self.fitted.values()]
        return replace(
            _mixed(parts, [self.weights[name] for name in self.fitted]),
            reasons=tuple(dict.fromkeys(reason for part in parts for reason in part.reasons)),
            degraded=any(part.degraded for part in parts),
            extras={},
        )


def _mixed(parts: Sequence[Part], weights: Sequence[float]) -> Part:
    return replace(
        parts[0],
        value=np.average([part.value for part in parts], axis=0, weights=weights),
        quantiles=np.average([np.sort(part.quantiles, axis=1) for part in parts], axis=0, weights=weights),
    )
