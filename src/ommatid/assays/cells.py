"""Growing each nucleus into its cell, by a seeded watershed on a channel that shows the cell's body."""

import math
from functools import partial

import numpy as np

from ommatid.assays.compartments import Growth, Watcher, with_compartments
from ommatid.assays.nearest import nearest_objects
from ommatid.errors import InputError
from ommatid.images.channels import one_channel
from ommatid.images.frame import Frame
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.lengths import Length, relative_sides
from ommatid.objects.objects import Objects
from ommatid.threads import Map, working

Array = np.ndarray
# A cell ends where its brightness above the background falls to this share of that around its nucleus.
LEVEL = 0.35
# These lengths are in median diameters of the nuclei: how far a cell reaches, the blur of its channel, and the band
# around a nucleus that gives the cell's brightness.
_REACH = 2.0
_BLUR = 1 / 16
_BAND = 1 / 5
# The background is what is left where nothing bright is this many reaches wide.
_BACKGROUND_REACHES = 5
# A cell shows in the channel if it is this many standard deviations of the blurred noise above the background.
_LEAST_CONTRAST = 6


def add_cells(
    objects: Objects,
    channel: int | str,
    *,
    reach: float | str | None = None,
    level: float = LEVEL,
    threads: int | None = None,
) -> Objects:
    """Grow each nucleus into its cell, and measure the cell and its cytoplasm under the nucleus's label.

    Add them before you leave nuclei out, since their neighbours would take their cells.

    Parameters
    ----------
    objects : Objects
        The nuclei, with their image.
    channel : int or str
        The number or the name of a channel in which the cells are bright.
    reach : float or str, optional
        How far a cell can reach from its nucleus, in pixels or with a unit. By default it is two nuclei's diameters.
    level : float, optional
        A cell ends where its brightness above the background falls to this share of that around its nucleus.
    threads : int, optional
        All cores by default.

    Returns
    -------
    Objects
        With the columns ``cell_area``, ``cell_intensity_mean`` and so on, and the same for the ``cytoplasm``. A cell
        that does not show in the channel is only its nucleus.

    Raises
    ------
    InputError
        If there is no image or no such channel, or the level is not between 0 and 1.
    """
    length = None if reach is None else Length.parse(reach, "the cells' reach")
    with working(threads) as workers:
        return with_cells(objects, channel, length, level, workers.local)


def with_cells(
    objects: Objects,
    channel: int | str,
    reach: Length | None,
    level: float,
    parallel_map: Map,
    watcher: Watcher | None = None,
) -> Objects:
    """Do as `add_cells` does, on a caller's threads."""
    if not 0 < level < 1:
        raise InputError(f"the cells' level is {level}; give a share between 0 and 1")
    diameter = float(np.median(objects.table["equivalent_diameter"])) if len(objects) else 1.0

    def growth_for(frame: LabelFrame, image: Frame) -> Growth:
        number = one_channel(image.info, channel)
        pixels_reached = reach.in_pixels(frame) if reach else _REACH * diameter
        grow = partial(_grow, diameter=diameter, reach=pixels_reached, level=level, sides=relative_sides(frame))
        return Growth(("cell", "cytoplasm"), pixels_reached, lambda nuclei, pixels: grow(nuclei, pixels[..., number]))

    return with_compartments(objects, "growing cells", growth_for, parallel_map, watcher)


def _grow(
    nuclei: Array, pixels: Array, *, diameter: float, reach: float, level: float, sides: Array
) -> tuple[Array, Array]:
    """Return the labels of a block's cells, and those of their cytoplasm."""
    from skimage.segmentation import watershed

    height, noise = _above_background(pixels, max(1.0, _BLUR * diameter) / sides, round(_BACKGROUND_REACHES * reach))
    owners, squares = nearest_objects(nuclei, reach, sides)

    # Each cell is judged by its own brightness, so that a dim one is as large as a bright one.
    is_band = (nuclei == 0) & (squares <= max(2.0, _BAND * diameter) ** 2)
    count = int(nuclei.max()) + 1
    band_sizes = np.bincount(owners[is_band], minlength=count)
    brightness = np.bincount(owners[is_band], height[is_band], count) / np.maximum(1, band_sizes)
    shows = (brightness > _LEAST_CONTRAST * noise) & (np.arange(count) > 0)
    is_cell = (height > np.where(shows, level * brightness, np.inf)[owners]) | (nuclei > 0)

    # Cells meet along a dark seam, or else halfway between their nuclei.
    usual_brightness = np.median(brightness[shows]) if shows.any() else 1.0
    landscape = np.where(is_cell, np.sqrt(squares) / diameter - height / usual_brightness, 0)
    shape = nuclei.shape[len(nuclei) == 1 :]
    markers = nuclei.astype(np.int32).reshape(shape)
    cells = watershed(landscape.reshape(shape), markers, mask=is_cell.reshape(shape)).reshape(nuclei.shape)
    return cells, cells * (nuclei == 0)


def _above_background(pixels: Array, sigmas: Array, side: int) -> tuple[Array, float]:
    """Return the blurred pixels less their opening by a square of this ``side``, and the noise that is left in them."""
    from scipy import ndimage

    smooth = ndimage.gaussian_filter(pixels.astype(np.float32), sigmas * np.greater(pixels.shape, 1))
    step = math.ceil(2 * sigmas[2])
    coarse_side = max(3, side // step)
    background = ndimage.grey_opening(smooth[:, ::step, ::step], (1, coarse_side, coarse_side), mode="nearest")
    background = background.repeat(step, axis=1).repeat(step, axis=2)[:, : smooth.shape[1], : smooth.shape[2]]

    pixel_noise = 1.4826 * np.median(np.abs(pixels[:, ::step, ::step] - smooth[:, ::step, ::step]))
    return smooth - background, float(pixel_noise / (2 * math.sqrt(math.pi) * sigmas[2]))
