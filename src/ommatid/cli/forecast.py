"""``ommatid forecast train``, ``apply`` and ``score``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Json, Model, ModelOutput, Seed, count
from ommatid.errors import naming

if TYPE_CHECKING:
    from ommatid.io.series import Series
    from ommatid.sequences import Forecaster

app = typer.Typer(no_args_is_help=True, help="Forecast values on the nodes of a graph.")

Table = Annotated[Path, typer.Argument(help="A time column, and a column for each node.", metavar="SERIES.csv")]


@app.command()
def train(
    series: Table,
    edges: Annotated[Path, typer.Argument(help="The columns source and target.", metavar="EDGES.csv")],
    output: ModelOutput,
    horizon: Annotated[int, typer.Option(min=1, max=100, help="How many steps ahead to forecast.")] = 5,
    seed: Seed = 0,
    trainer: Annotated[str, typer.Option(help="Research: bptt, ekf, sppso, or another trainer.")] = "bptt",
) -> None:
    """Learn to forecast each node from its own past and its neighbours'."""
    from ommatid.io.outputs import Outputs
    from ommatid.io.series import read_graph
    from ommatid.sequences import train_forecaster
    from ommatid.trainers import find_trainer

    Outputs([series, edges]).claim(output)
    find_trainer(trainer.lower())
    table, pairs = read_graph(series, edges)
    with naming(series), terminal.progress_bar("Training") as advance:
        model = train_forecaster(
            table.values,
            pairs,
            horizon=horizon,
            names=table.names,
            trainer=trainer.lower(),
            seed=seed,
            progress=advance,
        )
    replace(model, interval=(table.timeline.step, table.timeline.unit)).save(output)
    facts = model.describe()
    print(f"Learned from {count(len(table.values), 'row')}: {facts['Graph']}. The weights are {facts['Weights']}.")
    print(f"RMSE over persistence on held-out rows, by horizon: {', '.join(f'{r:.3f}' for r in model.held_out)}.")
    print(f"Wrote {output}.")


def _open(model: Path, series: Path) -> tuple["Forecaster", "Series"]:
    from ommatid.io.series import check_step, read_series
    from ommatid.models import load

    forecaster = load(model, kind="forecaster")
    table = read_series(series, forecaster.names, only=True)
    if forecaster.interval:
        check_step(table, *forecaster.interval)
    return forecaster, table


@app.command()
def apply(
    model: Model,
    series: Table,
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write.", metavar="FORECAST.csv")],
    plot: Annotated[Path | None, typer.Option(help="Draw the forecast here.", metavar="FILE")] = None,
) -> None:
    """Forecast the steps after the last row of SERIES."""
    from ommatid.io.figures import check_figure
    from ommatid.io.outputs import Outputs, check_table_name
    from ommatid.sequences.report import draw_forecast

    Outputs([model, series]).claim(check_table_name(output), check_figure(plot))
    forecaster, table = _open(model, series)
    with naming(series):
        forecast = forecaster.apply(table.values)
    table.write_following(output, forecast)
    print(f"Wrote {count(len(forecast), 'step')} to {output}.")
    if plot:
        draw_forecast(plot, table.values, forecast, table.names)
        print(f"Wrote {plot}.")


@app.command()
def score(model: Model, series: Table, as_json: Json = False) -> None:
    """Forecast from each row of SERIES, and compare the RMSE with that of repeating the last value."""
    forecaster, table = _open(model, series)
    with naming(series):
        scores = forecaster.score(table.values)
    if as_json:
        terminal.print_json(scores)
        return
    each = enumerate(zip(scores["rmse"], scores["persistence"], scores["ratio"], strict=True), 1)
    rows = [(str(steps), f"{rmse:.4g}", f"{naive:.4g}", f"{ratio:.3f}") for steps, (rmse, naive, ratio) in each]
    terminal.print_table([("steps ahead", "RMSE", "persistence", "ratio"), *rows])
