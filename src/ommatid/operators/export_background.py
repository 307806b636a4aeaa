"""`ommatid.intensity.background` and `ommatid.intensity.shading` as ONNX nodes, step for step."""

import numpy as np

from ommatid.backends.onnx_tensors import COLUMNS, PLANES, ROWS, Tensor
from ommatid.intensity.background import (
    BLOCK,
    FEW_PARTS,
    MATCHING_NOISE,
    MATCHING_PARTS,
    MOST_PARTS,
    PART,
    Backgrounds,
)
from ommatid.intensity.shading import LEAST_DEVIATION, LEAST_PARTS, MOST_SCATTER, POWERS

_TINY = 1e-30
_END = np.iinfo(np.int32).max


def matches(image: Tensor, backgrounds: Backgrounds, deviation: np.ndarray) -> Tensor:
    """Return whether most of an image's parts have a background that is like a kept one, and it is not faint."""
    planes = _in_parts(image)
    darkest, brightest = map(_listed, _extremes(planes))
    levels = darkest * np.greater(backgrounds.polarity, 0) + brightest * np.less(backgrounds.polarity, 0)
    left, right = (planes.node("Slice", [first], [_END], [COLUMNS], [2]) for first in (0, 1))
    differences = abs(left - right).sum(PLANES) / len(deviation)
    noise = _listed(_least_by_part(_pooled("AveragePool", differences, BLOCK, BLOCK // 2)))

    # The image's parts now lie along the rows, and the kept backgrounds along the columns.
    kept_levels, tolerances = (
        np.transpose(values)[None, :, None] for values in (backgrounds.levels, backgrounds.tolerances(deviation))
    )
    kept_noise = np.reshape(backgrounds.noise, (1, 1, 1, -1))
    is_shifted = abs(levels.node("Sub", kept_levels)).node("Greater", tolerances).as_float().max(PLANES)
    ratios = noise.node("Div", kept_noise)
    is_as_noisy = ~(ratios > MATCHING_NOISE) * ~(ratios < 1 / MATCHING_NOISE)
    is_alike = (~is_shifted).max(COLUMNS) * is_as_noisy.max(COLUMNS)
    has_noise = noise > 0
    is_matched = is_alike.sum(ROWS) > has_noise.sum(ROWS) * MATCHING_PARTS
    contrast = (brightest - darkest).sum(PLANES) / len(deviation)
    over_least, over_greatest = (
        (contrast * has_noise > bound).sum(ROWS) > has_noise.sum(ROWS) * FEW_PARTS
        for bound in backgrounds.faint_contrasts
    )
    return is_matched * ~(over_least * ~over_greatest)


def shading(image: Tensor, deviation: Tensor) -> Tensor:
    """Return the shading of an image that has this deviation. It is 0 everywhere if the image shows none clearly."""
    (down, down_all), (across, across_all) = (_polynomials(image, axis) for axis in (ROWS, COLUMNS))
    row_count, column_count = down[0].sum(ROWS), across[0].sum(COLUMNS)
    count = row_count * column_count
    fits = []
    for levels in _extremes(_in_parts(image)):
        levels = levels - levels.sum(ROWS, COLUMNS) / count
        surface, whole_surface = levels * 0, image * 0
        for row_power, power in POWERS:
            term = down[row_power] * across[power]
            height = (term * levels).sum(ROWS, COLUMNS) / (term * term).sum(ROWS, COLUMNS).at_least(_TINY)
            surface = surface + term * height
            whole_surface = whole_surface + down_all[row_power] * height * across_all[power]
        left_over = levels - surface
        scatter = (left_over * left_over).sum(PLANES, ROWS, COLUMNS) / (count - (len(POWERS) + 1)).at_least(1)
        fits.append((scatter, (surface * surface).sum(PLANES, ROWS, COLUMNS) / count, whole_surface))
    scatter, variance, surface = map((fits[1][0] < fits[0][0]).choose, fits[1], fits[0])
    is_large = variance > (deviation * deviation).sum(PLANES) * LEAST_DEVIATION**2
    has_parts = ~(row_count.at_most(column_count) < LEAST_PARTS)
    return surface * (has_parts * is_large * (scatter < variance * MOST_SCATTER**2))


def _polynomials(image: Tensor, axis: int) -> tuple[list[Tensor], list[Tensor]]:
    """Return the orthogonal polynomials along an axis: at the parts' centres, and at every pixel."""
    shape = [1, 1, -1, 1] if axis == ROWS else [1, 1, 1, -1]
    length = image.length(axis)
    starts = _part_places(length).node("Slice", [0], [_END], [0], [PART])
    centres, places, size = (values.as_float().node("Reshape", shape) for values in (starts, length.count_up(), length))
    centres = centres + (PART - 1) / 2
    count = (centres * 0 + 1).sum(axis)
    middle = centres.sum(axis) / count
    of_parts, of_pixels = (centres - middle) / size, (places - middle) / size
    variance = (of_parts * of_parts).sum(axis) / count
    at_parts, at_pixels = (
        [offsets * 0 + 1, offsets, offsets * offsets - variance] for offsets in (of_parts, of_pixels)
    )
    return at_parts, at_pixels


def _part_places(length: Tensor) -> Tensor:
    count = length.node("Div", PART).node("Max", 1)
    step = count.node("Add", MOST_PARTS - 1).node("Div", MOST_PARTS)
    numbers = count.node("Add", step).node("Sub", 1).node("Div", step).node("Mul", PART).count_up()
    starts = numbers.node("Div", PART).node("Mul", step).node("Mul", PART)
    return starts.node("Add", numbers.node("Mod", PART)).node("Mod", length)


def _in_parts(planes: Tensor) -> Tensor:
    for axis in (ROWS, COLUMNS):
        planes = planes.node("Gather", _part_places(planes.length(axis)), axis=axis)
    return planes


def _extremes(in_parts: Tensor) -> list[Tensor]:
    """Return each part's darkest and brightest block, with the parts on their grid."""
    means = _pooled("AveragePool", in_parts, BLOCK, BLOCK)
    return [_least_by_part(means * sign) * sign for sign in (1, -1)]


def _pooled(operator: str, planes: Tensor, height: int, width: int) -> Tensor:
    return planes.node(operator, kernel_shape=[height, width], strides=[height, width])


def _least_by_part(blocks: Tensor) -> Tensor:
    return _pooled("MaxPool", blocks * -1, PART // BLOCK, PART // BLOCK) * -1


def _listed(by_part: Tensor) -> Tensor:
    """Return values on the parts' grid as (batch, planes, parts, 1)."""
    return by_part.node("Reshape", [0, 0, -1, 1])
