"""Whether an alignment is the only one. A repeating, symmetric or mirrored scene agrees well under a wrong one too."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ommatid.compiled import imaging
from ommatid.registration.motions import restricted, shifts, simpler, with_unit_depth
from ommatid.registration.pairs.comparison import ViewPairs
from ommatid.registration.pairs.confidence import edge_matches, matches_a_few_objects
from ommatid.registration.pairs.refine import Pairing
from ommatid.registration.pairs.sweep import Sweep, peaks

# A start is followed up if its edges agree this well, compared with the alignment's own.
_PROMISING = 0.55
_STARTS_OF_A_KIND = 3
_ANGLES = 36
_SWEEP_SIDE = 40
# An alignment is plainly worse than another if its agreement is under this share of the other's.
_PLAINLY_WORSE = 0.7
# Among a few objects, it is also worse if it matches under this share of what the other does.
_FEWER = 0.8
# Among close ones, a pixel goes to the one that leaves e times less of it unexplained than any other does.
# The winner needs this many times the pixels that it loses, and more than a speck.
_MAJORITY = 4
_SPECK = 40
# Matrices that are under this many pixels of the judged level apart are the same alignment.
_SAME = 2.0
_MOST_CHANGES = 3


class Contest(NamedTuple):
    """The best ``matrix``, and any others that fit about as well."""

    matrix: np.ndarray
    equals: list[np.ndarray]


def contest(pairing: Pairing, matrix: np.ndarray, guesses: Sequence[np.ndarray] = ()) -> Contest:
    """Set a settled matrix against its rivals and any ``guesses``. One that beats it meets its own."""
    for _ in range(_MOST_CHANGES):
        field = _joined(pairing, [matrix], chain(guesses, _starts(pairing, matrix)))
        best = contenders(pairing, field)
        if len(best) > 1 and not matches_a_few_objects(pairing, best[0]):
            # Only what does not repeat can tell these apart. Around a few objects, that would be mere noise.
            field = _joined(pairing, best, (_by_blemishes(pairing, candidate) for candidate in best))
            best = contenders(pairing, field)
        if len(best) > 1 or best[0] is matrix:
            return Contest(best[0], best[1:])
        beaten, matrix = matrix, best[0]
    return Contest(matrix, [beaten])


def contenders(pairing: Pairing, matrices: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return those of some settled matrices that fit about equally and best, in their order."""
    left = list(matrices)
    for level in sorted({pairing.template.level_near(side) for side in (128, 256)}, reverse=True):
        if len(left) > 1:
            left = [left[number] for number in _best_at(level, pairing, np.array(left))]
    return left


def is_mirrored(pairing: Pairing, matrix: np.ndarray) -> bool:
    """Say whether the template's mirror image fits clearly better."""
    linear = _linear(pairing, matrix)
    (unmirrored,) = Sweep(pairing.template, pairing.other, linear, 1, _SWEEP_SIDE).best(1)
    angles = 4 if pairing.motion == "translation" else _ANGLES
    hits = Sweep(pairing.template, pairing.other, linear * [-1, 1], angles, _SWEEP_SIDE).best(_STARTS_OF_A_KIND)
    starts = [hit.matrix for hit in hits if hit.score >= _PROMISING * unmirrored.score]
    if not starts:
        return False
    (start,) = pairing.compete(np.array(starts), 64, 3, 1)
    mirrored = pairing.settle(start)
    best = contenders(pairing, [matrix, mirrored])
    return len(best) == 1 and best[0] is mirrored


def are_same(pairing: Pairing, one: np.ndarray, another: np.ndarray) -> bool:
    """Say whether two settled matrices would be finished alike."""
    return pairing.distance(one, another) < _SAME * 2 ** pairing.template.level_near(128)


def strong_shifts(pairing: Pairing) -> np.ndarray:
    """Return the shifts under which the edges agree nearly as well as under any, as matrices, the smallest first."""
    level = pairing.template.level_near(128)
    matches = edge_matches(pairing.views(np.eye(3)[None], level))
    is_peak = matches == ndimage.maximum_filter(matches, 5, mode="wrap")
    is_strong = matches >= min(matches.max(), _PROMISING * matches.max())
    found = _shifts_at(np.flatnonzero(is_peak & is_strong), matches.shape, level)
    return found[np.argsort(np.hypot(found[:, 0, 2], found[:, 1, 2]), kind="stable")]


def _joined(pairing: Pairing, field: Sequence[np.ndarray], starts: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Return the known candidates, and the new alignments that these starts lead to."""
    field = list(field)
    for start in starts:
        if not any(are_same(pairing, start, known) for known in field):
            rival = pairing.settle(start)
            if not any(are_same(pairing, rival, known) for known in field):
                field.append(rival)
    return field


def _starts(pairing: Pairing, matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Yield other candidates: shifts by a fine pattern's period, and then coarser shifts and rotations."""
    level = pairing.template.level_near(128)
    matches = edge_matches(pairing.views(matrix[None], level))
    places = [
        place for place in peaks(matches, 2 + _STARTS_OF_A_KIND) if matches.flat[place] >= _PROMISING * matches.max()
    ]
    nearby = _shifts_at(places, matches.shape, level)
    yield from with_unit_depth(matrix @ nearby, pairing.template.shape, pairing.motion)

    angles = 1 if pairing.motion == "translation" else _ANGLES
    sweep = Sweep(pairing.template, pairing.other, _linear(pairing, matrix), angles, _SWEEP_SIDE)
    unturned = sweep.unturned(1 + _STARTS_OF_A_KIND)
    hits = unturned + sweep.best(3 + _STARTS_OF_A_KIND)
    starts = [hit.matrix for hit in hits if hit.score >= _PROMISING * unturned[0].score]
    starts = [start for start in starts if not _is_beside(pairing, start, matrix)]
    if starts:
        # The matrix competes too, or the starts that slide back to it would take the others' places.
        yield from pairing.compete(np.array([matrix, *starts]), 64, 3, 1 + _STARTS_OF_A_KIND)


def _linear(pairing: Pairing, matrix: np.ndarray) -> np.ndarray:
    return restricted(matrix, pairing.template.shape, simpler(pairing.motion, "affine"))[:2, :2]


def _is_beside(pairing: Pairing, start: np.ndarray, matrix: np.ndarray) -> bool:
    """Say whether a sweep's hit is the matrix itself, to within the sweep's own pixels."""
    return pairing.distance(start, matrix) < 1.5 * pairing.template.side / _SWEEP_SIDE


def _by_blemishes(pairing: Pairing, matrix: np.ndarray) -> np.ndarray:
    """Return the matrix, shifted by phase correlation.

    A pattern that repeats has few frequencies, and little say in that.
    """
    level = pairing.template.level_near(128)
    views = pairing.views(matrix[None], level, imaging.CUBIC)
    taper = imaging.blur(views.voting[0], 4.0) ** 4
    spectrum = fft.rfft2(views.a[0] * taper).conj() * fft.rfft2(views.b[0] * taper)
    matches = fft.irfft2(spectrum / (np.abs(spectrum) + 1e-9), taper.shape)
    # The pattern itself agrees as the matrix stands.
    matches[np.ix_([-1, 0, 1], [-1, 0, 1])] = 0
    (shift,) = _shifts_at([matches.argmax()], matches.shape, level)
    return with_unit_depth(matrix @ shift, pairing.template.shape, pairing.motion)


def _shifts_at(places: Sequence[np.integer] | np.ndarray, shape: tuple[int, ...], level: int) -> np.ndarray:
    """Return the matrices for flat indices into a correlation that wraps around."""
    rows, columns = np.unravel_index(np.array(places, int), shape)
    down, across = (fft.fftfreq(side, 1 / side) for side in shape)
    return shifts(np.column_stack([across[columns], down[rows]]) * 2**level)


def _best_at(level: int, pairing: Pairing, matrices: np.ndarray) -> np.ndarray:
    """Return the numbers of the matrices that fit about equally and best."""
    views = pairing.views(matrices, level, imaging.CUBIC)
    # This rises by 1 where e times less is unexplained. Resampling alone leaves a fiftieth.
    agreement = -np.log1p(-0.98 * views.correlation**2)
    numbers = range(len(agreement))
    close = np.array(
        [number for number in numbers if not any(_is_worse(agreement, views, number, other) for other in numbers)]
    )
    margin = 1
    if len(close) > 1:
        matched = (agreement[close] > 1).mean(axis=(1, 2))
        # Any two objects fit any other two, so among a few, what counts is how many are matched, wherever they lie.
        if matches_a_few_objects(pairing, matrices[close[matched.argmax()]]):
            close = close[matched >= _FEWER * matched.max()]
            # On so few pixels, noise does not even out.
            margin = 2
    if len(close) < 2:
        return close if len(close) else np.array(numbers)

    # Beating one rival may only mean that it has put a blemish there. Beating several means explaining one.
    agreement = agreement[close]
    voting = views.voting[close]
    is_contested = voting & (voting.sum(axis=0) >= min(3, len(close)))
    runner_up = np.sort(agreement, axis=0)[-2]
    won = np.count_nonzero((agreement > runner_up + margin) & is_contested, axis=(1, 2))
    winner = won.argmax()

    # Some shift always brings a few blemishes together, but then it misses the others.
    others = np.sort(np.delete(agreement, winner, axis=0), axis=0)
    lost = np.count_nonzero((agreement[winner] < others[-min(2, len(others))] - margin) & is_contested[winner])
    against = max(lost, np.sort(won)[-2])
    # It could also have pushed those out of the overlap.
    overlaps = voting.sum(axis=(1, 2))
    is_clear = won[winner] > _MAJORITY * against + _SPECK and 2 * overlaps[winner] > overlaps.max()
    return close[[winner]] if is_clear else close


def _is_worse(agreement: np.ndarray, views: ViewPairs, one: int, another: int) -> bool:
    """Say whether ``one`` is plainly worse where both lie. If they share little, each is judged where it lies."""
    both = views.voting[one] & views.voting[another]
    if np.count_nonzero(both) < 0.25 * np.count_nonzero(views.voting[one]):
        both[:] = True
    return bool(agreement[one][both].sum() < _PLAINLY_WORSE * agreement[another][both].sum())
