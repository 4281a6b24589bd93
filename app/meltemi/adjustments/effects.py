"""What an adjustment does to forecasts: before it is saved, and to portfolios afterwards."""

import logging

from meltemi.assets.store import Asset, holders_of, with_parts
from meltemi.deployment import Deployment
from meltemi.failures import as_problem
from meltemi.forecasts.answers import day_document, period_document
from meltemi.forecasts.serving import reissue_portfolio
from meltemi.web import Document, bounds
from meltemi_models.forecasts.adjustments import Adjustment

log = logging.getLogger(__name__)


def preview(deployment: Deployment, asset: Asset, draft: Adjustment, now: int) -> Document:
    market = asset.site.market
    days = market.days.covering(draft.start, draft.end)
    if len(days) == 1:
        return day_document(deployment, asset, days.first, now=now, draft=draft)
    return period_document(deployment, asset, days.start, days.end, now=now, draft=draft)


def reissue_portfolios(deployment: Deployment, asset: Asset, adjustment: Document, now: int) -> None:
    """At once, so that what stood for a portfolio at any moment holds every adjustment made by then.

    They are marked as outdated already, so one that fails here is issued by the worker or when it is asked for.
    """
    start, end = bounds(adjustment["start"], adjustment["end"], asset.site.clock)
    with deployment.database.read() as connection:
        portfolios = [with_parts(connection, each) for each in holders_of(connection, asset.key)]
    for portfolio in portfolios:
        try:
            reissue_portfolio(deployment, portfolio, start, end, now=now)
        except Exception as error:
            # The adjustment is saved. Its author must not be led to make it again.
            log.warning("%s was not issued again: %s", portfolio.id, error, exc_info=as_problem(error) is None)
