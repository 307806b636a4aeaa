"""The objects in label images from any tool, which keep the labels that they were given."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.blocks import report_progress
from ommatid.images.cache import TileCache
from ommatid.images.calibration import Calibration, microns_a_pixel
from ommatid.images.frame import Frame, MappedFrame
from ommatid.images.info import ImageInfo
from ommatid.images.stack import Stack
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.labelling import Labelling
from ommatid.objects.pieces import CRUMB, PIECES_A_NUMBER, PieceRule, objects_in
from ommatid.objects.stitching import numbered_by_plane, touching
from ommatid.threads import Map, Progress

# An image with at most so many values, which have at least so many pieces each, holds classes and not objects.
_MOST_CLASSES = 32
_PIECES_A_CLASS = 4
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelOptions:
    """How to take a label image.

    Attributes
    ----------
    relabel : bool or None
        Whether to number each connected piece anew. With None, that is done for masks and classes only.
    background : int or None
        A value that is background beside 0. With None, an image whose background seems not to be 0 is refused.
    """

    relabel: bool | None = None
    background: int | None = None


class _PlanesOfLabels(NamedTuple):
    """The ``labellings`` of one frame's planes, which have an object for each piece that is connected in its plane."""

    info: ImageInfo
    labellings: list[Labelling]

    def of_slices(self, key: str) -> np.ndarray:
        return np.concatenate([labelling.properties[key] for labelling in self.labellings])

    def as_given(self) -> LabelFrame:
        return LabelFrame(self.info, self.labellings, [labelling.properties["kind"] for labelling in self.labellings])

    def by_pieces(self, pieces: np.ndarray) -> LabelFrame:
        return LabelFrame(self.info, self.labellings, numbered_by_plane(pieces, self.labellings))

    def count_pieces(self, pieces: np.ndarray) -> tuple[int, int, int]:
        """Count its values, its pieces, and the pieces that are no crumbs beside the largest of their value."""
        values, value_of_slice = np.unique(self.of_slices("kind"), return_inverse=True)
        sizes = np.bincount(pieces, self.of_slices("area"))[pieces]
        largest = np.zeros(len(values))
        np.maximum.at(largest, value_of_slice, sizes)
        return len(values), len(np.unique(pieces)), len(np.unique(pieces[sizes >= CRUMB * largest[value_of_slice]]))


def read_given_labels(
    labels: Stack,
    image: Stack | None,
    options: LabelOptions,
    parallel_map: Map,
    progress: Progress | None = None,
    *,
    follows_image: bool,
) -> list[LabelFrame]:
    """Return the objects of each plane or volume. Each label is one object, wherever its pieces lie.

    A mask has no labels to keep, and neither has an image of a few classes, so there each piece is an object. With
    ``follows_image``, the image's axes say which planes make a volume, and otherwise those of the labels do.
    """
    if background := options.background:
        labels = labels.map(lambda frame: MappedFrame(frame, frame.info, partial(_without, background)))
    frames = list(_read_planes(labels, image, follows_image, parallel_map, progress))
    pieces = [touching(frame.labellings, parallel_map) for frame in frames]
    counts = [frame.count_pieces(frame_pieces) for frame, frame_pieces in zip(frames, pieces, strict=True)]
    label_count, piece_count, large_count = np.sum(counts, axis=0)
    values = np.unique(np.concatenate([frame.of_slices("kind") for frame in frames]))

    is_mask = len(values) == 1 and piece_count > label_count
    holds_classes = 1 < len(values) <= _MOST_CLASSES and large_count >= _PIECES_A_CLASS * label_count
    name = labels.info.name
    if options.background is None and 1 < len(values) <= _MOST_CLASSES:
        _check_background(frames, holds_classes, name)
    if options.relabel is False or not (options.relabel or is_mask or holds_classes):
        if options.relabel is None and large_count > label_count:
            _log.info("%s gives one label to pieces that lie apart. They count as one object; see --relabel.", name)
        return [frame.as_given() for frame in frames]
    if not options.relabel:
        cause = "is a mask" if is_mask else f"holds {len(values)} classes"
        _log.info("%s %s, so each connected piece counts as an object.", name, cause)
    return [frame.by_pieces(frame_pieces) for frame, frame_pieces in zip(frames, pieces, strict=True)]


def reread_labels(labels: Stack, image: Stack, parallel_map: Map) -> list[LabelFrame]:
    """Return the objects that were found in an image, from the file that they were written to.

    That file's format may have given the stack's axes other names, and a pixel another size, so only the image's count.
    """
    labels = labels.map(lambda frame: MappedFrame(frame, replace(frame.info, calibration=Calibration()), np.asarray))
    return [frame.as_given() for frame in _read_planes(labels, image, True, parallel_map, None)]


def renumbered_volume(keys: np.ndarray, name: str) -> np.ndarray:
    """Return the ground truth of a volume with a number from 1 for each object. In ``keys``, 0 is the background.

    A value is one object, unless the volume is a mask, or its planes were numbered one by one.
    """
    labels = np.where(keys == 0, 0, 1 + np.searchsorted(np.unique(keys), keys))
    labellings = [objects_in(plane, name, PieceRule(apart=True)) for plane in labels]
    planes = _PlanesOfLabels(ImageInfo(name, "ZYX", labels.shape, labels.dtype), labellings)
    pieces = touching(labellings)
    label_count, _, large_count = planes.count_pieces(pieces)
    if label_count == 1 or large_count > PIECES_A_NUMBER * label_count:
        return planes.by_pieces(pieces)[:, :, :][..., 0]
    return labels


def _without(background: int, pixels: np.ndarray) -> np.ndarray:
    return pixels * (pixels != background)


def _check_background(frames: Sequence[_PlanesOfLabels], holds_classes: bool, name: str) -> None:
    """Refuse an image without any 0 if one of its values seems to be the background, which would be counted too."""
    pixel_count = sum(len(frame.labellings) * frame.info.size[0] * frame.info.size[1] for frame in frames)
    if sum(frame.of_slices("area").sum() for frame in frames) < pixel_count:
        return
    first = frames[0].labellings[0]
    largest = first.properties[first.properties["area"].argmax()]
    surrounds_all = (largest["bottom"] - largest["top"], largest["right"] - largest["left"]) == first.shape
    if holds_classes or surrounds_all:
        raise InputError(
            f"{name} has no pixel of 0, so its background would be counted; if that is the value {largest['kind']}, "
            f"give --background {largest['kind']} (background= in Python), or if it has none, --background 0"
        )


def _read_planes(
    labels: Stack, image: Stack | None, follows_image: bool, parallel_map: Map, progress: Progress | None
) -> Iterator[_PlanesOfLabels]:
    cache = TileCache()
    for info, planes in _label_planes(labels, image, follows_image):
        labellings = []
        for plane in planes:
            labellings.append(objects_in(plane.plane(), plane.name, PieceRule(apart=True), cache, parallel_map))
            report_progress(progress, info, len(labellings))
        yield _PlanesOfLabels(info, labellings)


def _label_planes(labels: Stack, image: Stack | None, follows_image: bool) -> Iterator[tuple[ImageInfo, list[Frame]]]:
    """Yield the description of each plane or volume, with its planes of labels. Refuse an image that does not fit."""
    if image is None:
        yield from ((frame.info, list(frame.planes())) for frame in labels.frames(volumes=True))
        return
    leader, follower = (image, labels) if follows_image else (labels, image)
    following = follower.frames(volumes=False)
    for frame in leader.frames(volumes=True):
        partners = list(islice(following, frame.shape[0]))
        if len(partners) < frame.shape[0]:
            raise _no_partner(frame.at_depth(len(partners)))
        label_planes, pictured = (partners, frame) if follows_image else (list(frame.planes()), partners[0])
        _check_sizes(label_planes, [frame] * len(partners) if follows_image else partners)
        calibration = stated_calibration(pictured.info, label_planes[0].info, frame.is_volume)
        yield replace(frame.info, calibration=calibration), label_planes
    if extra := next(following, None):
        raise _no_partner(extra)


def stated_calibration(image: ImageInfo, labels: ImageInfo, is_volume: bool) -> Calibration:
    """Return the image's size of a pixel or a voxel, or if it states none, that of its labels."""
    is_stated = image.calibration.spacing if is_volume else microns_a_pixel(image.calibration)
    return image.calibration if is_stated else labels.calibration


def _no_partner(plane: Frame) -> InputError:
    return InputError(f"{plane.name} has no partner; give labels for each plane, or name the image's axes")


def _check_sizes(label_planes: Sequence[Frame], images: Sequence[Frame]) -> None:
    for plane, image in zip(label_planes, images, strict=True):
        if plane.size != image.size:
            sizes = [f"{frame.size[1]}x{frame.size[0]}" for frame in (plane, image)]
            raise InputError(
                f"{plane.name} is {sizes[0]} but {image.name} is {sizes[1]}; give the image that it labels"
            )
