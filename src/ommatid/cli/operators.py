"""``ommatid demo``, ``train``, ``apply``, ``export`` and ``score``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Axes, Json, Model, ModelOutput, Seed, Threads, count, note

if TYPE_CHECKING:
    from ommatid.operators.model import Operator
    from ommatid.operators.training.session import Session

Inputs = Annotated[Path, typer.Argument(help="An image, or a folder of images.", metavar="INPUTS")]
Targets = Annotated[Path, typer.Argument(help="What they should become, under the same names.", metavar="TARGETS")]
Effort = Annotated[
    Literal["quick", "standard", "thorough"],
    typer.Option(help="About 10, 60 or 600 CPU-seconds.", case_sensitive=False),
]
Kind = Annotated[
    Literal["auto", "mask", "classes", "objects", "image"],
    typer.Option(help="What the targets are.", case_sensitive=False),
]


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture to write.")] = Path("ommatid-demo.png"),
    threads: Threads = None,
) -> None:
    """Learn to draw the edges of noisy photographs, and try that on another one."""
    from ommatid.io.figures import check_figure
    from ommatid.io.outputs import check_outputs
    from ommatid.operators.demo import demo_pairs
    from ommatid.operators.model import score_pair
    from ommatid.operators.report import draw_report
    from ommatid.operators.scores import describe_scores
    from ommatid.operators.training.session import Options, Session

    check_outputs([check_figure(output)], [])
    pairs, unseen = demo_pairs()
    print(f"Learning to turn noisy photographs into clean edge drawings, from {count(len(pairs), 'pair')}.")
    model = _run(Session(pairs, Options(effort="quick", threads=threads)))
    score = describe_scores(score_pair(model, unseen, threads))
    draw_report(model, unseen, output, f"A photograph that it has not seen: {score}")
    print(f"On a photograph that it has not seen: {score}.\nWrote {output}.")


def train(
    inputs: Inputs,
    targets: Targets,
    output: ModelOutput,
    effort: Effort = "standard",
    kind: Kind = "auto",
    scribbles: Annotated[
        bool, typer.Option("--scribbles", help="The targets are brush strokes; 0 is unlabelled.")
    ] = False,
    start: Annotated[Path | None, typer.Option("--from", help="A model to go on from.", metavar="MODEL")] = None,
    picture: Annotated[
        Path | None, typer.Option(help="Draw the first pair's result and the learning curve here.")
    ] = None,
    axes: Axes = None,
    seed: Seed = 0,
    threads: Threads = None,
    core: Annotated[
        Literal["elman", "gmlp", "elman-feedback"], typer.Option(help="Research: the cell's core.")
    ] = "elman",
    trainer: Annotated[
        str, typer.Option(help="Research: bptt, ekf, ekf-sequential, ekf-groups, ekf-inputs, ukf, pso or sppso.")
    ] = "bptt",
    nodes: Annotated[int | None, typer.Option(help="Research: nodes in a cell.")] = None,
    connectors: Annotated[int | None, typer.Option(help="Research: how many of them the neighbours see.")] = None,
    neighbours: Annotated[int, typer.Option(help="Research: 0, 4 or 8 neighbouring cells.")] = 8,
    window: Annotated[int, typer.Option(help="Research: 0, 4 or 8 neighbouring pixels.")] = 8,
    iterations: Annotated[int | None, typer.Option(help="Research: iterate on a plain grid, not the pyramid.")] = None,
) -> None:
    """Learn to turn INPUTS into TARGETS. Ctrl-C keeps the model so far."""
    from ommatid.io.figures import check_figure
    from ommatid.io.folders import find_images, pair_files
    from ommatid.io.outputs import check_outputs
    from ommatid.models import load
    from ommatid.operators.files import read_pairs
    from ommatid.operators.scores import describe_scores
    from ommatid.operators.training.recipes import Design
    from ommatid.operators.training.session import Options, Session

    listings = find_images(inputs, leave_out=targets), find_images(targets, leave_out=inputs)
    check_outputs([output, check_figure(picture)], [*listings[0].images, *listings[1].images, *filter(None, [start])])
    earlier = load(start, kind="operator") if start else None
    design = Design(
        core=core,
        trainer=trainer.lower(),
        nodes=nodes,
        connectors=connectors,
        neighbours=neighbours,
        window=window,
        iterations=iterations,
    )
    options = Options(
        effort=effort, kind="scribbles" if scribbles else kind, seed=seed, threads=threads, start=earlier, design=design
    )
    pairs, palette = read_pairs(pair_files(*listings), options.kind, axes)
    session = Session(pairs, options)
    terminal.note_skipped(*listings)
    overrule = " (--kind overrules this)" if options.kind == "auto" else ""
    print(f"Training on {count(len(pairs), 'pair')}. Each target is {session.target.describe()}{overrule}.")
    model = replace(_run(session), palette=palette)
    model.save(output)
    print(f"Wrote {output}.")
    if picture:
        from ommatid.operators.report import draw_report

        draw_report(model, pairs[0], picture, f"Training pair {Path(pairs[0].image_name).name}")
        print(f"Wrote {picture}.")
    scores = describe_scores(model.summary.held_out)
    print(
        f"On pixels that it did not train on: {scores}."
        if scores
        else "There were too few pixels to hold any out for a score."
    )
    if model.summary.stop == "interrupted":
        raise typer.Exit(terminal.INTERRUPTED)


def _run(session: "Session") -> "Operator":
    from ommatid.operators.training.train import finish

    with terminal.progress_bar("Training") as advance:
        model = finish(session, advance)
    if model.summary.stop == "interrupted":
        note(f"Interrupted after {count(model.summary.steps, 'step')}; keeping the model so far.")
    elif model.summary.stop == "diverged":
        note("Training diverged; keeping the best weights. Another --seed may do better.")
    return model


def apply(
    model: Model,
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder, or for one image a file.", metavar="OUT")],
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Write each class's probability.")] = False,
    file_format: Annotated[
        Literal["png", "tif", "zarr"] | None,
        typer.Option("--format", help="By default the input's for TIFF and Zarr, TIFF for floats, else PNG."),
    ] = None,
    axes: Axes = None,
    threads: Threads = None,
    resume: Annotated[bool, typer.Option("--resume", help="Skip what an earlier run has finished.")] = False,
    scheduler: Annotated[str | None, typer.Option(help="Run on this Dask cluster.", metavar="ADDRESS")] = None,
) -> None:
    """Apply MODEL to INPUTS. Tiled or large TIFF and OME-Zarr are streamed."""
    from ommatid.io.folders import find_images
    from ommatid.io.outputs import clear_partials
    from ommatid.models import load
    from ommatid.operators.batch import apply_files, is_done, plan_results
    from ommatid.operators.file_job import FileJob

    job = FileJob(load(model, kind="operator"), probabilities, axes, threads, resume)
    listing = find_images(inputs, leave_out=output)
    results = plan_results(job, listing, output, file_format and f".{file_format}", model)
    terminal.note_skipped(listing)
    waiting = {path: result for path, result in results.items() if not (resume and is_done(result, path, model))}
    if len(waiting) < len(results):
        print(f"Skipped {count(len(results) - len(waiting), 'finished image')}.")
    clear_partials(waiting.values())
    with terminal.progress_bar("Applying") as advance:
        done = terminal.successes(apply_files(job, waiting, scheduler, advance))
    if done:
        print(f"Wrote {count(len(done), 'image')} to {output}." if listing.is_folder else f"Wrote {results[inputs]}.")
    terminal.exit_if_any_failed(done, list(waiting))


def export(
    model: Model,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.", metavar="FILE.onnx")],
) -> None:
    """Write MODEL as ONNX, to run it on a GPU or in another program."""
    from ommatid.io.outputs import check_outputs
    from ommatid.models import load
    from ommatid.operators.export import ABOUT

    check_outputs([output], [model])
    load(model, kind="operator").export(output)
    print(f"Wrote {output}. {ABOUT}")


def score(
    model: Model, inputs: Inputs, targets: Targets, as_json: Json = False, axes: Axes = None, threads: Threads = None
) -> None:
    """Compare MODEL's results on INPUTS with TARGETS."""
    from ommatid.io.folders import find_images, pair_files
    from ommatid.models import load
    from ommatid.operators.files import score_file
    from ommatid.operators.scores import describe_scores, mean_scores

    operator = load(model, kind="operator")
    listings = find_images(inputs, leave_out=targets), find_images(targets, leave_out=inputs)
    files = pair_files(*listings)
    terminal.note_skipped(*listings)
    done = terminal.each_file("Scoring", files, lambda paths: score_file(operator, paths, axes, threads))
    if done:
        scores = {listings[0].stem(path).as_posix(): own for (path, _), own in done.items()}
        mean = mean_scores(list(scores.values()))
        if as_json:
            terminal.print_json(mean | {"images": scores})
        else:
            terminal.print_table((name, describe_scores(own)) for name, own in [*scores.items(), ("Mean", mean)])
    terminal.exit_if_any_failed(done, files)
