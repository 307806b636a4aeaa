"""Applying an operator to one file, whatever the model gives and however the file is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ommatid.batch.overlays import draw_overlay
from ommatid.batch.plan import LABELS_FORM, Destination, Task, outline_destinations, plan_tasks
from ommatid.batch.run import Done
from ommatid.errors import InputError
from ommatid.images.channels import Wanted
from ommatid.images.frame import Frame, MappedFrame, as_plane
from ommatid.images.stack import Stack
from ommatid.images.tiles import Tile
from ommatid.io.listing import Listing
from ommatid.io.naming import ResultForm
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.outputs.atomic import ClaimedFile
from ommatid.io.outputs.claims import Outputs
from ommatid.io.sources import Source
from ommatid.io.write import write
from ommatid.operators.model import Operator, gives_objects, make_predictor, operator_to_file
from ommatid.operators.predictor import Predictor
from ommatid.operators.targets import ObjectTarget
from ommatid.threads import Progress, Workers

if TYPE_CHECKING:
    from ommatid.batch.object_tables import ObjectTables

_BILEVEL_SUFFIXES = (".tif", ".tiff", ".pdf")


@dataclass(frozen=True)
class OperatorJob:
    """A model, and how it is to be applied to files. What concerns only objects is imported where it is needed.

    Attributes
    ----------
    probabilities, split, channel, device
        These mean what they do in `Operator.apply` and `Operator.probabilities`.
    axes : AxisOptions
        What the user says of the files' axes.
    bilevel : bool
        Write black and white pages, as Group 4 TIFF or as PDF.
    measures : bool
        Measure the objects, since a table of them is wanted.
    resume : bool
        Keep what an earlier run has finished.
    keeps_tables : bool
        Keep each image's table in a hidden folder, which spares a resumed run from reading the labels again.
    """

    model: Operator
    probabilities: bool = False
    split: bool = False
    channel: Wanted | None = None
    axes: AxisOptions = field(default_factory=AxisOptions)
    device: str = "cpu"
    bilevel: bool = False
    measures: bool = False
    resume: bool = False
    keeps_tables: bool = False

    def __post_init__(self) -> None:
        if gives_objects(self.model, self.split) and (self.probabilities or self.bilevel):
            raise InputError(
                "numbered objects are written as labels; leave out --probabilities, and the formats g4 and pdf"
            )
        if self.bilevel and (self.probabilities or self.model.target.class_count != 2):
            gives = "probabilities" if self.probabilities else self.model.target.describe()
            raise InputError(f"Group 4 and PDF hold black and white, but the result is {gives}; choose another format")

    @cached_property
    def predictor(self) -> Predictor:
        """What computes the results."""
        return make_predictor(
            self.model,
            probabilities=self.probabilities,
            split=self.split,
            channel=self.channel,
            device=self.device,
        )

    @cached_property
    def settings(self) -> object:
        """All that the results depend on beside the input."""
        model = operator_to_file(self.model).checksum()
        axes = (self.axes.axes and self.axes.axes.upper(), self.axes.spacing, self.axes.pixel_size, self.axes.dpi)
        of_use = (gives_objects(self.model, self.split), self.model.magnification.scale)
        return model, self.probabilities, self.channel, axes, self.bilevel, self.device.lower(), of_use

    def plan(
        self,
        outputs: Outputs,
        inputs: Listing,
        output: Path,
        suffix: str | None = None,
        *,
        pictures: Path | None = None,
        outlines: Path | None = None,
        only: Sequence[Source] | None = None,
    ) -> list[Task]:
        """Claim a result for each input, with any picture and any outlines."""
        decoder = self.predictor.engine.decoder
        form = ResultForm(decoder.dtype, decoder.axes, (".zarr",))
        if self.predictor.finder:
            form = LABELS_FORM
        elif self.bilevel:
            # Whatever the two values are, they become bits.
            form = ResultForm(other_suffixes=_BILEVEL_SUFFIXES)
        destinations = {"result": Destination(output, suffix, form), "picture": Destination(pictures, ".png")}
        tasks = plan_tasks(outputs, inputs, destinations | outline_destinations(outlines), only)
        for task in tasks:
            if self.bilevel and task.results["result"].path.suffix.lower() not in _BILEVEL_SUFFIXES:
                raise InputError(f"{task.results['result']} cannot hold Group 4 pages; end it with .tif or .pdf")
        return tasks

    def summary(self, table: Path | None, counts: Path | None) -> "ObjectTables | None":
        """Return what gathers the table and the counts of a run, or None if the results are no objects."""
        if self.predictor.finder is None:
            return None
        from ommatid.batch.object_tables import ObjectTables

        classes = self.predictor.class_names
        return ObjectTables(table, counts, classes if len(classes) > 1 else ())

    def run(self, task: Task, workers: Workers, progress: Progress | None) -> Done:
        """Write those of one task's results that are not finished."""
        wanted = {role: result for role, result in task.results.items() if not (self.resume and result.is_finished)}
        if self.predictor.finder:
            return self._run_on_objects(task, wanted, workers, progress)
        if not wanted:
            return Done(is_new=False)
        stack = open_stack(task.source, self.axes)
        if "result" in wanted:
            frames = self.predictor.predictions(stack, workers)
            frames = map(self._as_bits, frames) if self.bilevel else frames
            write(wanted["result"], frames, workers, progress, resume=self.resume, bilevel=self.bilevel)
        if "picture" in wanted:
            self._draw(stack, task, workers)
        return Done(is_new=True)

    def _run_on_objects(
        self, task: Task, wanted: dict[str, ClaimedFile], workers: Workers, progress: Progress | None
    ) -> Done:
        from ommatid.batch.findings import FoundObjects
        from ommatid.batch.object_files import find_and_write, reread
        from ommatid.objects.objects import measured
        from ommatid.objects.outlining import write_outlines

        variant = "measured" if self.measures else "counted"
        if not wanted and (kept := FoundObjects.kept(task.results["result"], variant)):
            return Done(False, kept)
        stack = open_stack(task.source, self.axes)
        if "result" in wanted:
            objects = find_and_write(self.predictor, stack, wanted["result"], workers, progress, resume=self.resume)
        else:
            objects = reread(self.predictor, stack, task.results["result"], workers)
        if wanted.keys() & {"geojson", "regions"}:
            write_outlines(objects, task.results["geojson"], task.results["regions"])
        if "picture" in wanted:
            labels = [plane.plane() for frame in objects.frames for plane in frame.planes()]
            shown = stack.map(self.predictor.intake.take)
            draw_overlay(wanted["picture"], shown, lambda number, _, window: labels[number][window], ObjectTarget())
        found = FoundObjects.of(measured(objects, workers.local) if self.measures else objects)
        if self.keeps_tables:
            found.keep(task.results["result"], variant)
        return Done(bool(wanted.keys() & {"result", "picture"}), found)

    def _as_bits(self, frame: Frame) -> Frame:
        return MappedFrame(frame, frame.info.with_values("bool"), partial(_is_white, self.model))

    def _draw(self, stack: Stack, task: Task, workers: Workers) -> None:
        """Draw some planes' results, which are computed again unless that would take whole volumes."""
        predictor = make_predictor(self.model, channel=self.channel, device=self.device)
        written: list[Frame] = []
        if self.model.views and self.model.views.axes == 3 and "Z" in stack.info.axes and not self.bilevel:
            has_indices = self.predictor.engine.palette is not None
            result = open_stack(task.results["result"].path, values="labels" if has_indices else "shown")
            written = list(result.frames(volumes=False))

        def result_on(number: int, plane: Frame, window: Tile) -> np.ndarray:
            if not written:
                return predictor.result_on(plane, window, workers.here)
            values = written[number].plane()[window]
            return self.model.target.decode(np.moveaxis(values, 2, 0), values) if self.probabilities else values

        draw_overlay(task.results["picture"], stack.map(predictor.intake.take), result_on, self.model.target)


def _is_white(model: Operator, pixels: np.ndarray) -> np.ndarray:
    return np.stack([model.target.is_white(as_plane(plane), model.palette) for plane in pixels])[..., None]
