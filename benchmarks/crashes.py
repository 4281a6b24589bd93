"""`kill -9` of the API under load and of the packing, on both databases.

Usage: python benchmarks/crashes.py [KILLS [SQLite|Postgres]]
"""

import sys

from common import heading, show  # isort: skip (it sets the thread count first)

from driving import installed
from support.crashing import crash_under_load

if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 100
    heading("Database", "Kills", "Batches acknowledged", "Lost", "Half stored")
    for name in sys.argv[2:] or ("SQLite", "Postgres"):
        with installed(on_postgres=name == "Postgres") as (installation, _):
            show(name, kills, *crash_under_load(installation, kills))
