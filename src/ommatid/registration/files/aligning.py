"""Writing frames aligned, a few at a time, in the form that they came in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import Calibration
from ommatid.io import Image, write_image
from ommatid.io.formats.tiff.writing import write_tiff_pieces
from ommatid.io.naming import ResultForm, claim_results
from ommatid.io.outputs.atomic import Result
from ommatid.io.outputs.claims import Outputs
from ommatid.registration.crop import common_area, common_depths
from ommatid.registration.files.frames import Frames, StoredFrame
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.threads import Map


def claim_aligned(frames: Frames, output: Path, outputs: Outputs) -> list[Result]:
    """Name the aligned files: one for each frame of a folder, and otherwise one in all."""
    form = ResultForm()
    if not frames.listing.is_folder:
        form = ResultForm(frames.file.outline.pixels.dtype.name, frames.file.outline.axes)
    return list(claim_results(outputs, frames.listing, output, None, form).values())


def check_fits(outcome: Registration, frame: StoredFrame, name: str) -> None:
    """Refuse a transform that was measured on a frame of another size."""
    size = frame.outline.size
    if outcome.moving_shape and tuple(outcome.moving_shape) != size:
        raise InputError(
            f"{name} has the size {size[1]}x{size[0]} but its transform is for "
            f"{outcome.moving_shape[1]}x{outcome.moving_shape[0]}; give transforms that were measured at its size"
        )


def set_aside(outcomes: Sequence[Outcome], results: Sequence[Result]) -> list[Outcome]:
    """Rename the earlier results that were not made anew. The failures then say so."""
    told = list(outcomes)
    if len(results) == len(outcomes) or not any(outcomes):
        for number, (outcome, result) in enumerate(zip(outcomes, results, strict=False)):
            if isinstance(outcome, FailedRegistration):
                told[number] = replace(outcome, reason=outcome.reason + result.set_aside())
    return told


@dataclass(frozen=True)
class Aligner:
    """Moves frames by their outcomes, of which at least one is good.

    Attributes
    ----------
    grid : Calibration or None
        The reference's, whose pixel size and place on a map the results take.
    """

    frames: Frames
    outcomes: Sequence[Outcome]
    grid: Calibration | None
    nearest: bool
    crop: bool

    def write(self, results: Sequence[Result], each: Map) -> list[Outcome]:
        """A failed frame gets no file, or is blank in its stack. Returns the outcomes, with any new failures."""
        # This refuses a crop that leaves nothing, before any file is written.
        _ = self._area
        if self.frames.is_stack:
            self._write_stack(results[0], each)
            return list(self.outcomes)
        return list(each(lambda number: self._write_file(number, results[number]), range(len(self.frames))))

    @cached_property
    def _area(self) -> tuple[slice, slice]:
        return common_area(self.outcomes) if self.crop else (slice(0, None), slice(0, None))

    def _depths(self, frame: StoredFrame) -> slice:
        return common_depths(self.outcomes, len(frame.planes)) if self.crop and frame.is_volume else slice(None)

    def _aligned(self, frame: StoredFrame, outcome: Registration) -> list[np.ndarray]:
        if frame.is_volume and outcome.depth_shift:
            planes = list(outcome.apply_to_volume(np.stack(frame.planes), nearest=self.nearest))
        else:
            planes = [outcome.apply(plane, nearest=self.nearest) for plane in frame.planes]
        return [np.ascontiguousarray(plane[self._area]) for plane in planes[self._depths(frame)]]

    def _outline(self, frame: StoredFrame, planes: list[np.ndarray]) -> Image:
        """The form of the file that holds this frame, once its planes have become these."""
        outline = frame.outline
        lengths = dict(zip(outline.axes, outline.pixels.shape, strict=True))
        lengths["Y"], lengths["X"] = planes[0].shape[:2]
        if frame.is_volume:
            lengths["Z"] = len(planes)
        calibration = outline.calibration
        if self.grid and not outline.stack_axes and self.grid.axes():
            calibration = self.grid
        elif self.grid:
            calibration = replace(calibration, map_tags=self.grid.map_tags)
        rows, columns = self._area
        blank = np.broadcast_to(np.zeros((), outline.pixels.dtype), tuple(lengths.values()))
        return replace(outline, pixels=blank, calibration=calibration.cropped(rows.start, columns.start))

    def _write_file(self, number: int, result: Result) -> Outcome:
        outcome = self.outcomes[number]
        if not isinstance(outcome, Registration):
            return outcome
        try:
            frame = self.frames.stored(number)
            check_fits(outcome, frame, "it")
            planes = self._aligned(frame, outcome)
            outline = self._outline(frame, planes)
            pixels = outline.with_planes(planes, colour="S" in outline.axes).pixels
            write_image(result, replace(outline, pixels=pixels.reshape(outline.pixels.shape)))
        except InputError as error:
            return FailedRegistration(str(error))
        return outcome

    def _write_stack(self, result: Result, each: Map) -> None:
        good = [outcome for outcome in self.outcomes if isinstance(outcome, Registration)]
        if len({outcome.shape for outcome in good}) > 1:
            raise InputError(f"the transforms are for several sizes, but {result} can have one; correct the table")
        first = self.frames.stored(0)
        blank = [np.zeros_like(plane) for plane in self._aligned(first, good[0])]

        def planes_of(number: int) -> list[np.ndarray]:
            outcome = self.outcomes[number]
            return self._aligned(self.frames.stored(number), outcome) if isinstance(outcome, Registration) else blank

        def pieces() -> Iterator[np.ndarray]:
            for planes in each(planes_of, range(len(self.frames))):
                yield from planes

        write_tiff_pieces(result, self._outline(first, blank), pieces(), None)
