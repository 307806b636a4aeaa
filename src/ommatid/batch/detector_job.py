"""Applying a detector to one file, and the tables of what it found in a batch."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ommatid.batch.counts import CountTable
from ommatid.batch.overlays import contact_sheet, shown_planes
from ommatid.batch.plan import Destination, Task, plan_tasks
from ommatid.batch.run import Done
from ommatid.detection import Detector
from ommatid.detection.detector import find_in_stack
from ommatid.detection.files import PlaneFinds, write_coco, write_finds
from ommatid.images.channels import Intake, Wanted
from ommatid.io.listing import Listing
from ommatid.io.marks.imagej import write_rois
from ommatid.io.naming import ResultForm
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.outputs.claims import Outputs
from ommatid.io.paths import PathLike
from ommatid.io.sources import Source
from ommatid.io.tables.writing import write_table
from ommatid.io.write import write_image
from ommatid.threads import Progress, Workers


@dataclass(frozen=True)
class DetectorJob:
    """A ``detector``, with what the user says of the files' ``axes``, and any ``channel`` that overrules the model."""

    detector: Detector
    axes: AxisOptions = field(default_factory=AxisOptions)
    channel: Wanted | None = None

    @property
    def settings(self) -> None:
        """Detecting is never resumed, since its result is the table."""

    def plan(
        self, outputs: Outputs, inputs: Listing, pictures: Path | None = None, outlines: Path | None = None
    ) -> list[Task]:
        """Claim any picture and any set of regions for each input."""
        regions = Destination(outlines, ".zip", ResultForm(other_suffixes=(".zip",)))
        return plan_tasks(outputs, inputs, {"picture": Destination(pictures, ".png"), "regions": regions})

    def run(self, task: Task, workers: Workers, progress: Progress | None) -> Done:
        """Search each plane of one file."""
        stack = open_stack(task.source, self.axes).map(Intake(self.channel, self.detector.channels).take)
        found = [
            PlaneFinds(boxes, plane.size, plane.info.stack_axes)
            for plane, boxes in find_in_stack(self.detector, stack, workers, progress)
        ]
        if "regions" in task.results:
            write_rois(task.results["regions"], [(plane.boxes.boxes, plane.boxes.labels) for plane in found])
        if "picture" in task.results:
            from ommatid.detection.report import draw_boxes

            views = [
                draw_boxes(plane.plane()[:, :], found[number].boxes, self.detector.labels)
                for number, plane in shown_planes(stack)
            ]
            write_image(task.results["picture"], contact_sheet(views))
        return Done(True, found)


class FindTables:
    """The `BatchSummary` of a detector's finds: their table, their counts, and the same boxes as COCO.

    Attributes
    ----------
    counts : CountTable
        Each image's count of each class.
    """

    def __init__(
        self, detector: Detector, table: PathLike, counts: PathLike | None = None, coco: Path | None = None
    ) -> None:
        self.paths = [Path(path) for path in (table, counts, coco) if path]
        self._files = table, counts, coco
        self._labels = detector.labels
        self.counts = CountTable(self._labels)
        self._found: dict[Source, list[PlaneFinds]] = {}

    def add(self, image: Source, found: list[PlaneFinds]) -> None:
        """Take the finds in each plane of one file."""
        self._found[image] = found
        counts = np.array([[plane.boxes.of(label).sum() for label in self._labels] for plane in found])
        self.counts.add(image, counts, has_unknown_axes=found[0].stack_axes == "I")

    def add_failure(self, image: Source, reason: str) -> None:
        """Note that a file could not be searched."""
        self.counts.add_failure(image, reason)

    def write(self) -> None:
        """Write the files that are wanted."""
        table, counts, coco = self._files
        if self._found:
            write_finds(table, self._found)
        if counts:
            write_table(counts, self.counts.rows())
        if coco and self._found:
            write_coco(coco, self._found, self._labels)
