"""A whole run of ``count`` or ``measure``: pairing the inputs, claiming the outputs, checking, and then the work."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ommatid.assays.assay import Assay
from ommatid.assays.plate import describe_plate
from ommatid.batch import assay_folder as names
from ommatid.batch.assay_folder import AssayFolder, Description
from ommatid.batch.assay_job import check_suits_images, describe_spot_rules, prepared_job
from ommatid.batch.object_sources import ObjectSource
from ommatid.batch.object_tables import ObjectTables
from ommatid.batch.plan import LABELS_FORM, Destination, Task, outline_destinations, plan_tasks
from ommatid.batch.run import BatchOutcome, BatchSummary, Done, Job, run_batch
from ommatid.errors import InputError
from ommatid.io.listing import Listing, find_files
from ommatid.io.naming import ResultForm
from ommatid.io.outputs.claims import Outputs, check_table_name
from ommatid.io.outputs.summaries import set_aside_others
from ommatid.io.pairing import pair_files
from ommatid.io.paths import is_zarr
from ommatid.io.sources import Source, as_source
from ommatid.threads import Progress, working
from ommatid.tracking.challenge import TRACKS_NAME

_LABELS, _OVERLAYS, _CHALLENGE = "labels", "overlays", "ctc"
_log = logging.getLogger(__name__)


class AssayInputs(NamedTuple):
    """The images of a run, or its label images.

    Attributes
    ----------
    listing : Listing
        The files that give the objects.
    pairs : sequence of (Source, Source)
        If those are label images with images, each image and its labels.
    unlabelled : sequence of Source
        The images that have no labels.
    others : sequence of Path
        Any further files that are read, such as the model.
    corrections : mapping
        For some images, the file of a user's corrections.
    """

    listing: Listing
    pairs: Sequence[tuple[Source, Source]] = ()
    unlabelled: Sequence[Source] = ()
    others: Sequence[Path] = ()
    corrections: Mapping[Source, Source] = {}


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of `ommatid.count` that concern the whole run, and mean here what they do there."""

    region: Path | None = None
    within: Path | None = None
    by: Sequence[str] = ()
    layout: Path | None = None
    outlines: Path | None = None
    file_format: str | None = None
    ctc: bool = False
    threads: int | None = None
    scheduler: str | None = None
    resume: bool = False
    overwrite: bool = False


class Answer(NamedTuple):
    """What `ommatid.count` has found.

    Parameters
    ----------
    summary : pandas.DataFrame
        The table of summary.csv.
    columns : list of str
        Its columns that the report shows as the answer.
    failures : list of str
        For each image that has failed, the cause.
    concerns : dict
        Under each cause for a look, such as "Out of focus", the names of the images that have it.
    notes : list of str
        Sentences on what else needs a look, such as wells without an image.
    left_out : dict
        How many objects each rule has left out.
    pixel_sizes : dict
        How many images were measured with each size of a pixel. An unknown one is empty text.
    computed, skipped : int
        How many images this run has worked on, and how many an earlier one had finished.
    tracks : list of dict
        If objects were tracked, each movie's ``image`` and its counts of ``tracks``, ``divisions`` and ``mended``.
    """

    summary: Any
    columns: list[str]
    failures: list[str]
    concerns: dict[str, list[str]]
    notes: list[str]
    left_out: dict[str, int]
    pixel_sizes: dict[str, int]
    computed: int
    skipped: int
    tracks: list[dict[str, Any]]


def run_into_folder(
    source: ObjectSource,
    inputs: AssayInputs,
    output: Path,
    assay: Assay,
    options: RunOptions,
    given: Mapping[str, object],
    progress: Progress | None = None,
) -> Answer:
    """Take all inputs through an assay, and write the whole folder. ``given`` has the user's other settings."""
    if output.is_file() or (output.suffix.lower() in (".csv", ".html") and not output.is_dir()):
        raise InputError(f"{output} names a file, but several are written; give a folder, such as out/")
    if output.exists() and output.samefile(inputs.listing.root):
        raise InputError(f"{output} is also the input, where the labels would pass for images; choose another output")
    destinations = {
        "labels": Destination(output / _LABELS, options.file_format and f".{options.file_format}", LABELS_FORM),
        "overlay": Destination(output / _OVERLAYS, ".jpg"),
    }
    if options.ctc and not assay.track:
        raise InputError("--ctc is for --track; give that too, or leave it out")
    if options.ctc:
        destinations["challenge"] = Destination(
            output / _CHALLENGE, f"/{TRACKS_NAME}", ResultForm(other_suffixes=(".txt",))
        )
    outputs, tasks = _plan(inputs, destinations, options)
    plate = describe_plate([*(task.subject for task in tasks), *inputs.unlabelled], options.layout)
    by = plate.find_fields(options.by)
    extras = {names.SPOTS: assay.spots, names.PARENTS: options.within, names.TRACKS: assay.track}
    wanted = [names.OBJECTS, names.SUMMARY, *filter(extras.get, extras)]
    files = {name: outputs.claim_result(output / name) for name in (*wanted, names.SETTINGS, names.REPORT)}
    check_suits_images(source, assay, tasks)

    with working(options.threads) as workers:
        job = prepared_job(source, assay, tasks, workers, resume=options.resume)
    rules = [
        {"channel": rule.channel, "size": str(rule.width), "threshold": f"{rule.threshold:g}"} for rule in job.rules
    ]
    of_run = {name: getattr(options, name) for name in ("region", "within", "by", "layout")}
    description = Description(
        inputs.listing.root.resolve().name,
        {**given, **vars(assay), **of_run},
        {**job.source.settings, "spots": rules},
        describe_spot_rules(job.rules),
    )
    overlays = {task.subject: task.results["overlay"].path for task in tasks}
    folder = AssayFolder(files, overlays, plate, by, assay, description)

    current = [*folder.paths, *(result.path for task in tasks for result in task.results.values())]
    current += [mask for path in current if path.name == TRACKS_NAME for mask in path.parent.glob("mask*.tif")]
    earlier = [output / name for name in (*extras, _LABELS, _OVERLAYS, _CHALLENGE)]
    set_aside_others(earlier, [*current, *(file for task in tasks for each in task.sources for file in each.files)])
    outcome, failures = _run(job, tasks, inputs, folder, options, progress)
    return Answer(
        folder.summary,
        folder.answers,
        failures,
        folder.concerns,
        folder.notes,
        dict(folder.left_out),
        dict(folder.sizes),
        outcome.written,
        outcome.skipped,
        folder.track_counts,
    )


def run_into_table(
    source: ObjectSource,
    inputs: AssayInputs,
    paths: tuple[Path, Path | None],
    assay: Assay,
    options: RunOptions,
    progress: Progress | None = None,
) -> tuple[ObjectTables, BatchOutcome]:
    """Take all inputs through an assay, and write only the table of objects and any counts, to these ``paths``."""
    for_a_folder = {
        "--by": options.by,
        "--layout": options.layout,
        "--format": options.file_format,
        "--resume": options.resume,
        "--track": assay.track,
        "--ctc": options.ctc,
    }
    for option in filter(for_a_folder.get, for_a_folder):
        raise InputError(
            f"{option} is for a folder of results, but {paths[0]} is one table; give a folder, such as out/"
        )
    outputs, tasks = _plan(inputs, {}, options)
    outputs.claim(*(path and check_table_name(path) for path in paths))
    if assay != Assay() or options.region or options.within:
        check_suits_images(source, assay, tasks)
    with working(options.threads) as workers:
        job = prepared_job(source, assay, tasks, workers, resume=False)
    tables = ObjectTables(*paths, list(assay.classes))
    return tables, _run(job, tasks, inputs, tables, options, progress)[0]


def _plan(
    inputs: AssayInputs, destinations: Mapping[str, Destination], options: RunOptions
) -> tuple[Outputs, list[Task]]:
    """Find each image's region and parents, and claim its results."""
    listing = inputs.listing
    subjects = replace(listing, images=[image for image, _ in inputs.pairs] or listing.images)
    regions = _partners(subjects, options.region, "region", outlines=True)
    parents = _partners(subjects, options.within, "labels of parents", outlines=False)
    partner_files = [file for partner in (*regions, *parents) if partner for file in partner.files]
    outputs = Outputs([*listing.paths, *inputs.others, *partner_files, options.layout], overwrite=options.overwrite)
    all_destinations = {**destinations, **outline_destinations(options.outlines)}
    tasks = plan_tasks(outputs, listing, all_destinations, only=[labels for _, labels in inputs.pairs])
    images: Sequence[Source | None] = [image for image, _ in inputs.pairs] or [None] * len(tasks)
    return outputs, [
        Task(task.source, task.results, image, region, parent, inputs.corrections.get(task.source))
        for task, image, region, parent in zip(tasks, images, regions, parents, strict=True)
    ]


def _partners(images: Listing, path: Path | None, role: str, *, outlines: bool) -> Sequence[Source | None]:
    """Return each image's file in a folder, under the image's name; or one file for all of them."""
    if path is None:
        return [None] * len(images.images)
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path of the {role}")
    if not path.is_dir() or is_zarr(path):
        return [as_source(path)] * len(images.images)
    files = find_files(path, outlines=outlines)
    # Files for images that this run does not take are no fault.
    found = dict(pair_files(replace(images, is_folder=False), files, sparse=True))
    for image in images.images:
        if image not in found:
            raise InputError(f"{image} has no {role} of the same name in {path}; add that, or give one file for all")
    return [found[image] for image in images.images]


def _run(
    job: Job,
    tasks: Sequence[Task],
    inputs: AssayInputs,
    summary: BatchSummary,
    options: RunOptions,
    progress: Progress | None,
) -> tuple[BatchOutcome, list[str]]:
    failures = []

    def on_task(done: Done | InputError) -> None:
        if isinstance(done, InputError):
            failures.append(str(done))
            _log.error("Error: %s", done)

    for image in inputs.unlabelled:
        summary.add_failure(image, f"it has no labels in {inputs.listing.root}")
    outcome = run_batch(
        job, tasks, on_task, summary=summary, threads=options.threads, scheduler=options.scheduler, progress=progress
    )
    return outcome, failures
