"""Commands that read files."""

from pathlib import Path
from typing import Annotated, Literal

import typer

commands = typer.Typer()


@commands.command("import")
def import_files(
    names: Annotated[
        list[str], typer.Argument(metavar="ASSET FILE...", help="CSV, TSV, xlsx, Parquet or JSON; gzip too.")
    ],
    wide: Annotated[
        bool, typer.Option("--wide", help="Each column is the target of the asset that it names. Give no ASSET.")
    ] = False,
    weather: Annotated[
        bool, typer.Option("--weather", help="The rows are weather forecasts, with `issued_at`.")
    ] = False,
    source: Annotated[str | None, typer.Option(help="With --weather: the provider or weather model.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The clock of times without an offset.")] = None,
    label: Annotated[
        Literal["start", "end"] | None, typer.Option(help="What end of its interval a time marks.")
    ] = None,
    interval: Annotated[str | None, typer.Option(help="How long each row or period lasts, such as PT30M.")] = None,
    dayfirst: Annotated[bool | None, typer.Option("--dayfirst/--monthfirst", help="How to read 01/02/2026.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="The decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16 or cp1252.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="COLUMN:VALUE", help="Read only rows that match.")] = None,
    column: Annotated[list[str] | None, typer.Option(metavar="THEIRS:OURS", help="Rename a column.")] = None,
    long: Annotated[str | None, typer.Option(metavar="NAMES:VALUES", help="The columns of a long table.")] = None,
    cumulative: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A meter's running total.")] = None,
    on_error: Annotated[Literal["refuse", "skip"], typer.Option(help="What an unreadable row does.")] = "refuse",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how the files would be read.")] = False,
) -> None:
    """Load files into an asset. Each is checked whole, then committed in chunks; a second try finishes the job."""
    from meltemi.cli.importing import import_file
    from meltemi.deployment import open_deployment
    from meltemi.measurements.ingest.schemas import FleetReadingOptions, WeatherOptions
    from meltemi.reader.options import ReadOptions

    asset, files = (None, names) if wide else (names[0], names[1:])
    if not files:
        raise typer.BadParameter("give an asset and at least one file")
    for missing in (name for name in files if not Path(name).is_file()):
        raise typer.BadParameter(f"the file {missing!r} does not exist")
    if (wide and weather) or (source and not weather):
        raise typer.BadParameter("--wide is for readings, and --source for --weather")
    options = ReadOptions(
        timezone=timezone,
        label=label,
        interval=interval,
        dayfirst=dayfirst,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        where=where or [],
        column=column or [],
        long=long,
        cumulative=cumulative or [],
        on_error=on_error,
        dry_run=dry_run,
    )
    if wide:
        options = FleetReadingOptions(**options.model_dump(), wide=True)
    elif weather:
        options = WeatherOptions(**options.model_dump(), source=source)
    deployment = open_deployment()
    for name in files:
        import_file(deployment, asset, Path(name), options, forecasts=weather)


@commands.command()
def backtest(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="With asset.json and readings.*.")],
    method: Annotated[list[str] | None, typer.Option(help="A method to score. Repeatable; default: auto.")] = None,
    rival: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="Someone else's forecasts, with `issued_at`. Repeatable."),
    ] = None,
    issued_day_before: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="When rivals issued, if their files have no `issued_at`.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="Default: from task.json, else the last quarter of the data.")
    ] = None,
    end: Annotated[str | None, typer.Option(help="Default: from task.json, else the end of the data.")] = None,
    retrain_every: Annotated[str | None, typer.Option(help="Default: P30D, or P1Y for daily steps and up.")] = None,
    horizon: Annotated[str | None, typer.Option(help="How far each forecast reaches, such as P7D.")] = None,
    by: Annotated[Literal["month", "hour", "lead"] | None, typer.Option(help="Break the table down.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every breakdown.")] = False,
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the forecasts here.")] = None,
    plots: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML page of plots here.")] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="Default: all.")] = None,
) -> None:
    """Score methods and rivals on a folder of history. It needs no server."""
    from meltemi.cli.backtesting import Study

    options = {"start": start, "end": end, "retrain_every": retrain_every, "horizon": horizon}
    given = {name: value for name, value in options.items() if value}
    study = Study.run(folder, method or ["auto"], given, cores, rival or (), issued_day_before)
    study.show(as_json=as_json, by=by)
    if csv:
        study.write_csv(csv)
    if plots:
        study.write_plots(plots)
