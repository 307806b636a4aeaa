"""From a movie's objects to their tracks: some passes that learn, the mends, and some more passes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.objects.lengths import Length
from ommatid.objects.objects import Objects
from ommatid.objects.table import frame_rows, identity_columns, measure_columns, take_rows
from ommatid.threads import Map, Progress, working
from ommatid.tracking.detections import Movie, detect
from ommatid.tracking.drift import drifts_of
from ommatid.tracking.events import DIVISION, LINK, MERGER, SPLIT, Events
from ommatid.tracking.likelihood import PRIOR, Population
from ommatid.tracking.linking import Assumptions, Linker
from ommatid.tracking.mending import Mended, find_mends, mended
from ommatid.tracking.tracks import Tracks

Array = np.ndarray
_PASSES_BEFORE_MENDING, _PASSES_AFTER = 3, 2


def track(
    objects: Objects,
    *,
    divisions: bool = True,
    max_step: float | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Tracks:
    """Follow a movie's objects from frame to frame. How they move and divide is learned from the movie itself.

    It finds divisions, closes gaps of up to two frames, and allows for a drift of the whole field. Where an object is
    two pieces for just one frame, or two objects are one, it mends that.

    Parameters
    ----------
    objects : Objects
        Of planes or volumes along an axis that is called T.
    divisions : bool, optional
        False says that nothing divides.
    max_step : float or str, optional
        The furthest that an object moves from one frame to the next beside any drift: in pixels, or as ``"5um"``.
    threads : int, optional
        All cores by default. They read the labels, and do not change the result.
    progress : callable, optional
        Called with the work done and the work in all.

    Returns
    -------
    Tracks
        With the objects, whose labels are now their tracks' numbers, and a table of the tracks.

    Raises
    ------
    InputError
        If the objects are those of a stack without a time axis.

    Examples
    --------
    >>> movie = np.zeros((3, 20, 30), int)
    >>> for time in range(3):
    ...     movie[time, 5:10, 5 + 2 * time : 10 + 2 * time] = 7 - time
    >>> track(Objects.from_labels(movie, axes="TYX")).to_pandas()[["track", "first", "last", "mean_speed"]]
       track  first  last  mean_speed
    0      1      0     2         2.0
    """
    check_is_movie(objects.frames)
    longest = None if max_step is None else Length.parse(max_step, "the longest step")
    with working(threads) as workers:
        return follow(objects, divisions, longest, workers.local, progress)


def check_is_movie(frames: Sequence[Frame]) -> None:
    """Refuse the frames of anything but one movie, or one single plane."""
    info = frames[0].info
    if info.page_count > 1 or (info.plane_count > 1 and "T" not in info.axes):
        raise InputError(
            f"{info.name} has no time axis to follow objects along; if its planes are times, give --axes TYX "
            '(axes="TYX" in Python)'
        )
    if "I" in info.axes:
        raise InputError(f"{info.name} holds several movies; save each of its positions as a file of its own")


def follow(
    objects: Objects, divisions: bool, max_step: Length | None, parallel_map: Map, progress: Progress | None = None
) -> Tracks:
    """Do as `track` does, on a caller's threads."""
    frames = objects.frames
    movie = Movie(list(parallel_map(detect, frames)))
    population = Population.of(movie.moments)
    longest = max_step.in_pixels(frames[0]) if max_step else math.inf
    linker = Linker(movie, population, drifts_of(movie, population.size), longest)
    kinds = {LINK, DIVISION} if divisions else {LINK}
    assumed = Assumptions(PRIOR, kinds | {SPLIT, MERGER}, [None] * len(frames), favours_divisions=divisions)

    def report(number: int, time: int) -> None:
        if progress:
            progress(number * len(frames) + time, (_PASSES_BEFORE_MENDING + _PASSES_AFTER) * len(frames))

    for number in range(_PASSES_BEFORE_MENDING + _PASSES_AFTER):
        done = linker.run(assumed, partial(report, number))
        assumed = assumed._replace(likelihood=linker.learned(done), steps=done.steps)
        if number + 1 == _PASSES_BEFORE_MENDING:
            assumed = assumed._replace(kinds=kinds)
            if not linker.do_objects_divide(done.events):
                # What has been learned of divisions may then come from new objects that were taken for daughters.
                forgotten = assumed.likelihood._replace(division=PRIOR.division, dividing=PRIOR.dividing)
                assumed = assumed._replace(likelihood=forgotten, favours_divisions=False)
            mends = find_mends(done.events, movie)
            results = [mended(frame, mends.get(time, ())) for time, frame in enumerate(frames)]
            movie = Movie(
                [detect(results[time].frame) if time in mends else old for time, old in enumerate(movie.frames)]
            )
            linker = replace(linker, movie=movie)

    numbers, parents = _numbered(done.events, movie)
    objects = _with_mends(objects, results, parallel_map).with_column("track", numbers).relabel(numbers)
    return Tracks(objects, parents, float(np.linalg.norm(linker.drifts, axis=1).max()))


def _numbered(events: Events, movie: Movie) -> tuple[Array, dict[int, int]]:
    """Return each object's track, numbered from 1 in the order of their beginnings; and the daughters' parents."""
    forerunners = np.full(len(movie), -1)
    links = events.take(events.kinds == LINK)
    forerunners[links.targets[:, 0]] = links.sources[:, 0]
    numbers = np.cumsum(forerunners < 0)
    for objects in map(movie.numbers, range(len(movie.frames))):
        following = objects[forerunners[objects] >= 0]
        numbers[following] = numbers[forerunners[following]]
    divisions = events.take(events.kinds == DIVISION)
    mothers = numbers[divisions.sources[:, 0]].repeat(2)
    return numbers, dict(zip(numbers[divisions.targets].ravel().tolist(), mothers.tolist(), strict=True))


def _with_mends(objects: Objects, results: Sequence[Mended], parallel_map: Map) -> Objects:
    """Return the mended objects. Each is measured anew, and has NaN for any other number that its pixels have given."""
    frames = [result.frame for result in results]
    origins = [rows.start + result.origins for rows, result in zip(frame_rows(objects.frames), results, strict=True)]
    table = take_rows(objects.table, np.concatenate(origins))
    notes = np.concatenate([result.notes for result in results])
    originals = table["label"]
    if (notes != "").any():
        numeric = (name for name, values in table.items() if values.dtype.kind in "iuf")
        table |= {name: np.where(notes == "", table[name], np.nan) for name in numeric}
        table |= identity_columns(frames, table["class"]) | measure_columns(frames, objects.image, parallel_map)
    return replace(objects, frames=frames, table=table | {"original_label": originals, "mended": notes})
