"""Frames in a stack, in a folder or in one file: what registration looks at, and how it writes them aligned."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io import Image, read_stack, write_image
from ommatid.io.atomic import Result
from ommatid.io.folders import find_images
from ommatid.io.naming import ResultForm, claim_results
from ommatid.io.outputs import Outputs
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.threads import thread_count, thread_map


def picture_of(image: Image, channel: int | None, path: Path) -> np.ndarray:
    """One frame as one picture: a channel, or the mean of all, averaged over any depth."""
    planes = [np.atleast_3d(plane) for plane in image.planes()]
    if channel is not None and not 0 <= channel < planes[0].shape[2]:
        raise InputError(
            f"channel is {channel} but {path} has channels 0 to {planes[0].shape[2] - 1}; choose one of those"
        )
    planes = [plane if channel is None else plane[..., channel] for plane in planes]
    return planes[0] if len(planes) == 1 else np.mean(planes, axis=0)


def aligned(image: Image, outcome: Registration, nearest: bool) -> Image:
    """All planes of one frame."""
    return image.with_planes(
        [outcome.apply(plane, nearest=nearest) for plane in image.planes()], colour="S" in image.axes
    )


class Frames(Sequence[np.ndarray]):
    """The files of a folder, read when needed; the first axis of a stack; or one image."""

    def __init__(self, source: Path, output: Path, channel: int | None, axes: str | None) -> None:
        self.listing = find_images(source, output)
        self._output = output
        self._channel = channel
        self._axes = axes
        self._in_folder = self.listing.is_folder
        self._stacked = not self._in_folder and bool(self._file.stack_shape)
        if self._in_folder:
            self.names = [self.listing.name(path) for path in self.listing.images]
        else:
            self.names = [source.name] * (self._file.stack_shape[0] if self._stacked else 1)

    def claim(self, outputs: Outputs) -> list[Result]:
        """Name the aligned files: one for each frame of a folder, and otherwise one in all."""
        form = ResultForm() if self._in_folder else ResultForm(self._file.pixels.dtype.name, self._file.axes)
        return list(claim_results(outputs, self.listing, self._output, None, form).values())

    @cached_property
    def _file(self) -> Image:
        return read_stack(self.listing.root, axes=self._axes)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        return picture_of(self.image(index), self._channel, self.listing.images[index * self._in_folder])

    def image(self, index: int) -> Image:
        if self._in_folder:
            return read_stack(self.listing.images[index], axes=self._axes)
        return (
            replace(self._file, pixels=self._file.pixels[index], axes=self._file.axes[1:])
            if self._stacked
            else self._file
        )

    def describe(self, index: int) -> str:
        """A frame, for a message."""
        return f"frame {index} of {self.listing.root}" if self._stacked else str(self.listing.images[index])

    def write(
        self, outcomes: Sequence[Outcome], results: Sequence[Result], nearest: bool, threads: int | None
    ) -> list[Outcome]:
        """Write the aligned frames. A failed one gets no file, or is blank in its stack. Returns each outcome."""
        blank = None
        if self._stacked and (good := [outcome for outcome in outcomes if isinstance(outcome, Registration)]):
            if len({outcome.shape for outcome in good}) > 1:
                raise InputError(
                    f"the transforms are for several sizes, but {self._output} can have one; correct the table"
                )
            first = aligned(self.image(0), good[0], nearest)
            blank = replace(
                first,
                pixels=np.zeros((len(self), *first.pixels.shape), first.pixels.dtype),
                axes=self._file.axes[0] + first.axes,
            )

        def one(index: int) -> Outcome:
            outcome = outcomes[index]
            try:
                if isinstance(outcome, Registration) and blank:
                    blank.pixels[index] = aligned(self.image(index), outcome, nearest).pixels
                elif isinstance(outcome, Registration):
                    write_image(results[index], aligned(self.image(index), outcome, nearest))
            except InputError as error:
                return FailedRegistration(str(error))
            return outcome

        with thread_map(thread_count(threads)) as each:
            written = list(each(one, range(len(self))))
        if blank:
            write_image(results[0], blank)
            return written
        for index, result in enumerate(results):
            failure = written[index]
            if isinstance(failure, FailedRegistration):
                written[index] = replace(failure, reason=failure.reason + result.set_aside())
        return written
