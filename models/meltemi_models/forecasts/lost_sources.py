"""A forecast that lacks one of the weather sources that its model learnt from is less sure, and no less sound."""

import numpy as np

from meltemi_models.basics.reasons import Reason
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import Forecast

# Less is not worth a note.
MIN_WIDENING = 1.02


def allowing_for_lost_sources(forecast: Forecast, history: History) -> Forecast:
    """The bands are widened by as much as the record says that the error grows."""
    factors = history.added_error(forecast.period)
    if not (lacking := factors > MIN_WIDENING).any():
        return forecast
    for factor in np.unique(factors[lacking]).tolist():
        forecast = forecast.widened(factors == factor, factor)
    first = history.site.clock.text(int(forecast.period.starts[lacking.argmax()]))
    message = (
        f"A weather source has no recent run for {lacking.sum()} intervals from {first}, "
        f"so their bands are up to {factors.max():.2f} times as wide."
    )
    return forecast.noting(Reason("bands_widened", message))
