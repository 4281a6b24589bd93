"""A blend of other models, weighted by how they did in validation."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from meltemi_models.forecast import Forecast, Method
from meltemi_models.history import History
from meltemi_models.periods import Period
from meltemi_models.site import Line, Site
from meltemi_models.training import validate

MOST_MEMBERS = 20
# A member with less than this share is dropped, since it would cost a forecast and change nothing.
LEAST_WEIGHT = 0.02


@dataclass
class Blend(Method):
    """The weighted mean of its members' quantiles. A dozen trials cannot support weights more finely fitted."""

    models: Annotated[
        tuple[Line, ...],
        Field(
            max_length=MOST_MEMBERS,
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

    def least_history(self, site: Site) -> int:
        return max(member.least_history(site) for member in self.members.values())

    def fit(self, history: History) -> Self:
        self.losses = {
            name: validate(deepcopy(member), history).scores["pinball"] for name, member in self.members.items()
        }
        losses = np.array(list(self.losses.values()), float) + 1e-12
        # A member that could not be validated gets no weight, unless none could.
        weights = np.nan_to_num((np.fmin.reduce(losses) / losses) ** self.sharpness) * np.isfinite(losses)
        weights = weights if weights.any() else np.ones(len(losses))
        weights[weights < LEAST_WEIGHT * weights.sum()] = 0
        self.weights = dict(zip(self.members, (weights / weights.sum()).tolist(), strict=True))
        self.fitted = {
            name: deepcopy(member).fit(history) for name, member in self.members.items() if self.weights[name]
        }
        bases = {member.weather for member in self.fitted.values()}
        self.weather = "measured" if "measured" in bases else "forecast" if "forecast" in bases else "none"
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return min(member.looks_back_to(site, latest) for member in self.fitted.values())

    def uses(self, name: str) -> bool:
        return any(member.uses(name) for member in self.fitted.values())

    def details(self) -> dict[str, Any]:
        return {
            "members": [
                {"model": name, "weight": self.weights[name], "pinball": self.losses[name]} for name in self.members
            ]
        }

    def predict(self, history: History, period: Period) -> Forecast:
        parts = [member.predict(history.as_needed_by(member.looks_back_to), period) for member in self.fitted.values()]
        weights = [self.weights[name] for name in self.fitted]
        return Forecast(
            period,
            np.average([part.value for part in parts], axis=0, weights=weights),
            np.average([np.sort(part.quantiles, axis=1) for part in parts], axis=0, weights=weights),
            tuple(dict.fromkeys(note for part in parts for note in part.notes)),
            any(part.degraded for part in parts),
        )
