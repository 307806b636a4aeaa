"""``ommatid reproduce``."""

import sys
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Json, Overwrite, Threads

_NAMES = (
    "All by default: threshold, average, edges, templates, load, translation, rotation, scaling, changes, large, "
    "registration, subimage, cores, trainers, maze, pads, connectedness, voltage, faces."
)


def reproduce(
    names: Annotated[list[str] | None, typer.Argument(help=_NAMES, metavar="[NAME]...", show_default=False)] = None,
    runs: Annotated[int, typer.Option(min=1, help="Average over this many seeds. The dissertation used 50.")] = 1,
    as_json: Json = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the tables, values and figures.")
    ] = Path("ommatid-results"),
    images: Annotated[
        Path | None, typer.Option(help="A folder of your pictures, in place of the bundled ones.", metavar="IMAGES")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="The data folder of voltage, faces or pads.")] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Rerun the papers' experiments, and print their figures beside ours. The same command takes a stopped job up."""
    from ommatid import experiments

    chosen = [name.lower() for name in names or []]
    try:
        with terminal.progress_bar("Reproducing") as advance:

            def report(done: int, total: int) -> None:
                advance(done, total)
                # A log file shows no bar.
                if done and not sys.stderr.isatty():
                    terminal.note(f"{done:,} of {total:,} runs are done.")

            results = list(
                experiments.reproduce(
                    chosen,
                    runs=runs,
                    folder=output,
                    images=images,
                    data=data,
                    progress=report,
                    overwrite=overwrite,
                    threads=threads,
                )
            )
    except KeyboardInterrupt:
        terminal.note(f"Interrupted. The finished runs are in {output}, and the same command goes on from them.")
        raise typer.Exit(terminal.INTERRUPTED) from None

    if as_json:
        terminal.print_json([asdict(result) for result in results])
    else:
        for title, rows in experiments.tables(results).items():
            print(title)
            terminal.print_table(_with_groups_above(rows))
            print()
    terminal.note(f"The tables, values and figures are in {output}.")


def _with_groups_above(rows: list[list[str]]) -> list[list[str]]:
    """Put a heading such as "J_ACC: paper" on two lines, so that the table fits a terminal."""
    headings, *body = rows
    groups, _, columns = map(list, zip(*(heading.rpartition(": ") for heading in headings), strict=True))
    if not any(groups):
        return rows
    firsts = [group if group != before else "" for before, group in pairwise(["", *groups])]
    return [firsts, columns, *body]
