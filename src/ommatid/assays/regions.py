"""Confining objects to a region, such as the inside of a dish or a field without its scale bar."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.assays.overlaps import check_same_size, shared_pixels
from ommatid.errors import InputError
from ommatid.images.frame import Frame, MappedFrame, volume_of
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Block, lengths_of, shifted
from ommatid.io.folders import OUTLINE_SUFFIXES
from ommatid.io.marks.filling import filled, plane_of, window_around
from ommatid.io.marks.outlines import Outline, points_of, read_outlines
from ommatid.io.sources import Source
from ommatid.objects.objects import Objects
from ommatid.objects.opening import open_labels
from ommatid.objects.table import size_column
from ommatid.threads import Map, working

# An object that covers this share of the region counts even if most of it lies outside, as a sheet of cells may.
_SHEET_SHARE = 0.05
# Outlines whose box lies less than this within the image were drawn on another one, or in another unit.
_LEAST_SHARE_INSIDE = 0.6


def in_region(objects: Objects, region: Any, *, threads: int | None = None) -> Objects:
    """Keep the objects that lie mostly within a region, and those that cover a twentieth of it. None is cut.

    Parameters
    ----------
    objects : Objects
        With their measures.
    region : array_like, or str or path-like
        A mask that is not 0 within the region, or a file with that, with ImageJ's regions or with GeoJSON.
        One plane serves all planes and times.
    threads : int, optional
        All cores by default.

    Returns
    -------
    Objects
        With the column ``area_in_region``, in pixels. Those that cross its edge have ``touches_border`` set.
        Summaries then give areas as shares of the region.

    Raises
    ------
    InputError
        If the region is empty, or does not fit the image.
    """
    with working(threads) as workers:
        return confined(objects, region_frames(region, objects.frames), workers.local)


def confined(objects: Objects, regions: Sequence[Frame], parallel_map: Map) -> Objects:
    """Do as `in_region` does, with a frame of the region for each frame of the objects."""
    inside, totals = [], []
    for frame, region in zip(objects.frames, regions, strict=True):
        shared = shared_pixels(frame, region, parallel_map)
        counts = np.bincount(shared.rows + 1, shared.counts, len(frame.labels) + 1).astype(np.int64)
        inside.append(counts[1:])
        totals.append(int(counts.sum()))
    if not any(totals):
        raise InputError(f"{regions[0].name} is empty; give a region that is not 0 where objects should be counted")

    size = size_column(objects.frames[0])
    whole, within = objects.table[size], np.concatenate(inside)
    is_sheet = within > _SHEET_SHARE * np.repeat(totals, list(map(len, inside)))
    objects = objects.with_column(f"{size}_in_region", within)
    objects = objects.with_column("touches_border", objects.table["touches_border"] | (within < whole))
    return replace(objects, region_pixels=tuple(totals)).select((2 * within >= whole) | is_sheet)


def region_frames(region: Any, frames: Sequence[Frame]) -> list[Frame]:
    """Open a region as a mask for each of these frames. Refuse one that does not fit them."""
    path = (
        region.path if isinstance(region, Source) else Path(region) if isinstance(region, str | os.PathLike) else None
    )
    if path and path.suffix.lower() in OUTLINE_SUFFIXES:
        return outlined_frames(read_outlines(path), path, frames)
    masks = open_labels(region, None, None, None, None, None).labels.frames(volumes=False)
    return _for_each_frame([MappedFrame(mask, mask.info.with_values("bool"), _is_set) for mask in masks], frames)


def outlined_frames(outlines: Sequence[Outline], path: Path, frames: Sequence[Frame]) -> list[Frame]:
    """Do as `region_frames` does, with the outlines that belong in the file at a ``path``."""
    return _for_each_frame(_outlined_planes(outlines, path, frames[0].info), frames)


def _for_each_frame(planes: Sequence[Frame], frames: Sequence[Frame]) -> list[Frame]:
    plane_count = sum(frame.shape[0] for frame in frames)
    if len(planes) not in (1, frames[0].shape[0], plane_count):
        raise InputError(
            f"{planes[0].info.name} has {len(planes)} planes but {frames[0].info.name} has {plane_count}; "
            "give a region for each plane, or one for all"
        )
    repeated = cycle(planes)
    regions = [volume_of(list(islice(repeated, 1 if len(planes) == 1 else frame.shape[0]))) for frame in frames]
    for region_frame, frame in zip(regions, frames, strict=True):
        check_same_size(region_frame, frame)
    return regions


def _is_set(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(pixels.any(axis=-1, keepdims=True))


def _outlined_planes(outlines: Sequence[Outline], path: Path, image: ImageInfo) -> list[Frame]:
    """Return one plane for all if the outlines were drawn on one, and else a plane for each of the image's."""
    points = np.concatenate([np.zeros((0, 2)), *map(points_of, outlines)])
    if len(points) == 0:
        raise InputError(f"{path} holds no outline of an area; draw one, and save it again")
    spanned, shown = (np.ptp(corners, axis=0).prod() for corners in (points, points.clip(0, image.size[::-1])))
    if shown < _LEAST_SHARE_INSIDE * spanned:
        reach = "x".join(f"{side:.0f}" for side in points.max(axis=0))
        raise InputError(
            f"{path} reaches to {reach}, but {image.name} is {image.size[1]}x{image.size[0]}; "
            "draw the region on an image of that size"
        )

    info = ImageInfo(str(path), "YX", image.size, np.dtype(bool))
    if all(outline.place == outlines[0].place for outline in outlines):
        return [_OutlinedPlane(info, outlines)]
    numbers = [plane_of(outline, image, path) for outline in outlines]
    return [
        _OutlinedPlane(info, (outline for outline, number in zip(outlines, numbers, strict=True) if number == plane))
        for plane in range(image.plane_count)
    ]


class _OutlinedPlane(Frame):
    """A mask of all that lies within some outlines. It is filled a block at a time, so it may cover a slide."""

    def __init__(self, info: ImageInfo, outlines: Iterable[Outline]) -> None:
        super().__init__(info)
        self._outlines = list(outlines)

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        mask = np.zeros(lengths_of(block[1:]), bool)
        for outline in self._outlines:
            rows, columns = window_around(outline, block[1:])
            mask[shifted(rows, -block[1].start), shifted(columns, -block[2].start)] |= filled(outline, (rows, columns))
        return mask[None, ..., None]
