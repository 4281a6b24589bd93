"""Rolling through history with the code that trains and serves live forecasts."""

from meltemi_models.backtest.folds import Fold, rolling, span_of, usual_retraining
from meltemi_models.backtest.portfolios import MemberRecord, backtest_portfolio, portfolio_folds
from meltemi_models.backtest.running import TrackRecord, backtest, run_version, served_by

__all__ = [
    "Fold",
    "MemberRecord",
    "TrackRecord",
    "backtest",
    "backtest_portfolio",
    "portfolio_folds",
    "rolling",
    "run_version",
    "served_by",
    "span_of",
    "usual_retraining",
]
