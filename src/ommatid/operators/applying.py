"""Applying an engine to what a Python caller hands over, and laying the result out alike."""

from typing import TYPE_CHECKING, Any

from ommatid.io.arrays import arrange
from ommatid.io.image import plane_names
from ommatid.operators.arrays import AxisOptions, Images, is_list
from ommatid.operators.engine import Engine
from ommatid.operators.inputs import Intake

if TYPE_CHECKING:
    from ommatid.operators.finding import ObjectFinder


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

            return apply_lazily(engine, value, options.axes_of(value.shape, name), intake, name, tile)
        image, axes, shape = options.image(value, name)
        planes = intake.take(image, name).planes()
        names = plane_names(name, len(planes))
        results = [engine.apply(plane, own, threads, tile) for plane, own in zip(planes, names, strict=True)]
        return arrange(results, axes, shape)

    tile = tile and int(tile)
    if is_list(images):
        return [apply(image, f"image {number}") for number, image in enumerate(images)]
    return apply(images, "the image")
