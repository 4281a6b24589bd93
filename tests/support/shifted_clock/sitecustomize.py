"""On the path of a test's processes, this moves their clock by the seconds in the file named by CLOCK_SHIFT_FILE."""

import os
import time
from pathlib import Path

if name := os.environ.get("CLOCK_SHIFT_FILE"):
    real_time = time.time
    time.time = lambda: real_time() + float(Path(name).read_text())
