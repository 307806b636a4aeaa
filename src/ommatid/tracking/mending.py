"""Mending a segmentation where the frames before and after agree that it is wrong."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.lengths import relative_sides
from ommatid.objects.patches import places_of, with_objects
from ommatid.tracking.detections import Movie, ObjectMoments
from ommatid.tracking.events import DIVISION, MERGER, SPLIT, Events

Array = np.ndarray
JOINED, CUT = "joined", "cut"
# Two pairs are alike if the way from one partner to the other differs by less than this share, and the log of the
# partners' ratio of areas by less than this.
_LIKE_WAYS, _LIKE_AREAS = 0.35, 0.5
# Unless mends explain this share of all mergers, those are objects that end, and the segmentation is left alone.
_LEAST_SHARE_MENDED = 0.25


class Mend(NamedTuple):
    """By their rows in a frame, two pieces to join; or one object to cut, with the ``pair`` that it was before."""

    rows: tuple[int, ...]
    pair: ObjectMoments | None = None


class Mended(NamedTuple):
    """A ``frame`` with its mends.

    For each of its labels, ``origins`` has the row of the object that it comes from, and ``notes`` what was done.
    """

    frame: LabelFrame
    origins: Array
    notes: Array


def find_mends(events: Events, movie: Movie) -> dict[int, list[Mend]]:
    """Return, by frame, the pairs that are one object before and after, and the objects that are a pair then."""
    partings = events.take(np.isin(events.kinds, (DIVISION, SPLIT)))
    parts_of = dict(zip(partings.sources[:, 0].tolist(), np.sort(partings.targets).tolist(), strict=True))
    parted = set(map(tuple, parts_of.values()))
    mergers = events.take(events.kinds == MERGER)
    mends = defaultdict(list)
    used: set[int] = set()
    for pair, merged in zip(np.sort(mergers.sources).tolist(), mergers.targets[:, 0].tolist(), strict=True):
        if used.intersection(pair):
            continue
        if tuple(pair) in parted:
            time = int(movie.times[pair[0]])
            mends[time].append(Mend(tuple(pair - movie.starts[time])))
        elif merged in parts_of and _are_alike(movie.moments, pair, parts_of[merged]):
            time = int(movie.times[merged])
            mends[time].append(Mend((merged - movie.starts[time],), movie.moments.take(np.array(pair))))
            # The pair after it is right, even if it merges again.
            used.update(parts_of[merged])
    return dict(mends) if sum(map(len, mends.values())) >= _LEAST_SHARE_MENDED * len(mergers.gains) else {}


def _are_alike(moments: ObjectMoments, before: Sequence[int], after: Sequence[int]) -> bool:
    """Say whether two pairs have about the same areas, and lie the same way."""
    earlier, later = (moments.centres[second] - moments.centres[first] for first, second in (before, after))
    sign = 1 if earlier @ later > 0 else -1
    growths = np.log(moments.areas[list(after)][::sign] / moments.areas[list(before)])
    lie_alike = np.linalg.norm(earlier - sign * later) < _LIKE_WAYS * np.linalg.norm(earlier)
    return bool(lie_alike and np.ptp(growths) < _LIKE_AREAS)


def mended(frame: LabelFrame, mends: Sequence[Mend]) -> Mended:
    """Make the mends of one frame."""
    labels = frame.labels.copy()
    notes: dict[int, str] = {}
    parts: dict[int, Array] = {}
    origins = dict(zip(frame.labels.tolist(), range(len(labels)), strict=True))
    for rows, pair in mends:
        label = int(frame.labels[rows[0]])
        if pair is None:
            labels[rows[1]], notes[label] = label, JOINED
            continue
        places = places_of(frame, label)
        is_second = _nearer_the_second(frame, places, pair)
        if is_second.any() and not is_second.all():
            other = int(frame.labels[-1]) + 1 + len(parts)
            labels[rows[0]], origins[other] = 0, rows[0]
            parts |= {label: places[~is_second], other: places[is_second]}
            notes |= {label: CUT, other: CUT}
    frame = with_objects(frame.relabelled(labels), parts) if notes else frame
    kept = frame.labels.tolist()
    return Mended(
        frame, np.array([origins[each] for each in kept], int), np.array([notes.get(each, "") for each in kept], str)
    )


def _nearer_the_second(frame: LabelFrame, places: Array, pair: ObjectMoments) -> Array:
    """Say which pixels of an object belong to the second of a pair, which is laid over it."""
    points = (np.column_stack(np.unravel_index(places, frame.shape[:3])) * relative_sides(frame))[:, -pair.dimensions :]
    centres = pair.centres - np.average(pair.centres, axis=0, weights=pair.areas) + points.mean(axis=0)
    offsets = points - centres[:, None]
    distances = ((offsets @ np.linalg.inv(pair.covariances)) * offsets).sum(axis=2)
    return distances[1] < distances[0]
