"""Trying every shift at once, by FFT, for each of many turns and scales."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from ommatid.compiled import imaging
from ommatid.registration.motions import zoom
from ommatid.registration.pairs.comparison import directions, eroded, normalised
from ommatid.registration.pairs.pyramid import ImagePyramid

_LARGEST_SIDE = 400
# Shifts that leave less than this share of the largest overlap are not tried.
_LEAST_OVERLAP = 0.3
# Peaks lie further apart than this many pixels.
_PEAK_REACH = 2


class Hit(NamedTuple):
    """A matrix, and how well the edges agree under it."""

    score: float
    matrix: np.ndarray


def sweep(
    template: ImagePyramid, other: ImagePyramid, scales: Sequence[float], angles: int, keep: int, side: int = 50
) -> np.ndarray:
    """Return the best ``keep`` matrices, each with the best shift for its scale and angle."""
    hits = [hit for scale in scales for hit in Sweep(template, other, scale * np.eye(2), angles, side).best(keep)]
    hits.sort(key=lambda hit: -hit.score)
    return np.array([hit.matrix for hit in hits[:keep]])


class Sweep:
    """How well the template's edges agree with the other image's under a 2x2 matrix, and then any turn and shift.

    ``angles`` is 1, or a multiple of 4. The template is reduced to a mean side of ``side`` pixels.
    """

    def __init__(self, template: ImagePyramid, other: ImagePyramid, linear: np.ndarray, angles: int, side: int) -> None:
        scale = abs(np.linalg.det(linear)) ** 0.5
        self._factor = min(1, side / (template.side * scale), _LARGEST_SIDE / other.side)
        self._centre = template.centre
        origin = np.zeros(2)
        turns = [imaging.similarity(1, 2 * np.pi * turn / angles, origin, origin)[:2, :2] for turn in range(angles)]
        self._linears = np.array(turns) @ linear

        fields, cover = self._template_fields(template, scale)
        image, known = _reduced(other, self._factor)
        # Half of the padding is enough, since shifts with little overlap are not tried.
        size = [fft.next_fast_len(a + b - min(a, b) // 2) for a, b in zip(image.shape, cover.shape, strict=True)]
        overlap = fft.irfft2(fft.rfft2(cover, size).conj() * fft.rfft2(known, size), size)
        weights = (overlap > _LEAST_OVERLAP * overlap.max()) / np.sqrt(overlap.clip(1)) / np.prod(size)

        spectra = fft.fft(fft.fft(fields, size[1]), size[0], axis=1)
        spectra *= fft.fft2(directions(image, eroded(known)), size).conj()
        self._matches = fft.fft2(spectra, overwrite_x=True).real * weights.astype(np.float32)
        self._middle = imaging.centre_of(cover.shape)
        self._gap = imaging.centre_of(image.shape) - self._middle

    def best(self, count: int) -> list[Hit]:
        """Return the best angles, each with its best shift."""
        scores = self._matches.max(axis=(1, 2))
        return [self._hit(turn, self._matches[turn].argmax()) for turn in np.argsort(-scores, kind="stable")[:count]]

    def unturned(self, count: int) -> list[Hit]:
        """Return the best shifts without a rotation."""
        return [self._hit(0, place) for place in peaks(self._matches[0], count)]

    def _hit(self, turn: int, place: np.integer) -> Hit:
        matches = self._matches[turn]
        row, column = np.unravel_index(place, matches.shape)
        # Shifts wrap around; take the one that puts the two middles nearest.
        period = np.array(matches.shape[::-1])
        shift = (np.array([column, row]) - self._gap + period / 2) % period - period / 2 + self._gap
        matrix = np.eye(3)
        matrix[:2, :2] = self._linears[turn]
        matrix[:2, 2] = (self._middle + shift) / self._factor - self._linears[turn] @ self._centre
        return Hit(float(matches[row, column]), matrix)

    def _template_fields(self, template: ImagePyramid, scale: float) -> tuple[np.ndarray, np.ndarray]:
        """Return its edges' directions at each rotation, and how much of each pixel it covers on average."""
        small, known = _reduced(template, self._factor * scale)
        is_turned = len(self._linears) > 1
        canvas = (min(max(small.shape), 2 * int(small.size**0.5)),) * 2 if is_turned else small.shape

        backwards = scale * np.linalg.inv(self._linears[: max(1, len(self._linears) // 4)])
        matrices = np.tile(np.eye(3), (len(backwards), 1, 1))
        matrices[:, :2, :2] = backwards
        matrices[:, :2, 2] = template.centre * self._factor * scale - backwards @ imaging.centre_of(canvas)
        turned, inside = imaging.warp(small, matrices, canvas, imaging.LINEAR)
        if template.has_gaps:
            inside &= imaging.warp(known, matrices, canvas, imaging.NEAREST)[0] > 0

        fields = directions(turned, eroded(inside))
        cover = inside.mean(axis=0)
        if not is_turned:
            return fields, cover
        # A quarter turn needs no resampling, and negates a doubled angle.
        quarters = [np.rot90(fields, -quarter, (1, 2)) * (-1) ** quarter for quarter in range(4)]
        return np.concatenate(quarters), (cover + np.rot90(cover)) / 2


def _reduced(pyramid: ImagePyramid, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the image with its contrast evened out, and where it is known."""
    shape = tuple(max(3, int((side - 1) * factor) + 1) for side in pyramid.shape)
    (samples,), (known,) = pyramid.sample(zoom(1 / factor)[None], shape)
    return normalised(samples, known), known if pyramid.has_gaps else np.ones(shape, bool)


def peaks(matches: np.ndarray, count: int) -> list[np.integer]:
    """Return the flat indices of the highest values that are not beside each other. The borders wrap around."""
    matches = matches.copy()
    around = np.arange(-_PEAK_REACH, _PEAK_REACH + 1)
    places: list[np.integer] = []
    for _ in range(count):
        places.append(matches.argmax())
        row, column = np.unravel_index(places[-1], matches.shape)
        matches[np.ix_((row + around) % matches.shape[0], (column + around) % matches.shape[1])] = -np.inf
    return places
