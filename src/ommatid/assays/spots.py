"""Counting the spots in each object, such as the foci in each nucleus."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ommatid.assays.compartments import frames_with_images
from ommatid.assays.peaks import Peaks, blocks_with_objects, find_peaks, roughness
from ommatid.errors import InputError
from ommatid.images.channels import one_channel
from ommatid.images.frame import Frame
from ommatid.images.tiles import spread_over
from ommatid.objects.intensities import Columns, channel_endings
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.lengths import Length, relative_sides, true_sides
from ommatid.objects.objects import Objects
from ommatid.objects.table import concatenate_tables, frame_times
from ommatid.threads import Map, working

# A spot's width is this share of the objects' median diameter, and at least so many pixels.
_WIDTH_SHARE = 0.1
_LEAST_WIDTH = 4
# A spot must be this many times as high as the lower quartile of the objects' roughness. The spots themselves hardly
# raise that quartile, so wells with many and with few lead to the same threshold.
_TIMES_THE_NOISE = 12.0
# Without any noise, it must stand this share of the objects' brightness above its surroundings.
_LEAST_SHARE = 0.02
# The threshold is rounded to such steps, so that a few more images seldom change it.
_STEPS_AN_OCTAVE = 4
# The noise is measured in so many blocks of each of so many frames of an image.
_SAMPLED_BLOCKS = 4
_SAMPLED_FRAMES = 4
# Peaks within this share of a width are one spot, as on the flat top of a saturated one.
_SAME_SPOT = 0.55


class SpotRule(NamedTuple):
    """What counts as a spot in one ``channel``: its ``width``, and the ``threshold`` for its height."""

    channel: int | str
    width: Length
    threshold: float


def count_spots(
    objects: Objects,
    channel: int | str,
    *,
    threshold: float | None = None,
    size: float | str | None = None,
    threads: int | None = None,
) -> tuple[Objects, Columns]:
    """Count the bright spots in each object.

    Parameters
    ----------
    objects : Objects
        With their image.
    channel : int or str
        The number or the name of the channel that shows the spots.
    threshold : float, optional
        How far a spot must stand above its surroundings, in stored values after a slight blur. By default it comes
        from the noise in these objects. Give one value for all the images that you will compare.
    size : float or str, optional
        A spot's width, in pixels or with a unit. By default it is a tenth of an object's, and at least 4 pixels.
    threads : int, optional
        All cores by default.

    Returns
    -------
    objects : Objects
        With the column ``spots``, which ends in the channel's name if there are several channels.
    spots : dict of ndarray
        A table with each spot's object (``t`` and ``label``), its place, its ``intensity`` and its ``height``.

    Raises
    ------
    InputError
        If there is no image or no such channel.
    """
    rule = choose_rule([objects], channel, threshold, None if size is None else Length.parse(size, "the spots' size"))
    with working(threads) as workers:
        objects, spots, _ = with_spots(objects, rule, workers.local)
    return objects, spots


def choose_rule(
    samples: Sequence[Objects], channel: int | str, threshold: float | None, width: Length | None
) -> SpotRule:
    """Return the rule for a whole run, with whatever is not given taken from a sample of its objects."""
    if threshold is not None and not 0 < threshold < math.inf:
        raise InputError(f"the spots' threshold is {threshold}; give a height above 0, in stored values")
    if width is None:
        diameters = np.concatenate([[], *(objects.table["equivalent_diameter"] for objects in samples)])
        pixels = round(_WIDTH_SHARE * float(np.median(diameters))) if len(diameters) else 0
        width = Length(max(_LEAST_WIDTH, pixels), False, "the spots' size")
    return SpotRule(channel, width, threshold or _threshold_from_noise(samples, channel, width))


def _threshold_from_noise(samples: Sequence[Objects], channel: int | str, width: Length) -> float:
    """Return the least height of a spot. It is NaN if the sample has no objects in which to measure the noise."""
    parts, brightness = [], []
    for objects in samples:
        used = spread_over([frame for frame in objects.frames if len(frame.labels)], _SAMPLED_FRAMES)
        for frame, image in frames_with_images(objects, "counting spots"):
            number = one_channel(image.info, channel)
            for block in spread_over(blocks_with_objects(frame), _SAMPLED_BLOCKS) if frame in used else []:
                parts.append(roughness(frame, image.take([number]), width.in_pixels(frame), block))
                brightness.append(objects.table[f"intensity_mean{channel_endings(image)[number]}"])
    if not parts:
        return math.nan
    noise = float(np.nanpercentile(np.concatenate([[0], *parts]), 25))
    least = _LEAST_SHARE * abs(float(np.nanmedian(np.concatenate(brightness))))
    octaves = math.log2(max(_TIMES_THE_NOISE * noise, least) or 1)
    return float(f"{2 ** (round(octaves * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE):.3g}")


def with_spots(objects: Objects, rule: SpotRule, parallel_map: Map) -> tuple[Objects, Columns, np.ndarray]:
    """Do as `count_spots` does, on a caller's threads. Also return the row of each spot's object in the table."""
    if len(objects) and math.isnan(rule.threshold):
        raise InputError("the images that were sampled have no objects to measure the noise in; give --spot-threshold")
    counts, tables, rows = [], [], []
    first_row = 0
    frames = frames_with_images(objects, "counting spots")
    for time, (frame, image) in zip(frame_times(objects.frames), frames, strict=True):
        number = one_channel(image.info, rule.channel)
        ending = channel_endings(image)[number]
        spots = _find_spots(frame, image.take([number]), rule, parallel_map)
        counts.append({f"spots{ending}": np.bincount(spots.rows, minlength=len(frame.labels))})
        tables.append(_spot_columns(spots, frame, time, ending.removeprefix("_") or str(number)))
        rows.append(first_row + spots.rows)
        first_row += len(frame.labels)
    for name, values in concatenate_tables(counts).items():
        objects = objects.with_column(name, values)
    return objects, concatenate_tables(tables), np.concatenate(rows)


def _find_spots(frame: LabelFrame, channel: Frame, rule: SpotRule, parallel_map: Map) -> Peaks:
    """Return the peaks that are high enough and have no higher one close by, in the order of their objects."""
    from scipy.spatial import KDTree

    width = rule.width.in_pixels(frame)
    in_blocks = parallel_map(partial(find_peaks, frame, channel, width), blocks_with_objects(frame))
    peaks = Peaks.joined([part.take(part.heights >= rule.threshold) for part in in_blocks])
    peaks = peaks.take(np.argsort(-peaks.heights, kind="stable"))
    close = KDTree(peaks.places * relative_sides(frame)).query_pairs(_SAME_SPOT * width, output_type="ndarray")
    spots = peaks.take(np.setdiff1d(np.arange(len(peaks.rows)), close[:, 1]))
    return spots.take(np.lexsort((*spots.places.T[::-1], spots.rows)))


def _spot_columns(spots: Peaks, frame: LabelFrame, time: int, channel_name: str) -> Columns:
    count = len(spots.rows)
    places = dict(zip("xyz"[: 2 + frame.is_volume], spots.places.T[::-1], strict=False))
    table = {"t": np.full(count, time), "label": frame.labels[spots.rows], "channel": np.full(count, channel_name)}
    table |= places
    if microns := true_sides(frame):
        table |= {f"{axis}_um": places[axis] * side for axis, side in zip(places, microns[::-1], strict=True)}
    return table | {"intensity": spots.values, "height": spots.heights}
