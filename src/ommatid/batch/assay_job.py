"""Taking one image through an assay, and what has to be checked and found before the first image of a run."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from msgspec import structs

from ommatid.assays.assay import Assay, Assayed, needs_sample, run_assay, spot_rules, tracked
from ommatid.assays.overlaps import check_same_size
from ommatid.assays.regions import region_frames
from ommatid.assays.report.checks import saturated_channels
from ommatid.assays.report.overlay import Overlay
from ommatid.assays.spots import SpotRule
from ommatid.batch.findings import FoundObjects
from ommatid.batch.object_files import checkpoint_folder, write_labels
from ommatid.batch.object_sources import ObjectSource
from ommatid.batch.plan import Task
from ommatid.batch.run import Done
from ommatid.errors import InputError, attempt
from ommatid.images.channels import Wanted
from ommatid.images.frame import Frame, MappedFrame, cropped, volume_of
from ommatid.images.stack import Stack
from ommatid.images.tiles import spread_over
from ommatid.io.open import open_stack
from ommatid.io.outputs.atomic import replacing
from ommatid.io.sources import Source
from ommatid.objects.given_labels import LabelOptions, read_given_labels
from ommatid.objects.objects import Objects, measured, unmeasured
from ommatid.objects.opening import through_time
from ommatid.objects.outlining import write_outlines
from ommatid.threads import Progress, Workers, progress_of_part
from ommatid.tracking.challenge import write_challenge

# Options are refused if they suit none of so many images, and the noise is measured in so many that have objects.
_CHECKED_IMAGES = 3
_SAMPLED_IMAGES = 8
_MOST_EMPTY_SAMPLES = 64
_TINY_BLOCK = (slice(0, 2), slice(0, 4), slice(0, 4))
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AssayJob:
    """Gets each image's objects from a ``source``, and takes them through an ``assay`` with these ``rules`` for spots.

    With ``resume``, an image whose results are all finished is not looked at again.
    """

    source: ObjectSource
    assay: Assay
    rules: Sequence[SpotRule] = ()
    resume: bool = False

    @cached_property
    def settings(self) -> object:
        """All that the results depend on beside the inputs."""
        return self.source.settings, self.assay, self.rules

    @property
    def _shown_channels(self) -> list[Wanted]:
        channels = (self.source.object_channel, *self.assay.spots, self.assay.cells)
        return [channel for channel in channels if channel is not None]

    def run(self, task: Task, workers: Workers, progress: Progress | None) -> Done:
        """Write one image's labels, overlay and outlines, as far as they are wanted, and return its tables."""
        results = task.results
        is_finished = self.resume and all(result.is_finished for result in results.values())
        if is_finished and (kept := FoundObjects.kept(results["labels"])):
            return Done(False, kept)

        with checkpoint_folder(results.get("labels"), self.resume) as folder:
            parts = 1 + self.assay.track
            found = self.source.objects(task, workers, progress_of_part(progress, 0, parts), folder)
            found = measured(found, workers.local)
            tracks = None
            if self.assay.track:
                _check_is_movie(found.frames)
                tracks = tracked(self.assay, found, workers.local, progress_of_part(progress, 1, parts))
                found = tracks.objects
            regions = region_frames(task.region, found.frames) if task.region else None
            parents = _read_parents(task.parents, found, workers) if task.parents else None
            overlay = Overlay(found, self._shown_channels) if "overlay" in results else None
            watcher = overlay.watch if overlay else None
            assayed = run_assay(
                self.assay, found, self.rules, workers.local, regions=regions, parents=parents, watcher=watcher
            )
            if "labels" in results:
                write_labels(assayed.objects, results["labels"], workers, resume=self.resume)

        tables = _tables_of(assayed)
        if tracks is not None:
            tracks = replace(tracks, objects=assayed.objects)
            tables = structs.replace(tables, tracks=tracks.table, drift=tracks.drift)
            if "challenge" in results:
                write_challenge(tracks.objects, tracks.parents, results["challenge"])
        if "geojson" in results:
            write_outlines(assayed.objects, results["geojson"], results["regions"])
        if overlay:
            with replacing(results["overlay"]) as partial:
                partial.write_bytes(overlay.draw(assayed, regions))
            saturated = saturated_channels(tables.table, found.image.info.dtype) if found.image else []
            tables = structs.replace(
                tables,
                saturated=saturated,
                sharpness=overlay.sharpness(),
                caption=overlay.caption,
                channels=overlay.channels,
            )
        if "labels" in results:
            tables.keep(results["labels"])
        return Done(True, tables)


def _check_is_movie(frames: Sequence[Frame]) -> None:
    # Only a run that tracks should wait for SciPy's spatial modules.
    from ommatid.tracking.following import check_is_movie

    check_is_movie(frames)


def _tables_of(assayed: Assayed) -> FoundObjects:
    tables = FoundObjects.of(assayed.objects)
    return structs.replace(
        tables, spots=assayed.spots, parents=assayed.parents, left_out=tables.left_out | assayed.left_out
    )


def _read_parents(source: Source, objects: Objects, workers: Workers) -> Objects:
    """Read and measure the parents' labels, whose planes are grouped and sized as those of the objects."""
    grid = Stack(lambda: iter(objects.frames))
    labels = through_time(open_stack(source, values="labels"), grid.info)
    frames = read_given_labels(labels, grid, LabelOptions(), workers.local, follows_image=True)
    return measured(unmeasured(frames, objects.image, labels.layout), workers.local)


def check_suits_images(source: ObjectSource, assay: Assay, tasks: Sequence[Task]) -> None:
    """Refuse a channel, a column or a region that suits none of a few images. One that cannot be read says nothing."""
    refusals = []
    for task in spread_over(tasks, _CHECKED_IMAGES):
        if isinstance(attempt(open_stack, task.subject), InputError):
            continue
        refusals.append(attempt(_rehearse, source, assay, task))
        if refusals[-1] is None:
            return
    if refusals:
        raise refusals[0]


def _rehearse(source: ObjectSource, assay: Assay, task: Task) -> None:
    """Run the whole assay on a few pixels of an image without any objects, which gives all the columns."""
    grid, image = source.open(task)
    first = next(grid.frames(volumes=True))
    if assay.track:
        _check_is_movie([first])
    if task.region:
        region_frames(task.region, list(grid.frames(volumes=True)))
    if task.parents:
        check_same_size(next(open_stack(task.parents, values="labels").frames(volumes=True)), first)

    corner = cropped(first, _TINY_BLOCK)
    nothing, everything = (_filled_with(corner, value) for value in (False, True))
    frames = read_given_labels(open_stack(nothing), None, LabelOptions(), map, follows_image=False)
    pixels = None
    if image:
        pixels = open_stack(cropped(volume_of(list(islice(image.frames(volumes=False), corner.shape[0]))), _TINY_BLOCK))
    blank = replace(measured(unmeasured(frames, pixels, grid.layout), map), class_names=source.class_names)
    blank = tracked(assay, blank, map).objects if assay.track else blank
    regions = [everything] if task.region else None
    parents = blank if task.parents else None
    run_assay(assay, blank, spot_rules(assay, [blank]), map, regions=regions, parents=parents)


def _filled_with(frame: Frame, value: bool) -> Frame:
    return MappedFrame(frame, frame.info.with_values("bool"), lambda pixels: np.full((*pixels.shape[:3], 1), value))


def prepared_job(
    source: ObjectSource, assay: Assay, tasks: Sequence[Task], workers: Workers, *, resume: bool
) -> AssayJob:
    """Return the job with all that serves a whole run: the objects' size, and the rules for spots."""
    source = source.prepared(tasks)
    samples: list[Objects] = []
    # Where the first sample is of empty wells, a denser one may still find objects.
    for most in (_SAMPLED_IMAGES, _MOST_EMPTY_SAMPLES) if needs_sample(assay) else ():
        for task in [] if samples else spread_over(tasks, most):
            sample = attempt(source.sample, task, workers) if len(samples) < _SAMPLED_IMAGES else None
            if isinstance(sample, Objects) and len(sample):
                samples.append(measured(sample, workers.local))
    rules = spot_rules(assay, samples)
    for sentence in describe_spot_rules(rules):
        _log.info("%s", sentence)
    return AssayJob(source, assay, rules, resume)


def describe_spot_rules(rules: Sequence[SpotRule]) -> list[str]:
    """Say in a sentence for each channel what counts as a spot there."""
    return [
        f"Spots in channel {rule.channel} are counted with "
        f"--spot-size {rule.width} --spot-threshold {rule.threshold:g}."
        for rule in rules
        if not math.isnan(rule.threshold)
    ]
