"""From a table to a batch for one asset, whether its variables are columns or named row by row."""

from dataclasses import replace

from meltemi.problems import Invalid
from meltemi.reader.batch import NO_ROWS, Batch, Window, joined
from meltemi.reader.building import BatchBuilder
from meltemi.reader.columns import columns_of
from meltemi.reader.headers import place_of
from meltemi.reader.layouts import filtered, split_by, unfolded
from meltemi.reader.options import MAX_VALUES, ReadOptions
from meltemi.reader.table import Table, check_values, sampled
from meltemi.reader.targets import check_target
from meltemi_models.site import Site


def read_batch(
    table: Table, site: Site, options: ReadOptions, window: Window, *, max_values: float = MAX_VALUES
) -> Batch:
    """Refuses the whole table if a row cannot be read, unless the options say to skip such rows."""
    if not table.header:
        return NO_ROWS
    table, sample = sampled(filtered(unfolded(table, site, options), options.where))
    if options.long:
        return _read_long(table, sample, site, options, window, max_values)
    columns = columns_of(table, sample, site, options)
    warnings = check_target(columns, sample, site, options, is_file=table.is_file, forecasts=window.is_of_forecasts)
    batch = BatchBuilder(table, columns, sample, site, options, window).read(max_values)
    return replace(batch, warnings=warnings + batch.warnings)


def _read_long(
    table: Table, sample: list[list[str]], site: Site, options: ReadOptions, window: Window, max_values: float
) -> Batch:
    """Each name is a column's header. Its rows are read by themselves, since it may have times of its own."""
    names, values = (place_of(name, table.header, "long") for name in (options.long or "").split(":", 1))
    if names == values:
        raise Invalid.field("long", "needs two columns: that of the names, and that of the values")
    parts, width = split_by(table, names, "variable"), len(table.header)
    # Made into a wide table, the two columns would be gone.
    own = [f"{table.header[n]}:" for n in (names, values)]
    sample = sample + [sampled(part)[1][values - (values > names)] for part in parts.values()]
    wide = replace(table, header=[*table.header, *parts])
    columns = columns_of(wide, sample, site, options.model_copy(update={"column": options.column + own}))
    if clash := next((each.header for each in columns[width:] if each.role not in ("value", "ignored")), None):
        raise Invalid.field("long", f"{clash!r} is no name for a variable; leave it out with column={clash}:")
    warnings = check_target(columns, sample, site, options, is_file=table.is_file, forecasts=window.is_of_forecasts)
    batches = []
    for part, column in zip(parts.values(), columns[width:], strict=True):
        if column.role == "value":
            of_part = [column if n == values else each for n, each in enumerate(columns[:width]) if n != names]
            batches.append(BatchBuilder(part, of_part, sampled(part)[1], site, options, window).read(max_values))
            check_values(sum(len(each.times) * len(each.values) for each in batches), max_values)
    batch = joined(batches) if batches else NO_ROWS
    return replace(batch, warnings=warnings + batch.warnings)
