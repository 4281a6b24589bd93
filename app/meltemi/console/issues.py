"""Which forecast a page or a download is of, as the API answers it."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from fastapi import Depends
from pydantic import ValidationError

from meltemi.assets.store import Asset
from meltemi.charts import decimals_for
from meltemi.console.rendering import Given
from meltemi.deployment import Deployment
from meltemi.failures import as_problem
from meltemi.forecasts import records
from meltemi.forecasts.answers import answer_for_day, day_document
from meltemi.forecasts.documents import csv_of, document_of
from meltemi.forecasts.options import PLAIN, Options
from meltemi.forecasts.overlays import overlay_of
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.schemas import DeliveryDate
from meltemi.forecasts.serving import loaded
from meltemi.problems import Conflict, Fault, Invalid, NotFound
from meltemi.web import Document, Name
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, date_of, day_number
from meltemi_models.forecasts.adjustments import Adjustment
from meltemi_models.forecasts.forecast import QUANTILES

GivenDay = Annotated[DeliveryDate | None, Given]

# What a page says in place of an answer, while it shows the rest.
REFUSALS = (NotEnoughHistoryError, BadRequestError, ValidationError, Conflict, Invalid, NotFound)


@dataclass(frozen=True)
class IssueQuery:
    """A replay; or a day's latest issue, or the one that stood at its gate. By default the day is tomorrow."""

    date: GivenDay = None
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

    def dates(self, asset: Asset, now: int) -> Document:
        return {"day": date_of(self.day(asset, now)), "tomorrow": date_of(IssueQuery().day(asset, now))}

    def record(self, deployment: Deployment, asset: Asset, now: int) -> IssuedForecast:
        """All of the issue, which may begin before the day and go on after it."""
        if self.replay:
            with deployment.database.read() as connection:
                return records.load(connection, asset, self.replay)
        day, as_of = self.day(asset, now), self.as_of(asset, now)
        record = loaded(deployment, asset, answer_for_day(deployment, asset, day, PLAIN, now=now, as_of=as_of)[0])
        with deployment.database.read() as connection:
            return replace(record, adjustments=overlay_of(connection, asset, record.forecast.period, as_of))

    def document(
        self, deployment: Deployment, asset: Asset, now: int, options: Options = PLAIN, draft: Adjustment | None = None
    ) -> Document:
        if self.replay:
            return _whole(asset, self.record(deployment, asset, now), options, draft)
        day, as_of = self.day(asset, now), self.as_of(asset, now)
        return day_document(deployment, asset, day, options, now=now, as_of=as_of, draft=draft)

    def listed(
        self, deployment: Deployment, asset: Asset, now: int, options: Options = PLAIN, draft: Adjustment | None = None
    ) -> Document:
        """The day or, since one interval says little, all that was forecast if the step is a day or more."""
        if asset.site.step < DAY:
            return self.document(deployment, asset, now, options, draft)
        return _whole(asset, self.record(deployment, asset, now), options, draft)


def _whole(asset: Asset, record: IssuedForecast, options: Options, draft: Adjustment | None) -> Document:
    period, drafted = record.forecast.period, (*record.adjustments, draft) if draft else record.adjustments
    view = Presentation.of(asset, period.start, period.end, options)
    return document_of(asset, replace(record, adjustments=drafted), view)


Chosen = Annotated[IssueQuery, Depends()]


def refusal(error: Exception) -> Fault:
    problem = as_problem(error)
    return problem.errors[0] if problem and problem.errors else Fault(row=None, field=None, message=str(error))


def times(document: Document) -> list[str]:
    """Of a forecast's points, on the wall clock."""
    return [point["time"][:19] for point in document["points"]]


def bands(document: Document) -> Floats:
    return np.column_stack([column(document, name) for name in QUANTILES])


def column(document: Document, name: str) -> Floats:
    """Of a forecast's points, with gaps where they lack it."""
    return np.array([point.get(name) for point in document["points"]], float)


def decimals_of(document: Document) -> int:
    return decimals_for(column(document, "value"), column(document, "p90") - column(document, "p10"))


def as_file(document: Document) -> bytes:
    """The API's CSV with the unit on each row, since a file travels without its page."""
    return csv_of(document | {"points": [point | {"unit": document["unit"]} for point in document["points"]]})
