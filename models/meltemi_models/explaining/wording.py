"""An explanation in one plain sentence."""

import numpy as np

from meltemi_models.basics.periods import DAY, MONTH, WEEK, YEAR, Period
from meltemi_models.basics.quantities import OTHER
from meltemi_models.basics.variables import variable
from meltemi_models.explaining.explanation import WEATHER, Explanation

_WORDS = {
    "calendar": "the calendar",
    "readings": "recent readings",
    "model": "a new model",
    "limits": "the plant's limits",
    "adjustments": "adjustments",
    "other": "other causes",
}
# A cause is named if it is this share of the greatest.
NOTABLE_SHARE, MAX_NAMED = 0.2, 3
# A difference under this share of the forecast is rounding.
NEGLIGIBLE = 1e-5


def sentence(explanation: Explanation, unit: str, reference: str) -> str:
    """`reference` names what the forecast is set against, such as "the day before"."""
    causes: dict[str, float] = {}
    for name, mean in explanation.means().items():
        causes[words(name)] = causes.get(words(name), 0) + mean
    least = NEGLIGIBLE * float(np.abs(explanation.value).max())
    ranked = sorted(causes, key=lambda cause: -abs(causes[cause]))[:MAX_NAMED]
    notable = max(least, NOTABLE_SHARE * abs(causes[ranked[0]]))
    phrases = {
        each: f"{each} ({_figure(causes[each], sign=True)} {unit})" for each in ranked if abs(causes[each]) > notable
    }
    change = sum(causes.values())
    if abs(change) <= least or not phrases:
        cancelling = f": {_listed(list(phrases.values()))} cancel out" if len(phrases) > 1 else ""
        return f"On average the forecast is the same as {reference}{cancelling}."
    along = _listed([phrase for cause, phrase in phrases.items() if causes[cause] * change > 0])
    against = _listed([phrase for cause, phrase in phrases.items() if causes[cause] * change < 0])
    because = [f"mainly because of {along}"] * bool(along) + [f"despite {against}"] * bool(against)
    side = "above" if change > 0 else "below"
    return f"On average the forecast is {_figure(abs(change))} {unit} {side} {reference}, {', and '.join(because)}."


def step_before(period: Period) -> str:
    """What a forecast is set against when no other is named."""
    names = {DAY: "day", WEEK: "week", MONTH: "month", YEAR: "year"}
    return f"the {names.get(max(period.grid.step.length, DAY), 'step')} before"


def words(part: str) -> str:
    if not part.startswith(WEATHER):
        return _WORDS[part]
    name = part.removeprefix(WEATHER)
    quantity = variable(name).quantity
    if quantity is OTHER:
        return name
    family = quantity.name.split("_")[0]
    return "the " + (family if family in ("wind", "temperature") else quantity.name.replace("_", " "))


def _figure(number: float, *, sign: bool = False) -> str:
    return np.format_float_positional(number, precision=3, fractional=False, trim="-", sign=sign)


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
