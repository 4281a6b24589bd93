import pandas as pd
import pytest

from meltemi_models import Forecaster
from meltemi_models.synthetic import SITES, synthetic


def test_a_forecaster_is_compared_with_rivals_by_what_they_had_issued_at_the_gates():
    history = synthetic(SITES["load"].changed(resolution="PT1H"), 1_784_000_000, 40)
    times = pd.to_datetime(history.span.starts, unit="s", utc=True)
    forecaster = Forecaster(method="baseline", **history.site.model_dump())
    forecaster.fit(pd.DataFrame({"time": times, "load": history.target}))
    late = pd.DataFrame({"issued_at": times, "time": times, "value": history.target + 1})
    rivals = {"early": late.assign(issued_at=times - pd.Timedelta(days=2)), "late": late}
    table = forecaster.compare(rivals, "2026-07-01", "2026-07-13")
    assert (table["n"].tolist(), table.loc["early", "better"]) == ([288, 0], "rival")
    ours = forecaster.backtest("2026-07-01", "2026-07-13").loc["baseline", "mae"]
    assert table.loc["early", ["mae", "our_mae"]].tolist() == pytest.approx([1, ours])
