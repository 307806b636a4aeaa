"""``ommatid demo``."""

from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from ommatid.cli.terminal import Overwrite, Threads, count
from ommatid.cli.train import run_training

_NAMES = "A tutorial: plate, nuclei, book, time-lapse, parts or network."


def demo(
    name: Annotated[str | None, typer.Argument(help=_NAMES, metavar="[NAME]")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The folder, by default this one. Without NAME the picture, by default ommatid-demo.png.",
            metavar="OUT",
        ),
    ] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a tutorial's sample files. Without NAME, learn to draw the edges of noisy photographs."""
    if name is None:
        _learn_edges(output or Path("ommatid-demo.png"), threads)
        return
    from ommatid.demos import write_samples

    files = map(PurePosixPath, write_samples(name.lower(), output or Path(), overwrite=overwrite))
    entries = dict.fromkeys(path.parts[0] + "/" * (len(path.parts) > 1) for path in files)
    print(f"Wrote {', '.join(entries)}" + (f" in {output}." if output else "."))


def _learn_edges(output: Path, threads: int | None) -> None:
    from ommatid.demos.edges import demo_pairs
    from ommatid.images.channels import Intake
    from ommatid.io.figures import check_figure
    from ommatid.io.outputs.claims import Outputs
    from ommatid.operators.inputs import Examples
    from ommatid.operators.model import score_pairs
    from ommatid.operators.report import draw_report
    from ommatid.operators.scores import describe_scores
    from ommatid.training.base import Options
    from ommatid.training.learning import Learning

    Outputs([]).claim(check_figure(output))
    pairs, unseen = demo_pairs()
    print(f"Learning to turn noisy photographs into clean edge drawings, from {count(len(pairs), 'pair')}.")
    model = run_training(Learning(Examples(Intake(), pairs), Options(effort="quick", threads=threads)))
    score = describe_scores(score_pairs(model, [unseen], threads))
    draw_report(model, unseen, output, f"A photograph that it has not seen: {score}")
    print(f"On a photograph that it has not seen: {score}.\nWrote {output}.")
    print("For a tutorial's files, add its name: plate, nuclei, book, time-lapse, parts or network.")
