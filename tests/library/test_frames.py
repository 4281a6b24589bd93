import pandas as pd

from meltemi_models.frames import history_of
from meltemi_models.synthetic import SITES


def test_a_history_is_made_from_frames_and_cut_at_its_moment():
    readings = pd.DataFrame({"time": pd.date_range("2026-07-14", periods=4, freq="15min"), "load": [1, 2, 3, 4]})
    weather = pd.DataFrame({"issued_at": ["2026-07-13", "2026-07-15"], "time": "2026-07-16", "temperature": [20, 30]})
    history = history_of(SITES["load"], readings, weather, now="2026-07-14T00:45")
    assert (history.readings["load"].values.tolist(), history.runs.values.tolist()) == ([1, 2, 3], [[20]])
