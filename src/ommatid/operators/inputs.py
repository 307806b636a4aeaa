"""From inputs and their ground truth to the pairs of planes that a model learns from or is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.channels import Channels, Intake
from ommatid.images.frame import Frame
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.intensity.planes import filled
from ommatid.operators.pairs import Pair


class GroundTruth(NamedTuple):
    """What one input should become: its ``pages``, of which most have one, and its ``name``.

    ``known`` has a mask for each plane, if the truth does not count everywhere.
    """

    pages: Sequence[Image]
    name: str
    known: Sequence[np.ndarray] | None = None


@dataclass
class Examples:
    """Pairs, and what a model that learns them should remember of their form."""

    intake: Intake
    pairs: list[Pair] = field(default_factory=list)
    channels: Channels | None = None
    palette: np.ndarray | None = None

    def add(self, frames: Sequence[Frame], truth: GroundTruth) -> None:
        """Pair each plane of an input's frames with that of its truth. The first input settles the channels for all."""
        info = frames[0].info
        if self.channels is None:
            self.channels = self._settle_channels(info)
            self.intake = replace(self.intake, wanted=None, remembered=self.channels)
        planes = [plane for frame in frames for plane in self.intake.take(frame).planes()]
        truths = [(values, ImageInfo.of(page).may_be_rgb) for page in truth.pages for values in page.planes()]
        if len(planes) != len(truths):
            raise InputError(
                f"{truth.name} has {len(truths)} planes but {info.name} has {len(planes)}; "
                "give a target for each plane, or name the input's axes with --axes"
            )
        _check_directions(info, truth)

        for number, (plane, (values, truth_is_rgb)) in enumerate(zip(planes, truths, strict=True)):
            known = truth.known[number] if truth.known else None
            if known is not None and not known.any():
                continue
            pair = Pair(
                image=plane.plane()[:, :],
                # What lies under a mask must not pass for a class.
                truth=values if known is None else filled(values, ~known),
                image_name=plane.name,
                truth_name=truth.name if len(truths) == 1 else f"{truth.name} (plane {number + 1})",
                image_is_rgb=plane.info.may_be_rgb,
                truth_is_rgb=truth_is_rgb,
                known=known,
                volume=plane.volume,
                depth=plane.depth,
                calibration=plane.info.calibration,
            )
            self.pairs.append(pair)

    def _settle_channels(self, info: ImageInfo) -> Channels:
        if self.intake.wanted is None and self.intake.remembered:
            return self.intake.remembered
        return Channels.choose(info, self.intake.wanted)


def _check_directions(info: ImageInfo, truth: GroundTruth) -> None:
    """Refuse two files of a body that store it in different orders, since their voxels do not lie on each other."""
    geometries = info.calibration.geometry, truth.pages[0].calibration.geometry
    of_image, of_truth = (geometry.directions if geometry else "" for geometry in geometries)
    if of_image and of_truth and of_image != of_truth:
        raise InputError(
            f"{truth.name} is stored as {of_truth} but {info.name} as {of_image}; reorient one to the other"
        )
