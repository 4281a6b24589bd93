"""Loading a file straight into the database."""

import gzip
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path
from typing import IO, cast

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from meltemi import clock
from meltemi.access.keys import OWNER
from meltemi.assets.store import find_asset
from meltemi.database import Database
from meltemi.deployment import Deployment
from meltemi.measurements.ingest.fleets import fleet_deliveries, fleet_parts
from meltemi.measurements.ingest.intake import Delivery, by_asset, previews, store, with_kept_units
from meltemi.measurements.ingest.schemas import FleetOptions
from meltemi.problems import Invalid, Problem
from meltemi.reader.formats import GZIP, open_table
from meltemi.reader.options import ReadOptions
from meltemi.reader.table import Table
from meltemi.web import Document

VALUES_PER_COMMIT = 100_000


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def table_in(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Table]:
    """A problem with the file is told with its name."""
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(
                progress.open(path, "rb", description=f"Checking {escape(path.name)}")
            )
            zipped = stream.read(len(GZIP)) == GZIP
            stream.seek(0)
            yield open_table(cast("IO[bytes]", gzip.open(stream)) if zipped else stream, options)  # noqa: SIM115
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"{path} is not whole gzip data: {error}") from None
    except Problem as problem:
        raise type(problem)(f"{path}: {problem.detail}", problem.errors) from None


def import_file(
    deployment: Deployment, asset_id: str | None, path: Path, options: ReadOptions, *, forecasts: bool
) -> None:
    """Without an asset, the options are those of a fleet, and the file names its assets."""
    database, now = deployment.database, clock.now()
    with progress_bar() as progress:
        with table_in(path, options, progress) as table:
            with database.read() as connection:
                if isinstance(options, FleetOptions):
                    parts = fleet_parts(connection, OWNER, table, options)
                else:
                    parts = [(find_asset(connection, asset_id or "", OWNER), table, options)]
            deliveries = fleet_deliveries(parts, forecasts=forecasts, now=now, max_values=inf)
        receipts = previews(database, deliveries) if options.dry_run else _stored(database, deliveries, progress)
    for asset, receipt in by_asset(deliveries, receipts).items():
        print(*_told(str(path) if asset_id else f"{path}, {asset}", receipt), sep="\n")


def _stored(database: Database, deliveries: list[Delivery], progress: Progress) -> list[Document]:
    with database.write() as connection:
        deliveries = with_kept_units(connection, deliveries, keep=True)
    changed = [0] * len(deliveries)
    commits = [(n, rows) for n, delivery in enumerate(deliveries) for rows in delivery.chunks(VALUES_PER_COMMIT)]
    for n, rows in progress.track(commits, description="Storing"):
        with database.write() as connection:
            changed[n] += sum(store(connection, [deliveries[n]], rows))
        if database.url.get_backend_name() == "sqlite":
            # SQLite's writers do not queue: they sleep and try again, so they must be given a gap to find.
            time.sleep(0.03)
    return [delivery.receipt(count) for delivery, count in zip(deliveries, changed, strict=True)]


def _told(title: str, receipt: Document) -> Iterator[str]:
    count = f"would store {receipt['would_store']:,}" if "dry_run" in receipt else f"stored {receipt['stored']:,}"
    yield f"{title}: {count} values from {receipt['first']} to {receipt['last']}"
    changes = f"{receipt['would_change']:,} would change" if "dry_run" in receipt else f"{receipt['changed']:,} changed"
    yield f"  {changes}, {receipt['flagged']:,} flagged, {receipt['skipped']:,} rows skipped"
    for column in receipt["columns"]:
        theirs, ours = column.get("from_unit"), column.get("unit")
        conversion = f", from {theirs} to {ours}" if theirs != ours else ""
        conversion += f", as a depth below {column['depth_below']:g}" if "depth_below" in column else ""
        unused = (
            ""
            if column["used"] or column["as"] in (None, "time", "issued_at", "unit", "quality")
            else " (not used by models)"
        )
        yield f"  {column['column']!r} -> {column['as'] or 'left out'}{conversion}{unused}"
    yield from (
        f"  {'  '.join(f'{name}={value}' for name, value in row.items())}" for row in receipt.get("preview", ())
    )
    yield from (f"  Warning: {warning}" for warning in receipt["warnings"])
