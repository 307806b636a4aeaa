"""``ommatid train``."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.help import RESEARCH
from ommatid.cli.terminal import (
    Axes,
    Background,
    Brightness,
    Channel,
    Dpi,
    Effort,
    Inputs,
    ModelOutput,
    Names,
    PixelSize,
    Seed,
    Spacing,
    Targets,
    Threads,
    count,
    note,
)

if TYPE_CHECKING:
    from ommatid.operators.model import Operator
    from ommatid.operators.pairs import Pair
    from ommatid.training.base import Options, Training
    from ommatid.training.learning import Learning

Kind = Annotated[
    Literal["auto", "mask", "classes", "objects", "image"],
    typer.Option(help="The kind of the targets. By default their values tell.", case_sensitive=False),
]


def train(
    inputs: Inputs,
    targets: Targets,
    output: ModelOutput,
    effort: Effort = "standard",
    kind: Kind = "auto",
    scribbles: Annotated[
        bool, typer.Option("--scribbles", help="The targets are brush strokes, in which 0 means unlabelled.")
    ] = False,
    partial: Annotated[bool, typer.Option("--partial", help="The targets number only some of the objects.")] = False,
    start: Annotated[
        Path | None, typer.Option("--from", help="A model to go on from, or nuclei.", metavar="MODEL")
    ] = None,
    picture: Annotated[Path | None, terminal.picture_option("the first pair's result and the learning curve")] = None,
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    pixel_size: PixelSize = None,
    dpi: Dpi = None,
    names: Names = None,
    brightness: Brightness = "auto",
    background: Background = None,
    reduction: Annotated[
        float | None, typer.Option(help="Work on images reduced so many times. By default large structures decide.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    core: Annotated[
        Literal["elman", "gmlp", "elman-feedback"],
        typer.Option(help="The core of the network's units.", rich_help_panel=RESEARCH),
    ] = "elman",
    trainer: Annotated[
        str,
        typer.Option(
            help="bptt, ekf, ekf-sequential, ekf-groups, ekf-inputs, ukf, pso or sppso.", rich_help_panel=RESEARCH
        ),
    ] = "bptt",
    nodes: Annotated[int | None, typer.Option(help="Nodes in a unit.", rich_help_panel=RESEARCH)] = None,
    connectors: Annotated[
        int | None, typer.Option(help="How many of them the neighbours see.", rich_help_panel=RESEARCH)
    ] = None,
    neighbours: Annotated[int, typer.Option(help="0, 4 or 8 neighbouring units.", rich_help_panel=RESEARCH)] = 8,
    window: Annotated[int, typer.Option(help="0, 4 or 8 neighbouring pixels.", rich_help_panel=RESEARCH)] = 8,
    iterations: Annotated[
        int | None, typer.Option(help="Iterate on a plain grid, not the pyramid.", rich_help_panel=RESEARCH)
    ] = None,
) -> None:
    """Learn to turn INPUTS into TARGETS. Ctrl-C keeps the model so far."""
    from ommatid.images.channels import Intake
    from ommatid.io.figures import check_figure
    from ommatid.io.listing import note_skipped
    from ommatid.io.model_file import model_path
    from ommatid.io.outputs.claims import Outputs
    from ommatid.io.pairing import find_partners, pair_files
    from ommatid.models import load
    from ommatid.operators.files import is_outlines, read_examples
    from ommatid.operators.model import intake_of
    from ommatid.training.base import Options
    from ommatid.training.choice import check_combination
    from ommatid.training.learning import Learning
    from ommatid.training.recipes import Design

    terminal.compile_ahead(threads, "training")
    listings = find_partners(inputs, targets, names=names)
    Outputs([start and model_path(start), *listings[0].paths, *listings[1].paths]).claim(output, check_figure(picture))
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
    truth_kind: str = kind
    if not scribbles and any(map(is_outlines, listings[1].images)):
        truth_kind = {"auto": "auto" if earlier else "objects", "mask": "foreground"}.get(truth_kind, truth_kind)
    options = Options(effort=effort, kind=truth_kind, seed=seed, threads=threads, start=earlier, design=design)
    options = replace(options, brightness=brightness, background=terminal.class_value(background), reduction=reduction)
    options = options.labelled_by(scribbles=scribbles, partial=partial)
    check_combination(options)
    intake = intake_of(earlier, channel) if earlier else Intake(channel)
    is_sparse = options.labelling != "full"
    files = pair_files(*listings, sparse=is_sparse)
    examples = read_examples(files, options.truth_kind, intake, terminal.axis_options(axes, spacing, pixel_size, dpi))
    learning = Learning(examples, options)
    training = learning.training
    training.check_learnable()
    note_skipped(*listings)
    if listings[1].is_folder and is_sparse and len(files) < len(listings[0].images):
        left_out = count(len(listings[0].images) - len(files), "image")
        note(f"Left out {left_out} without {'outlines' if partial else 'strokes'}.")
    print(f"Training on {_describe_pairs(training.pairs)}. {_describe_truths(training, options)}")

    model = run_training(learning)
    _save(model, output, picture, training.pairs[0])
    _report_choices(model)
    print(_describe_held_out(model, goes_on=earlier is not None))
    if model.views and model.target.class_count:
        print(f"It looks at a volume {model.views.describe()}.")
    if model.summary.stop == "interrupted":
        raise typer.Exit(terminal.INTERRUPTED)


def _report_choices(model: "Operator") -> None:
    """Say what training has chosen that decides the numbers, and which option overrules each choice."""
    facts = model.describe()
    if model.target.class_count:
        print(f"Brightness is {facts['Brightness']} (--brightness overrules this).")
    if "Background" in facts:
        print(f"The background is {facts['Background']} (--background overrules this).")
    if model.magnification.zoom != 1:
        times = 1 / model.magnification.zoom
        print(f"It reduces images {times:g} times, to see large structures (--reduction overrules this).")


def _describe_pairs(pairs: Sequence["Pair"]) -> str:
    volumes = {pair.volume.name for pair in pairs if pair.volume}
    return f"{count(len(pairs), 'plane')} of {count(len(volumes), 'volume')}" if volumes else count(len(pairs), "pair")


def _describe_truths(training: "Training", options: "Options") -> str:
    if options.corrects:
        return f"The strokes correct {training.target.describe()}."
    overrule = " (--kind overrules this)" if options.kind == "auto" and options.labelling != "strokes" else ""
    return f"Each target is {training.target.describe()}{overrule}."


def _save(model: "Operator", output: Path, picture: Path | None, shown: "Pair") -> None:
    """Save the model and any picture. An interrupted training replaces nothing."""

    def place(path: Path) -> Path:
        return terminal.spared(path) if model.summary.stop == "interrupted" else path

    output = place(output)
    model.save(output)
    print(f"Wrote {output}.")
    if picture:
        from ommatid.operators.report import draw_report

        picture = place(picture)
        draw_report(model, shown, picture, f"Training pair {Path(shown.image_name).name}")
        print(f"Wrote {picture}.")


def _describe_held_out(model: "Operator", *, goes_on: bool) -> str:
    from ommatid.operators.scores import describe_scores

    if model.summary.held_out:
        things = "objects" if "objects" in model.summary.held_out else "pixels"
        return f"On {things} that it did not train on: {describe_scores(model.summary.held_out)}."
    if model.target.sparse:
        return "All strokes were learned from, so there is no score. Look at the result with ommatid apply --pictures."
    if goes_on:
        return "No pixels were held out, since the earlier model may have seen them. Use ommatid score on other images."
    return "There were too few pixels to hold any out for a score."


def run_training(learning: "Learning") -> "Operator":
    """Train under a progress bar, and say so if it ends early."""
    with terminal.progress_bar("Training") as advance:
        model = learning.finish(advance)
    if model.summary.stop == "interrupted":
        note(f"Interrupted after {count(model.summary.steps, 'step')}; keeping the model so far.")
    elif model.summary.stop == "diverged":
        note("Training diverged; keeping the best weights. Another --seed may do better.")
    return model
