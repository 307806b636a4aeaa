"""Applying an engine to the planes or volumes of an image in memory, and laying the result out alike."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ommatid.images.image import Image, plane_names
from ommatid.io.arrays import arrange
from ommatid.io.depth import volumes_of
from ommatid.operators.arrays import AxisOptions, Images, is_list
from ommatid.operators.engine import Engine
from ommatid.operators.inputs import Intake
from ommatid.operators.three_axes import apply_to_volume
from ommatid.volumes import Volume

if TYPE_CHECKING:
    from ommatid.operators.instances import ObjectFinder

_log = logging.getLogger(__name__)


def takes_volumes(engine: "Engine | ObjectFinder") -> bool:
    """Whether its result for a volume is other than those for the planes."""
    return not isinstance(engine, Engine) or engine.views is not None


def volume_result(engine: "Engine | ObjectFinder", volume: Volume, threads: int | None, tile: int | None) -> np.ndarray:
    """For an engine that `takes_volumes`."""
    if isinstance(engine, Engine):
        return apply_to_volume(engine, volume, threads, tile)
    return engine.apply_to_volume(volume, threads, tile)


def plane_results(
    engine: "Engine | ObjectFinder", image: Image, name: str, threads: int | None, tile: int | None = None
) -> Iterator[np.ndarray]:
    """For each plane of an image that has the model's channels."""
    volumes = volumes_of(image, name) if takes_volumes(engine) else []
    for volume in volumes:
        yield from volume_result(engine, volume, threads, tile)
    if not volumes:
        note_if_unnamed(engine, image, name)
        planes = image.planes()
        for plane, own in zip(planes, plane_names(name, len(planes)), strict=True):
            yield engine.apply(plane, own, threads, tile)


def note_if_unnamed(engine: "Engine | ObjectFinder", image: Image, name: object) -> None:
    """A model of volumes that is given a stack of unstated meaning was most likely meant to get a volume."""
    views = (engine if isinstance(engine, Engine) else engine.engine).views
    if views and image.stack_axes == "I":
        _log.warning(
            "%s does not call its planes depths, so each is taken alone; for a volume, give the axes ZYX.", name
        )


def apply_to(
    engine: "Engine | ObjectFinder",
    images: Images,
    intake: Intake,
    options: AxisOptions,
    threads: int | None,
    tile: int | None,
) -> Any:
    """The result for an image or a stack, or a list of results for a list."""

    def apply(value: Any, name: str) -> Any:
        # Dask is an extra, and slow to import, so its arrays are known by their module.
        if type(value).__module__.startswith("dask."):
            from ommatid.operators.dask_arrays import apply_lazily

            return apply_lazily(engine, value, options, intake, name, tile)
        image, axes, shape = options.image(value, name)
        return arrange(list(plane_results(engine, intake.take(image, name), name, threads, tile)), axes, shape)

    tile = tile and int(tile)
    if is_list(images):
        return [apply(image, f"image {number}") for number, image in enumerate(images)]
    return apply(images, "the image")
