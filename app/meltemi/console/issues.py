"""Which forecast a page or a download is of, as the API answers it."""

import datetime
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from fastapi import Depends, Query

from meltemi.assets.store import Asset
from meltemi.charts import decimals_for
from meltemi.console.rendering import Given
from meltemi.deployment import Deployment
from meltemi.forecasts import records
from meltemi.forecasts.documents import document_of
from meltemi.forecasts.options import PLAIN
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.serving import served_record
from meltemi.web import Document, Name
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import day_number
from meltemi_models.issuing import check_period

Day = Annotated[
    Annotated[datetime.date, Query(ge=datetime.date(1850, 1, 2), le=datetime.date(2099, 12, 31))] | None, Given
]


@dataclass(frozen=True)
class IssueQuery:
    """A replay; or a day's latest issue, or the one that stood at its gate. By default the day is tomorrow."""

    date: Day = None
    issue: Literal["latest", "gate"] = "latest"
    replay: Name | None = None

    @property
    def fields(self) -> Document:
        """Of an address that leads to the same."""
        return {"date": self.date, "issue": self.issue if self.issue == "gate" else None, "replay": self.replay}

    def day(self, asset: Asset, now: int) -> int:
        return day_number(self.date) if self.date else asset.site.market.days.number(now) + 1

    def as_of(self, asset: Asset, now: int) -> int | None:
        gate = asset.gate_of(self.day(asset, now))
        return gate if self.issue == "gate" and gate <= now else None

    def record(self, deployment: Deployment, asset: Asset, now: int) -> IssuedForecast:
        """All of the issue, which may begin before the day and go on after it."""
        if self.replay:
            with deployment.database.read() as connection:
                return records.load(connection, asset, self.replay)
        day, tomorrow = self.day(asset, now), asset.site.market.days.number(now) + 1
        period = asset.site.delivery_day(day)
        if day > tomorrow:
            check_period(asset.site, now, period, "date")
        return served_record(deployment, asset, period, now=now, as_of=self.as_of(asset, now), keep=day == tomorrow)

    def document(self, deployment: Deployment, asset: Asset, now: int, *, whole: bool = False) -> Document:
        """Of the day alone, unless the `whole` issue is wanted."""
        record = self.record(deployment, asset, now)
        view = Presentation.of(asset, record.forecast.period.start, record.forecast.period.end, PLAIN)
        if not (whole or self.replay):
            view = Presentation.of_day(asset, self.day(asset, now), PLAIN)
        return document_of(asset, record, view)


Chosen = Annotated[IssueQuery, Depends()]


def column(document: Document, name: str) -> Floats:
    """Of a forecast's points, with gaps where they lack it."""
    return np.array([point.get(name) for point in document["points"]], float)


def decimals_of(document: Document) -> int:
    return decimals_for(column(document, "value"), column(document, "p90") - column(document, "p10"))
