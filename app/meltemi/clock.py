"""The one place that reads the time. Everything else is told what `now` is."""

import time


def now() -> int:
    return int(time.time())
