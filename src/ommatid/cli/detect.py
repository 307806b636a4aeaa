"""``ommatid detect train``, ``apply`` and ``score``."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.help import RESEARCH
from ommatid.cli.terminal import (
    Axes,
    Channel,
    Counts,
    Json,
    Model,
    ModelOutput,
    Names,
    Outlines,
    Overwrite,
    Pictures,
    Seed,
    Spacing,
    Threads,
    count,
)
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.detection import Detector
    from ommatid.io import Boxes, Source

Images = Annotated[list[Path], typer.Argument(help="Images, folders of images, or globs.", metavar="IMAGES...")]
Marks = Annotated[
    Path, typer.Argument(help="A table, ImageJ regions, a labelling tool's file, or a folder of them.", metavar="BOXES")
]


def train(
    images: Images,
    boxes: Marks,
    output: ModelOutput,
    all_marked: Annotated[
        bool,
        typer.Option(
            "--all-marked", help="Say that BOXES marks every object, so that all else is learned as background."
        ),
    ] = False,
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Seek the objects at any angle. This is far slower.")
    ] = False,
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    names: Names = None,
    seed: Seed = 0,
    threads: Threads = None,
    method: Annotated[
        Literal["trained", "paper"],
        typer.Option(
            help='With "paper", use the fuzzy neocognitron of Doudkin and Vatkin.',
            rich_help_panel=RESEARCH,
            case_sensitive=False,
        ),
    ] = "trained",
    clustering: Annotated[
        Literal["forel", "peaks", "c-means"],
        typer.Option(help="How --method paper clusters its examples.", rich_help_panel=RESEARCH),
    ] = "forel",
) -> None:
    """Learn the objects that BOXES marks in IMAGES. A box labelled 'background' marks a false alarm."""
    from ommatid.detection import PaperSettings, train_detector
    from ommatid.detection.files import read_examples
    from ommatid.io.listing import find_images, note_skipped
    from ommatid.io.marks.box_files import box_files
    from ommatid.io.outputs.claims import Outputs

    if clustering != "forel" and method != "paper":
        raise InputError("--clustering belongs to the paper's network; add --method paper, or leave it out")
    listing = find_images(images, names=names)
    Outputs([*listing.paths, boxes, *box_files(boxes, listing)]).claim(output)
    planes, marks = read_examples(listing, boxes, all_marked, terminal.axis_options(axes, spacing))
    note_skipped(listing)
    settings = PaperSettings(clustering=clustering) if method == "paper" else method
    with terminal.progress_bar("Training") as advance:
        model = train_detector(
            planes,
            marks,
            all_marked=all_marked,
            rotate=rotate,
            method=settings,
            channel=channel,
            seed=seed,
            threads=threads,
            progress=advance,
        )
    model.save(output)
    counts = Counter(label for plane_marks in marks for label in plane_marks.labels)
    marked = ", ".join(f"{number:,} {label}" for label, number in sorted(counts.items()))
    print(f"Learned from {count(len(planes), 'image')}, with these marks: {marked}.")
    _report(model, all_marked)
    print(f"Wrote {output}.")


def _report(model: "Detector", all_marked: bool) -> None:
    """Say how each class did on marks that were held out."""
    for label in model.labels:
        if label not in model.held_out:
            print(f"{label}: one mark cannot be tested. Mark a few more to learn how good the model is.")
            continue
        marks, found, others = model.held_out[label]
        rest = (
            count(others, "false alarm")
            if all_marked
            else f"{count(others, 'other thing')}, which may be unmarked ones"
        )
        print(f"{label}: finds {found:,} of {count(marks, 'held-out mark')}, and {rest}.")
        if 3 * found < 2 * marks or (all_marked and 2 * others > marks):
            terminal.note(f"That is weak. Mark more of {label}, and mark false alarms as 'background'.")


def apply(
    model: Model,
    images: Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write.", metavar="FOUND.csv")],
    pictures: Pictures = None,
    counts: Counts = None,
    coco: Annotated[Path | None, typer.Option(help="Write the boxes as COCO too.", metavar="FOUND.json")] = None,
    outlines: Outlines = None,
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    names: Names = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the objects in IMAGES, and print their counts."""
    from ommatid.batch.detector_job import DetectorJob, FindTables
    from ommatid.batch.run import run_batch
    from ommatid.io.listing import find_images, note_skipped
    from ommatid.io.outputs.claims import Outputs, check_table_name
    from ommatid.models import load

    job = DetectorJob(load(model, kind="detector"), terminal.axis_options(axes, spacing), channel)
    listing = find_images(images, pictures, names=names)
    outputs = Outputs([model, *listing.paths], overwrite=overwrite)
    outputs.claim(check_table_name(output), counts and check_table_name(counts), coco)
    tasks = job.plan(outputs, listing, pictures, outlines)
    note_skipped(listing)

    tables = FindTables(job.detector, output, counts, coco)
    with terminal.progress_bar("Searching") as advance:
        outcome = run_batch(job, tasks, terminal.complain_if_failed, summary=tables, threads=threads, progress=advance)
    terminal.report_counts(tables.counts, output, counts, coco, outlines, pictures)
    terminal.exit_if_any_failed(outcome.failed, len(tasks))


def score(
    model: Model,
    images: Images,
    boxes: Marks,
    as_json: Json = False,
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    names: Names = None,
    threads: Threads = None,
) -> None:
    """Compare what MODEL finds in IMAGES with BOXES, which must mark every object."""
    from ommatid.detection.detector import score_finds
    from ommatid.detection.files import marked_planes
    from ommatid.io.listing import find_images, note_skipped
    from ommatid.io.marks.box_files import marks_by_image
    from ommatid.io.open import open_stack
    from ommatid.models import load

    detector, listing = load(model, kind="detector"), find_images(images, names=names)
    marks = marks_by_image(boxes, listing)
    note_skipped(listing)
    options = terminal.axis_options(axes, spacing)

    def find(image: "Source") -> list[tuple["Boxes", "Boxes", tuple[int, ...]]]:
        planes = marked_planes(open_stack(image, options), marks[image])
        return [
            (detector.apply(plane, channel=channel, threads=threads, weak=True), true, plane.size)
            for plane, true in planes
        ]

    if done := terminal.each_file("Scoring", listing.images, find):
        found, true, shapes = zip(*(plane for planes in done.values() for plane in planes), strict=True)
        scores = score_finds(found, true, shapes, detector.labels)
        if as_json:
            terminal.print_json(scores)
        else:
            measures = ("ap", "f1", "precision", "recall")
            each = [*scores["classes"].items(), ("Mean", scores)]
            rows = [(label, *(f"{of_class[measure]:.3f}" for measure in measures)) for label, of_class in each]
            terminal.print_table([("class", "AP", "F1", "precision", "recall"), *rows])
    terminal.exit_if_any_failed(len(listing.images) - len(done), len(listing.images))
