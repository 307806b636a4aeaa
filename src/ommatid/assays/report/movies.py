"""What the report says of a movie's tracks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ommatid.objects.intensities import Columns

# The lineages of so many movies are drawn, each with its largest families up to about so many tracks.
MOST_DRAWN = 12
_MOST_BRANCHES = 400
_SPEEDS = ("mean_speed_um_per_s", "mean_speed_um_per_frame", "mean_speed")


class MovieFacts(NamedTuple):
    """One movie.

    Attributes
    ----------
    counts : dict
        Its ``image``, and its counts of ``tracks``, ``divisions`` and ``mended`` objects.
    speed : (str, float)
        The column of the speed in its truest unit, and the median of that.
    drift : float
        See `Tracks`.
    lines : list
        The lines of its lineages, each as two points of a time and a height. It is empty if they are not drawn.
    """

    counts: dict[str, Any]
    speed: tuple[str, float]
    drift: float
    lines: list[np.ndarray]

    @classmethod
    def of(cls, image: str, tracks: Columns, drift: float, *, is_drawn: bool) -> "MovieFacts":
        """Sum up a table of tracks."""
        divisions = np.count_nonzero(np.unique(tracks["parent"]))
        counts = {"tracks": len(tracks["track"]), "divisions": int(divisions), "mended": int(tracks["mended"].sum())}
        column = next(name for name in _SPEEDS if name in tracks)
        speeds = tracks[column][~np.isnan(tracks[column])]
        speed = float(np.median(speeds)) if len(speeds) else np.nan
        return cls({"image": image} | counts, (column, speed), drift, _lineage_lines(tracks) if is_drawn else [])


def _lineage_lines(tracks: Columns) -> list[np.ndarray]:
    """Lay the families out below each other, the largest first. A mother lies halfway between her daughters."""
    spans = dict(zip(tracks["track"].tolist(), np.column_stack([tracks["first"], tracks["last"]]), strict=True))
    parents = dict(zip(tracks["track"].tolist(), tracks["parent"].tolist(), strict=True))
    daughters: dict[int, list[int]] = {}
    for track, parent in parents.items():
        daughters.setdefault(parent, []).append(track)
    # A daughter's number is higher than her mother's, so the leaves are counted backwards and placed forwards.
    leaves: dict[int, int] = {}
    for track in reversed(parents):
        leaves[track] = sum(leaves[each] for each in daughters.get(track, ())) or 1
    founders = sorted(daughters.get(0, []), key=lambda track: (-leaves[track], -np.ptp(spans[track])))
    tops = dict(zip(founders, np.cumsum([0, *map(leaves.__getitem__, founders)]).tolist(), strict=False))
    tops = {track: top for track, top in tops.items() if top < _MOST_BRANCHES}

    lines = []
    for track in (track for track in parents if track in tops):
        height = tops[track] + leaves[track] / 2
        lines.append(np.column_stack([spans[track], [height, height]]))
        top = tops[track]
        for daughter in daughters.get(track, ()):
            tops[daughter], top = top, top + leaves[daughter]
            lines.append(np.array([[spans[track][1], height], [spans[daughter][0], top - leaves[daughter] / 2]]))
    return lines


def tracking_notes(movies: Sequence[MovieFacts]) -> list[str]:
    """Say in sentences what tracking has found that changes the measures."""
    notes = []
    if mended := sum(movie.counts["mended"] for movie in movies):
        notes.append(
            "Tracking has joined pieces or cut clumps where the frames before and after agree, and has measured those "
            f'objects anew. There are {mended:,}, which the column "mended" of objects.csv names.'
        )
    if drifting := max((movie for movie in movies if movie.drift), key=lambda movie: movie.drift, default=None):
        notes.append(
            f"All objects of {drifting.counts['image']} move together, by up to {drifting.drift:.0f} pixels, and their "
            "speeds include that. If it is the stage that drifts, align the movie first with ommatid register."
        )
    return notes
