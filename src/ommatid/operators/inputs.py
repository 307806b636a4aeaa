"""From images with named axes, whether from files or from arrays, to the planes and pairs that a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.channels import Channels, Wanted, take_channels
from ommatid.images.image import Image, may_be_rgb, plane_names
from ommatid.intensity.planes import filled
from ommatid.io.depth import layers_of
from ommatid.operators.pairs import Pair


@dataclass(frozen=True)
class Intake:
    """Which of an image's channels go to a model.

    Attributes
    ----------
    wanted : int, str, sequence of them, or None
        The user's choice, which goes before any other.
    remembered : Channels or None
        Those that the model was trained on.
    is_grey : bool
        Whether the model takes one channel, and so would mix three as if they were RGB.
    """

    wanted: Wanted | None = None
    remembered: Channels | None = None
    is_grey: bool = False

    def numbers(self, image: Image, source: object) -> Sequence[int]:
        """The places of those channels."""
        numbers: Sequence[int]
        if self.wanted is None and self.remembered:
            numbers = self.remembered.find(image, source)
        else:
            numbers = Channels.choose(image, self.wanted, source).numbers
        if self.is_grey and len(numbers) > 1 and not may_be_rgb(image):
            raise InputError(
                f"{source} has {len(numbers)} channels that are not RGB, but the model takes one; "
                "choose with --channel (channel= in Python), or for a stack name the axes with --axes"
            )
        return numbers

    def take(self, image: Image, source: object) -> Image:
        """The image with only those channels."""
        return take_channels(image, self.numbers(image, source))


class Side(NamedTuple):
    """An input or a truth: its ``pages``, of which most have one, and its ``name``. ``known`` is as for `Pair`."""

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

    def add(self, image: Side, truth: Side) -> None:
        """Pair each plane of an input with that of its truth. The first input settles the channels for all."""
        if self.channels is None:
            self.channels = self._settle_channels(image)
            self.intake = Intake(None, self.channels, self.intake.is_grey)
        images = _planes([self.intake.take(page, image.name) for page in image.pages])
        truths = _planes(truth.pages)
        if len(images) != len(truths):
            raise InputError(
                f"{truth.name} has {len(truths)} planes but {image.name} has {len(images)}; "
                "give a target for each plane, or name the input's axes with --axes"
            )

        _check_directions(image, truth)
        layers = [
            own for page in image.pages for own in layers_of(page, self.intake.numbers(page, image.name), image.name)
        ]
        names = zip(plane_names(image.name, len(images)), plane_names(truth.name, len(truths)), strict=True)
        for number, (image_name, truth_name) in enumerate(names):
            pixels, image_is_rgb = images[number]
            values, truth_is_rgb = truths[number]
            known = truth.known[number] if truth.known else None
            if known is None or known.any():
                # What lies under a mask must not pass for a class.
                values = values if known is None else filled(values, ~known)
                forms = image_is_rgb, truth_is_rgb
                self.pairs.append(Pair(pixels, values, image_name, truth_name, *forms, known, layer=layers[number]))

    def _settle_channels(self, image: Side) -> Channels:
        if self.intake.wanted is None and self.intake.remembered:
            return self.intake.remembered
        return Channels.choose(image.pages[0], self.intake.wanted, image.name)


def _check_directions(image: Side, truth: Side) -> None:
    """Two files of a body may store it in other orders, and their voxels then do not lie on each other."""
    geometries = [side.pages[0].calibration.geometry for side in (image, truth)]
    own, other = (geometry.directions if geometry else "" for geometry in geometries)
    if own and other and own != other:
        raise InputError(f"{truth.name} is stored as {other} but {image.name} as {own}; reorient one to the other")


def _planes(pages: Sequence[Image]) -> list[tuple[np.ndarray, bool]]:
    """Each plane, and whether it may be RGB."""
    return [(plane, may_be_rgb(page)) for page in pages for plane in page.planes()]
