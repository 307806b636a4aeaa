"""``ommatid forecast train``, ``apply`` and ``score``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ommatid.cli import terminal
from ommatid.cli.help import RESEARCH
from ommatid.cli.terminal import Json, Model, ModelOutput, Seed, count
from ommatid.errors import naming

if TYPE_CHECKING:
    from ommatid.io.tables.series import Series
    from ommatid.sequences import Forecaster

Table = Annotated[Path, typer.Argument(help="A time column, and a column for each node.", metavar="SERIES.csv")]


def train(
    series: Table,
    output: ModelOutput,
    edges: Annotated[
        Path | None,
        typer.Argument(help="The columns source and target, or an adjacency matrix.", metavar="[EDGES.csv]"),
    ] = None,
    horizon: Annotated[int, typer.Option(min=1, max=100, help="How many steps ahead to forecast.")] = 5,
    seed: Seed = 0,
    trainer: Annotated[
        str, typer.Option(help="bptt, ekf, sppso, or another trainer.", rich_help_panel=RESEARCH)
    ] = "bptt",
) -> None:
    """Learn to forecast each node from its own past, its cycles and any neighbours."""
    from ommatid.io.outputs.claims import Outputs
    from ommatid.io.tables.edges import read_graph
    from ommatid.sequences import train_forecaster
    from ommatid.trainers import find_trainer

    Outputs([series, edges]).claim(output)
    find_trainer(trainer.lower())
    table, pairs = read_graph(series, edges)
    with naming(series), terminal.progress_bar("Training") as advance:
        model = train_forecaster(table, pairs, horizon=horizon, trainer=trainer.lower(), seed=seed, progress=advance)
    model.save(output)
    facts = model.describe()
    print(f"Learned from {count(len(table.values), 'row')}: {facts['Graph']}. The weights are {facts['Weights']}.")
    print(f"Cycles: {facts['Cycles']}.")
    print(f"RMSE over persistence on held-out rows, by horizon: {facts['Held-out RMSE over persistence']}.")
    if sum(model.held_out) > 0.98 * horizon:
        terminal.note("That is no better than repeating the last value. More rows may help.")
    print(f"Wrote {output}.")


def _open(model: Path, series: Path) -> tuple["Forecaster", "Series"]:
    from ommatid.io.tables.series import read_series
    from ommatid.models import load

    forecaster = load(model, kind="forecaster")
    return forecaster, read_series(series, forecaster.names, only=True, like=forecaster.step)


def apply(
    model: Model,
    series: Table,
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write.", metavar="FORECAST.csv")],
    picture: Annotated[Path | None, terminal.picture_option("the forecast")] = None,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Add the columns 'NAME low' and 'NAME high': the 80% interval.")
    ] = False,
) -> None:
    """Forecast the steps after the last row of SERIES."""
    from ommatid.io.figures import check_figure
    from ommatid.io.outputs.claims import Outputs, check_table_name
    from ommatid.sequences.report import draw_forecast

    Outputs([model, series]).claim(check_table_name(output), check_figure(picture))
    forecaster, table = _open(model, series)
    with naming(series):
        forecast = forecaster.apply(table)
    with naming(model):
        bounds = (
            forecaster.bounds(table) if intervals or (picture and forecaster.baseline.intervals.are_known) else None
        )
    table.write_following(output, forecast, bounds if intervals else None)
    print(f"Wrote {count(len(forecast), 'step')} to {output}.")
    if picture:
        draw_forecast(picture, table.values, forecast, bounds, table.names)
        print(f"Wrote {picture}.")


def score(model: Model, series: Table, as_json: Json = False) -> None:
    """Forecast from each row of SERIES, and compare the RMSE with that of repeating the last value."""
    forecaster, table = _open(model, series)
    with naming(series):
        scores = forecaster.score(table)
    if as_json:
        terminal.print_json(scores)
        return
    columns = [
        ["steps ahead", *map(str, range(1, forecaster.horizon + 1))],
        ["RMSE", *(f"{rmse:.4g}" for rmse in scores["rmse"])],
        ["persistence", *(f"{rmse:.4g}" for rmse in scores["persistence"])],
        ["ratio", *(f"{ratio:.3f}" for ratio in scores["ratio"])],
    ]
    if "coverage" in scores:
        columns.append(["in the 80% interval", *(f"{share:.0%}" for share in scores["coverage"])])
    terminal.print_table(zip(*columns, strict=True))
