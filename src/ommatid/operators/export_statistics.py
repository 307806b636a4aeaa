"""`ommatid.intensity` as ONNX nodes, step for step. A graph cannot branch, so it computes both ways and chooses."""

from typing import NamedTuple

import numpy as np

from ommatid.backends.onnx_tensors import COLUMNS, PLANES, ROWS, Tensor
from ommatid.intensity.canvas import MOST_SHARE_INSIDE
from ommatid.intensity.moments import NOISE_ROUNDS, OUTLIER_ROUNDS
from ommatid.intensity.standardisation import CANVAS_ODDS, FADING_CANVAS_ODDS, FLAT_NOISE, SHARP_EDGE, Standardisation
from ommatid.intensity.survey import MOST_VALUES
from ommatid.operators.export_background import matches, shading

_INT64 = 7
_TINY = 1e-30
_HUGE = 1e30
_END = np.iinfo(np.int32).max
_FOUR_NEIGHBOURS = np.array([[[[0.0, 1, 0], [1, 0, 1], [0, 1, 0]]]])


class _Moments(NamedTuple):
    mean: Tensor
    deviation: Tensor
    skewness: Tensor
    noise: Tensor


class _Canvas(NamedTuple):
    """``area`` is all 0 if the image has none."""

    value: Tensor
    area: Tensor


def standardise(image: Tensor, standardisation: Standardisation) -> tuple[Tensor, Tensor | None]:
    """Return the network's inputs, and the canvas that was blanked in them."""
    if not standardisation.relative:
        return (image - standardisation.mean) / standardisation.deviation, None

    canvas = _find_canvas(image)
    sample = _sampled(image, image, standardisation.channels)
    on_canvas = _sampled(canvas.area, image, standardisation.channels)
    whole = _robust_moments(sample, on_canvas * 0 + 1, standardisation)
    picture = _robust_moments(sample, ~on_canvas, standardisation)

    edge = _edge_contrast(sample, on_canvas, canvas.value)
    is_sharp = (edge > _scale(picture, standardisation) * SHARP_EDGE).max(PLANES)
    odds = is_sharp.choose(CANVAS_ODDS, FADING_CANVAS_ODDS)
    belongs = _unlikeness(whole, standardisation) * odds < _unlikeness(picture, standardisation)
    takes_picture = ~belongs * (~on_canvas).max(ROWS, COLUMNS)
    moments = _Moments(*map(takes_picture.choose, picture, whole))
    is_blanked = takes_picture * is_sharp
    keeps_gain = _keeps_gain(image, standardisation)
    if standardisation.evens_shading:
        surface = shading(image, whole.deviation) * (~is_blanked * ~keeps_gain)
        image = image - surface
        evened = _robust_moments(_sampled(image, image, standardisation.channels), on_canvas * 0 + 1, standardisation)
        moments = _Moments(*map((abs(surface).max(PLANES, ROWS, COLUMNS) > 0).choose, evened, moments))
    scale = _scale(moments, standardisation)
    offset = keeps_gain.choose(standardisation.mean, _offset(moments, scale, standardisation))
    scale = keeps_gain.choose(standardisation.typical_deviation, scale)

    blanked = canvas.area * is_blanked
    planes = ((image - offset) / scale).at_least(-standardisation.limit).at_most(standardisation.limit)
    return planes * ~blanked, blanked


def _keeps_gain(image: Tensor, standardisation: Standardisation) -> Tensor:
    if standardisation.rule != "matched" or standardisation.backgrounds is None:
        return image.max(PLANES, ROWS, COLUMNS) * 0 + float(standardisation.rule == "fixed")
    return matches(image, standardisation.backgrounds, standardisation.typical_deviation)


def _find_canvas(image: Tensor) -> _Canvas:
    def corner(row: int, column: int) -> Tensor:
        stops = [1 if start == 0 else _END for start in (row, column)]
        return image.node("Slice", [row, column], stops, [ROWS, COLUMNS])

    def differs(one: Tensor, other: Tensor) -> Tensor:
        return abs(one - other).max(PLANES) > 0

    def around(value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the picture, which is everything unless a neighbouring corner has the value too; and what differs."""
        differing = differs(image, value)
        starts = differing.choose(places, _HUGE).min(COLUMNS)
        stops = (differing * (places + 1)).max(COLUMNS)
        is_alone = differs(value, corner(0, -1)) * differs(value, corner(-1, 0))
        return (~(places < starts) * (places < stops)).at_least(is_alone), differing

    places = image.length(COLUMNS).count_up().as_float().node("Reshape", [1, 1, 1, -1])
    values = corner(0, 0), corner(-1, -1)
    first, second = map(around, values)
    takes_second = second[0].sum(ROWS, COLUMNS) < first[0].sum(ROWS, COLUMNS)
    picture, differing = map(takes_second.choose, second, first)

    shorter_side = image.length(ROWS).node("Min", image.length(COLUMNS)).as_float().node("Reshape", [1, 1, 1, 1])
    is_a_line = ~((~picture).sum(ROWS, COLUMNS) < shorter_side)
    is_rare_inside = (picture * ~differing).sum(ROWS, COLUMNS) < picture.sum(ROWS, COLUMNS) * MOST_SHARE_INSIDE
    return _Canvas(takes_second.choose(values[1], values[0]), ~picture * (is_a_line * is_rare_inside))


def _sampled(planes: Tensor, image: Tensor, channels: int) -> Tensor:
    """Return the pixels that a survey of the image keeps: every so many rows, and pairs of columns."""
    rows = image.length(ROWS)
    columns = image.length(COLUMNS)
    surplus = rows.as_float().node("Mul", columns.as_float()).node("Mul", channels / MOST_VALUES)
    at_least = surplus.sqrt().node("Ceil").node("Cast", to=_INT64)
    step = at_least.node("Div", 2).node("Mul", 2).node("Add", 1)

    row_count = rows.node("Add", step).node("Sub", 1).node("Div", step)
    period = step.node("Mul", 2)
    column_count = columns.node("Div", period).node("Mul", 2).node("Add", columns.node("Mod", period).node("Min", 2))
    numbers = column_count.count_up()
    places = numbers.node("Div", 2).node("Mul", period).node("Add", numbers.node("Mod", 2))
    some_rows = planes.node("Gather", row_count.count_up().node("Mul", step), axis=ROWS)
    return some_rows.node("Gather", places, axis=COLUMNS)


def _mean(planes: Tensor, counted: Tensor) -> Tensor:
    return (planes * counted).sum(ROWS, COLUMNS) / counted.sum(ROWS, COLUMNS).at_least(1)


def _robust_moments(planes: Tensor, counted: Tensor, standardisation: Standardisation) -> _Moments:
    for round_ in range(OUTLIER_ROUNDS + 1):
        mean = _mean(planes, counted)
        centred = planes - mean
        deviation = _mean(centred * centred, counted).sqrt()
        if round_ < OUTLIER_ROUNDS:
            counted = counted * ~(abs(centred) > deviation * standardisation.limit).max(PLANES)
    scaled = centred * counted / deviation.at_least(_TINY)
    skewness = _mean(scaled * scaled * scaled, counted)
    return _Moments(mean, deviation, skewness, _noise(planes, counted, standardisation.channels))


def _noise(planes: Tensor, counted: Tensor, channels: int) -> Tensor:
    def pairs(values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the values and their neighbours.

        One more column, which does not count, gives even a single column one.
        """
        wider = values.node("Pad", [0, 0, 0, 0, 0, 0, 0, 1])
        return wider.node("Slice", [0], [-1], [COLUMNS], [2]), wider.node("Slice", [1], [_END], [COLUMNS], [2])

    left, right = pairs(planes)
    left_counts, right_counts = pairs(counted)
    counted = left_counts * right_counts
    differences = abs(left - right) * counted
    noise = _mean(differences, counted).sum(PLANES) / channels
    for _ in range(NOISE_ROUNDS):
        noise = _mean(differences.at_most(noise * 2), counted).sum(PLANES) / channels
    step = (differences > 0).choose(differences, _HUGE).min(PLANES, ROWS, COLUMNS)
    return noise.at_least(step * (step < _HUGE / 2))


def _unlikeness(moments: _Moments, standardisation: Standardisation) -> Tensor:
    of_deviation = abs(moments.deviation - standardisation.typical_deviation)
    return (abs(moments.mean - standardisation.mean) + of_deviation).sum(PLANES)


def _scale(moments: _Moments, standardisation: Standardisation) -> Tensor:
    scale = moments.deviation.at_least(standardisation.deviation)
    if standardisation.noise and standardisation.levels[0]:
        noise_gain = moments.noise / standardisation.noise
        level = (abs(moments.mean) + moments.deviation * 2).max(PLANES)
        level_gain = level / standardisation.levels[0]
        gain = level_gain if standardisation.has_bright_ground else noise_gain.at_least(level_gain)
        is_faint = (noise_gain > FLAT_NOISE) * (noise_gain < 1) * (gain < standardisation.faint_gain)
        scale = moments.deviation.at_least(is_faint.choose(gain, 1) * standardisation.deviation)
    return scale


def _offset(moments: _Moments, scale: Tensor, standardisation: Standardisation) -> Tensor:
    if not standardisation.crowding:
        return moments.mean
    polarity, reach = standardisation.crowding
    skewness = moments.skewness * polarity
    background_distance = moments.deviation * ((skewness * skewness + 4).sqrt() - skewness) / 2
    too_far = background_distance - scale * reach
    return moments.mean - too_far.at_least(0) * polarity


def _edge_contrast(planes: Tensor, on_canvas: Tensor, value: Tensor) -> Tensor:
    beside_canvas = on_canvas.node("Conv", _FOUR_NEIGHBOURS, pads=[1, 1, 1, 1]) > 0.5
    return _mean(abs(planes - value), beside_canvas * ~on_canvas)
