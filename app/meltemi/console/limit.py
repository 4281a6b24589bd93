"""A limit that the operator draws on a forecast, and the chance of passing it."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from fastapi import Depends

from meltemi.charts import PINK, axis, chart, line, plain, time_axis
from meltemi.console.issues import column, times
from meltemi.console.rendering import Number
from meltemi.console.wording import chance
from meltemi.forecasts.options import Options
from meltemi.web import Document
from meltemi_models.site import Site


@dataclass(frozen=True)
class Limit:
    limit: Number = None
    side: Literal["above", "below"] = "above"

    @property
    def options(self) -> Options:
        return Options(threshold=self.limit)

    def view(self, site: Site, document: Document) -> Document:
        """From a forecast that was asked for with `options`."""
        above, whole = column(document, "exceedance"), document["exceedance"]
        each, at_all = (above, whole["any"]) if self.side == "above" else (1 - above, 1 - whole["all"])
        passing = f"{self.side} {self.limit:.7g} {site.unit}"
        curve = line(times(document), 100 * each, "chance", fill="tozeroy", line={"color": PINK})
        level = np.full(2, self.limit)
        ends = [document["start"][:19], document["end"][:19]]
        label = {"mode": "lines+text", "text": [plain(f" {chance(at_all)} chance"), ""], "textposition": "top right"}
        return {
            "passing": passing,
            "chance": at_all,
            "likeliest": (document["points"][each.argmax()]["time"], float(each.max())),
            "line": line(ends, level, "limit", line={"color": PINK, "dash": "dash"}, hoverinfo="skip", **label),
            "chart": chart(f"The chance of being {passing}", [curve], time_axis(site), axis("%", range=[0, 101])),
        }


Drawn = Annotated[Limit, Depends()]
