"""``ommatid reproduce``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Json, Overwrite

_NAMES = (
    "All by default: threshold, average, edges, templates, translation, rotation, scaling, large, subimage, "
    "cores, trainers, maze, connectedness, registration, pads, voltage, faces."
)


def reproduce(
    names: Annotated[list[str] | None, typer.Argument(help=_NAMES, metavar="[NAME]...", show_default=False)] = None,
    runs: Annotated[int, typer.Option(min=1, help="Average over this many seeds. The dissertation used 50.")] = 1,
    as_json: Json = False,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the pictures.")] = Path(
        "ommatid-results"
    ),
    images: Annotated[
        Path | None, typer.Option(help="A folder of your pictures, in place of the bundled ones.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="The data folder of voltage or faces.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rerun the papers' experiments, and print their figures beside ours."""
    from ommatid import experiments

    with terminal.progress_bar("Reproducing") as advance:
        chosen = [name.lower() for name in names or []]
        results = list(
            experiments.reproduce(
                chosen, runs=runs, folder=output, images=images, data=data, progress=advance, overwrite=overwrite
            )
        )
    if as_json:
        terminal.print_json([asdict(result) for result in results])
    else:
        terminal.print_table([("experiment", "measure", "paper", "ours"), *(result.cells() for result in results)])
    terminal.note(f"The pictures are in {output}.")
