"""The engine's tiles as a lazy Dask array."""

from typing import Any

import dask
import dask.array
import numpy as np

from ommatid.images.axes import STACK_AXES
from ommatid.images.channels import count_channels
from ommatid.images.image import plane_names
from ommatid.images.tiles import span_with_halo, spans
from ommatid.intensity.standardisation import Measurement, Standardisation, Statistics
from ommatid.intensity.survey import CORNERS, Surveyor
from ommatid.io.arrays import arrange, to_image
from ommatid.io.depth import checked_spacing
from ommatid.operators.arrays import AxisOptions
from ommatid.operators.dask_objects import Lazy, label_lazily, label_volume_lazily
from ommatid.operators.engine import Engine
from ommatid.operators.inputs import Intake
from ommatid.operators.instances import ObjectFinder
from ommatid.operators.three_axes import VolumePass
from ommatid.volumes import Volume


def apply_lazily(
    engine: Engine | ObjectFinder, array: Any, options: AxisOptions, intake: Intake, name: str, tile: int | None
) -> Any:
    """The result for a Dask array, in chunks of about ``tile`` pixels a side."""
    axes = options.axes_of(array.shape, name)
    # A blank pixel stands in for the image, to choose the channels.
    one_pixel = [length if axis in "CS" else 1 for axis, length in zip(axes, array.shape, strict=True)]
    outline = to_image(np.zeros(one_pixel, array.dtype), axes, name)
    numbers = list(intake.numbers(outline, name))

    # As (planes..., rows, columns, channels).
    order = [axes.index(axis) for axis in STACK_AXES + "YXCS" if axis in axes]
    stack_axes = sum(axis in STACK_AXES for axis in axes)
    ordered = array.transpose(order)
    ordered = ordered.reshape(*ordered.shape[: stack_axes + 2], count_channels(outline))
    if "Z" in axes and ordered.shape[stack_axes - 1] > 1 and (not isinstance(engine, Engine) or engine.views):
        spacing = None if options.spacing is None else checked_spacing(options.spacing)
        arrays = [ordered[index][..., numbers] for index in np.ndindex(ordered.shape[: stack_axes - 1])]
        volumes = [Volume([Lazy(plane) for plane in own], name, spacing, Lazy(own).__getitem__) for own in arrays]
        on_volume: Any = _apply_to_volume if isinstance(engine, Engine) else label_volume_lazily
        return arrange([plane for volume in volumes for plane in on_volume(engine, volume, tile)], axes, array.shape)

    planes = [ordered[index][..., numbers] for index in np.ndindex(ordered.shape[:stack_axes])]
    side = engine.tile_side(1, tile)
    names = plane_names(name, len(planes))
    apply: Any = _apply_to_plane if isinstance(engine, Engine) else label_lazily
    results = [apply(engine, plane, own, side) for plane, own in zip(planes, names, strict=True)]
    return arrange(results, axes, array.shape)


def _apply_to_volume(engine: Engine, volume: Volume, tile: int | None) -> Any:
    work = VolumePass.of(engine, volume)

    def lazily(*block: slice) -> Any:
        shape = [span.stop - span.start for span in block]
        result = dask.delayed(work.results, pure=False)(dask.delayed(block, traverse=False))
        lazy = dask.array.from_delayed(result, (*shape, *engine.channel_shape), engine.decoder.dtype)
        return lazy if engine.channel_shape else lazy[..., None]

    depths, rows, columns = map(spans, volume.shape, work.block_size(1, tile))
    result = dask.array.block([[[[lazily(z, y, x)] for x in columns] for y in rows] for z in depths])
    return result if engine.channel_shape else result[..., 0]


def _apply_to_plane(engine: Engine, image: Any, name: str, side: int) -> Any:
    engine.standardisation.check_form(image, name)
    statistics = _statistics(engine.standardisation, image, name)

    image, outer_rows, inner_rows = _chunks_with_halos(image, 0, side, engine.runner.halo)
    image, outer_columns, inner_columns = _chunks_with_halos(image, 1, side, engine.runner.halo)

    def process(pixels: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
        row, column, _ = block_id
        outer = (outer_rows[row], outer_columns[column])
        inner = (inner_rows[row], inner_columns[column])
        return np.atleast_3d(engine.process(pixels, statistics, outer, inner))

    chunks = (_lengths(inner_rows), _lengths(inner_columns), (engine.decoder.channels,))
    result = image.rechunk({2: -1}).map_blocks(process, chunks=chunks, meta=np.empty((0, 0, 0), engine.decoder.dtype))
    return result if engine.channel_shape else result[..., 0]


def _statistics(standardisation: Standardisation, image: Any, name: str) -> Statistics:
    """Computed at once: one graph with both passes would keep every chunk in memory between them."""
    corners = dask.compute(*(image[corner] for corner in CORNERS))
    surveyor = Surveyor(image.shape, standardisation.channels, name, corners)
    blocks = image.rechunk((surveyor.side, surveyor.side, -1)).to_delayed().ravel()
    look = dask.delayed(surveyor.look)
    parts = dask.compute(*(look(block, tile) for block, tile in zip(blocks, surveyor.tiles(), strict=True)))
    measurement = Measurement.of(surveyor.combine(parts), standardisation.limit)
    standardisation.check_scale(measurement, image.dtype, name)
    return standardisation.statistics(measurement)


def _chunks_with_halos(image: Any, axis: int, side: int, halo: int) -> tuple[Any, list[slice], list[slice]]:
    """Along one axis, a chunk for each tile with its halo, their places in the image, and the tiles' in them."""
    length = image.shape[axis]
    chunks = []
    outers = []
    inners = []
    for span in spans(length, side):
        outer, inner = span_with_halo(span, halo, length)
        part = image[outer] if axis == 0 else image[:, outer]
        chunks.append(part.rechunk({axis: -1}))
        outers.append(outer)
        inners.append(inner)
    return dask.array.concatenate(chunks, axis=axis), outers, inners


def _lengths(places: list[slice]) -> tuple[int, ...]:
    return tuple(place.stop - place.start for place in places)
