"""``ommatid detect train``, ``apply`` and ``score``."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.help import RESEARCH
from ommatid.cli.terminal import Counts, Json, Model, ModelOutput, Outlines, Overwrite, Pictures, Seed, Threads, count
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.detection import Detector
    from ommatid.io import Boxes

Images = Annotated[Path, typer.Argument(help="An image, or a folder of images.", metavar="IMAGES")]
Marks = Annotated[
    Path, typer.Argument(help="A table, ImageJ regions, a labelling tool's file, or a folder of them.", metavar="BOXES")
]


def train(
    images: Images,
    boxes: Marks,
    output: ModelOutput,
    all_marked: Annotated[bool, typer.Option("--all-marked", help="No object in IMAGES is left unmarked.")] = False,
    rotate: Annotated[bool, typer.Option("--rotate", help="Objects lie at any angle. This is slower.")] = False,
    seed: Seed = 0,
    method: Annotated[
        Literal["trained", "paper"],
        typer.Option(help="The paper's own network.", rich_help_panel=RESEARCH, case_sensitive=False),
    ] = "trained",
    clustering: Annotated[
        Literal["forel", "peaks", "c-means"],
        typer.Option(help="The clustering of --method paper.", rich_help_panel=RESEARCH),
    ] = "forel",
) -> None:
    """Learn the objects that BOXES marks in IMAGES. A box labelled 'background' marks a false alarm."""
    from ommatid.detection import PaperSettings, train_detector
    from ommatid.detection.files import read_examples
    from ommatid.io.folders import find_images
    from ommatid.io.marks.box_files import box_files
    from ommatid.io.outputs.claims import Outputs

    if clustering != "forel" and method != "paper":
        raise InputError("--clustering belongs to the paper's network; add --method paper, or leave it out")
    listing = find_images(images)
    Outputs([*listing.paths, boxes, *box_files(boxes, listing)]).claim(output)
    pictures, marks, names = read_examples(listing, boxes, all_marked)
    terminal.note_skipped(listing)
    settings = PaperSettings(clustering=clustering) if method == "paper" else method
    model = train_detector(
        pictures, marks, all_marked=all_marked, rotate=rotate, method=settings, seed=seed, names=names
    )
    model.save(output)
    counts = Counter(label for own in marks for label in own.labels)
    marked = ", ".join(f"{number:,} {label}" for label, number in sorted(counts.items()))
    print(f"Learned from {count(len(pictures), 'image')}, with these marks: {marked}.")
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
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the objects in IMAGES, and print their counts."""
    from ommatid.detection.files import count_rows, read_plane, write_coco, write_finds
    from ommatid.detection.report import draw_boxes
    from ommatid.io import write_image
    from ommatid.io.folders import find_images
    from ommatid.io.marks.imagej import write_rois
    from ommatid.io.naming import ResultForm, claim_results
    from ommatid.io.outputs.atomic import setting_aside
    from ommatid.io.outputs.claims import Outputs, check_table_name
    from ommatid.io.tables.csv_files import write_table
    from ommatid.models import load

    detector = load(model, kind="detector")
    listing = find_images(images, pictures)
    outputs = Outputs([model, *listing.paths], overwrite=overwrite)
    outputs.claim(check_table_name(output), counts and check_table_name(counts), coco)
    drawn = claim_results(outputs, listing, pictures, ".png", ResultForm()) if pictures else {}
    regions = (
        claim_results(outputs, listing, outlines, ".zip", ResultForm(other_suffixes=(".zip",))) if outlines else {}
    )
    shapes = {}
    terminal.note_skipped(listing)

    def find(path: Path) -> "Boxes":
        with setting_aside(drawn.get(path), regions.get(path)):
            image = read_plane(path)
            found = detector.apply(image, threads=threads, name=str(path))
            shapes[listing.name(path)] = image.shape
            if outlines:
                write_rois(regions[path], found.boxes, found.labels)
            if pictures:
                write_image(drawn[path], draw_boxes(image, found, detector.labels))
        return found

    if done := terminal.each_file("Searching", listing.images, find):
        named = {listing.name(path): found for path, found in done.items()}
        write_finds(output, named)
        rows = count_rows(named, detector.labels)
        if counts:
            write_table(counts, rows)
        if coco:
            write_coco(coco, named, shapes, detector.labels)
        if len(named) > 1:
            totals = Counter(label for found in named.values() for label in found.labels)
            rows.append(["Total", *(str(totals[label]) for label in detector.labels)])
        terminal.print_table(rows)
        print(f"Wrote {', '.join(str(path) for path in (output, counts, coco, outlines, pictures) if path)}.")
    terminal.exit_if_any_failed(done, listing.images)


def score(model: Model, images: Images, boxes: Marks, as_json: Json = False, threads: Threads = None) -> None:
    """Compare what MODEL finds in IMAGES with BOXES, which must mark every object."""
    from ommatid.detection.detector import score_finds
    from ommatid.detection.files import read_marked
    from ommatid.io.folders import find_images
    from ommatid.io.marks.box_files import marks_by_image
    from ommatid.models import load

    detector, listing = load(model, kind="detector"), find_images(images)
    marks = marks_by_image(boxes, listing)
    terminal.note_skipped(listing)

    def find(path: Path) -> tuple["Boxes", "Boxes", tuple[int, ...]]:
        image, true = read_marked(path, marks[path])
        return detector.apply(image, threads=threads, weak=True, name=str(path)), true, image.shape

    if done := terminal.each_file("Scoring", listing.images, find):
        found, true, shapes = zip(*done.values(), strict=True)
        scores = score_finds(found, true, shapes, detector.labels)
        if as_json:
            terminal.print_json(scores)
        else:
            measures = ("ap", "f1", "precision", "recall")
            each = [*scores["classes"].items(), ("Mean", scores)]
            rows = [(label, *(f"{own[measure]:.3f}" for measure in measures)) for label, own in each]
            terminal.print_table([("class", "AP", "F1", "precision", "recall"), *rows])
    terminal.exit_if_any_failed(done, listing.images)
