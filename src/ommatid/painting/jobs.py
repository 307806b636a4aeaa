"""What "Apply to all" can write, and the command that does the same."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from ommatid.batch.detector_job import FindTables
from ommatid.batch.operator_job import OperatorJob
from ommatid.batch.plan import Task
from ommatid.batch.run import BatchSummary, Done, Job, run_batch
from ommatid.counting import count
from ommatid.detection import Detector
from ommatid.errors import InputError
from ommatid.io.listing import with_distinct_stems
from ommatid.io.outputs.atomic import replacing
from ommatid.io.outputs.claims import Outputs
from ommatid.io.outputs.summaries import set_aside_others
from ommatid.operators.model import open_operator
from ommatid.painting.finder import MarkedDetectorJob
from ommatid.painting.project import Project
from ommatid.projects import settings
from ommatid.threads import Progress

# The files and folders that each job writes into the project.
OUTPUTS: dict[settings.Job, tuple[str, ...]] = {
    "counts": ("counted",),
    "labels": ("results",),
    "pages": ("pages",),
    "pdf": ("pdf", "pages.pdf"),
    "boxes": ("found.csv", "counts.csv"),
}
# Those of them that the page can open.
READABLE: dict[settings.Job, tuple[str, ...]] = {
    "counts": ("counted/report.html", "counted/summary.csv", "counted/objects.csv"),
    "pdf": ("pages.pdf",),
    "boxes": OUTPUTS["boxes"],
}
_FORMATS = {"pages": ("g4", ".tif"), "pdf": ("pdf", ".pdf")}


class Written(NamedTuple):
    """How many ``images`` have their results, why the others have none, and the ``totals`` as `Outcome` has them."""

    images: int
    failures: list[str]
    totals: dict[str, int]


def command(project: Project, job: settings.Job) -> str:
    """Return the line that does a job in this system's shell."""
    folder, images, chosen = project.folder.resolve(), project.images, project.settings
    output = folder / OUTPUTS[job][0]
    reading: list[object] = []
    for option, value in (("--axes", chosen.axes), ("--names", chosen.names)):
        reading += [option, value] if value else []
    reading += ["--pixel-size", ",".join(f"{side:.12g}um" for side in chosen.pixel_size)] if chosen.pixel_size else []
    if job == "counts":
        words = ["count", images, "-o", output, "--model", folder, "--resume"]
    elif job == "boxes":
        words = ["detect", "apply", project.files.detector.resolve(), images, "-o", output]
        words += ["--counts", folder / OUTPUTS[job][1], *reading[: len(reading) - 2 * bool(chosen.pixel_size)]]
    else:
        words = ["apply", folder / chosen.model, images, "-o", output, "--resume", *reading]
        words += ["--format", _FORMATS[job][0]] if job in _FORMATS else []
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote(["ommatid", *map(str, words)])


def count_objects(project: Project, progress: Progress) -> Written:
    """Write the objects' tables, their labels and the report."""
    answer = count(project.images, project.folder / "counted", model=project.folder, resume=True, progress=progress)
    columns = [name for name in answer.summary if name == "count" or name.startswith("count_")]
    totals = {name.removeprefix("count").removeprefix("_"): int(answer.summary[name].sum()) for name in columns}
    return Written(answer.computed + answer.skipped, answer.failures, totals)


def write_images(project: Project, job_name: settings.Job, progress: Progress) -> Written:
    """Write each image's classes: as labels, or as black and white pages."""
    model = open_operator(project.files.settled_model(project.settings))
    job = OperatorJob(model, axes=project.settings.axis_options, bilevel=job_name in _FORMATS, resume=True)
    listing = with_distinct_stems(project.listing)
    outputs, folder = Outputs(listing.paths), project.folder / OUTPUTS[job_name][0]
    tasks = job.plan(outputs, listing, folder, _FORMATS[job_name][1] if job_name in _FORMATS else None)
    results = [task.results["result"].path for task in tasks]
    set_aside_others([folder], results)
    book = outputs.claim_result(project.folder / "pages.pdf") if job_name == "pdf" else None
    written = _run(job, tasks, None, progress)
    if book and written.images:
        with replacing(book) as partial:
            _join_pdfs(list(filter(Path.exists, results)), partial)
    return written


def _join_pdfs(paths: list[Path], destination: Path) -> None:
    import pypdfium2

    with pypdfium2.PdfDocument.new() as book:
        for path in paths:
            with pypdfium2.PdfDocument(path) as pages:
                book.import_pages(pages)
        book.save(destination)


def write_finds(project: Project, detector: Detector | None, progress: Progress) -> Written:
    """Write the table of boxes, and their counts."""
    if detector is None:
        raise InputError("there is no detector yet; draw a box around an object")
    outputs = Outputs(project.listing.paths)
    table, counts = (outputs.claim_result(project.folder / name) for name in OUTPUTS["boxes"])
    job = MarkedDetectorJob(detector, project.settings.axis_options, marks=project.boxes)
    tables = FindTables(detector, table, counts)
    written = _run(job, job.plan(outputs, project.listing), tables, progress)
    by_class = tables.counts.sums()
    return written._replace(totals={"": sum(by_class.values())} | (by_class if len(by_class) > 1 else {}))


def _run(job: Job, tasks: list[Task], summary: BatchSummary | None, progress: Progress) -> Written:
    outcomes: list[Done | InputError] = []
    run_batch(job, tasks, outcomes.append, summary=summary, progress=progress)
    failures = [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]
    return Written(len(outcomes) - len(failures), failures, {})
