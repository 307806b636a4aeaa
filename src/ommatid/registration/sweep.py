"""Trying every shift at once, by FFT, for each of many turns and scales."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from ommatid.compiled import imaging
from ommatid.registration.pyramid import ImagePyramid, zoom
from ommatid.registration.views import eroded, gradients, normalised

_LARGEST_SIDE = 400


def directions(images: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The edges' directions as complex numbers, with angles doubled so that inverted contrast makes no difference."""
    x, y = gradients(images)
    weight = inside / (x * x + y * y + np.float32(0.05))
    field = np.empty(images.shape, np.complex64)
    field.real, field.imag = (x * x - y * y) * weight, 2 * x * y * weight
    return (
        field
        - field.sum(axis=(-2, -1), keepdims=True)
        / inside.sum(axis=(-2, -1), keepdims=True).clip(1).astype(np.float32)
        * inside
    )


def sweep(
    template: ImagePyramid, other: ImagePyramid, scales: Sequence[float], angles: int, keep: int, side: int = 50
) -> np.ndarray:
    """The best ``keep`` matrices, each with the best shift for its scale and angle.

    ``angles`` is 1, or a multiple of 4. The template is reduced to a mean side of ``side`` pixels.
    """
    found = [hit for scale in scales for hit in _sweep_scale(template, other, scale, angles, side)]
    return np.array(
        [
            imaging.similarity(scale, angle, template.centre, at)
            for _, scale, angle, at in sorted(found, key=lambda hit: -hit[0])[:keep]
        ]
    )


def _reduced(pyramid: ImagePyramid, factor: float) -> np.ndarray:
    shape = tuple(max(3, int((side - 1) * factor) + 1) for side in pyramid.shape)
    return normalised(*pyramid.sample(zoom(1 / factor)[None], shape))[0]


def _sweep_scale(
    template: ImagePyramid, other: ImagePyramid, scale: float, count: int, side: int
) -> list[tuple[float, float, float, np.ndarray]]:
    factor = min(1, side / (template.side * scale), _LARGEST_SIDE / other.side)
    image, small = _reduced(other, factor), _reduced(template, factor * scale)
    canvas = (min(max(small.shape), 2 * int(small.size**0.5)),) * 2 if count > 1 else small.shape
    middle, angles = imaging.centre_of(canvas), np.arange(count) * 2 * np.pi / count
    turns = [
        imaging.similarity(1, -angle, middle, template.centre * factor * scale)
        for angle in angles[: max(1, count // 4)]
    ]
    turned, inside = imaging.warp(small, np.array(turns), canvas, imaging.LINEAR)
    fields, cover = directions(turned, eroded(inside)), inside.mean(axis=0)
    if count > 1:  # A quarter turn needs no resampling, and negates a doubled angle.
        fields = np.concatenate([np.rot90(fields, -quarter, (1, 2)) * (-1) ** quarter for quarter in range(4)])
        cover = (cover + np.rot90(cover)) / 2

    size = [fft.next_fast_len(a + b - min(a, b) // 2) for a, b in zip(image.shape, canvas, strict=True)]
    whole = np.ones(image.shape, bool)
    spectra = fft.fft(fft.fft(fields, size[1]), size[0], axis=1)
    spectra *= fft.fft2(directions(image, eroded(whole)), size).conj()
    overlap = fft.irfft2(fft.rfft2(cover, size).conj() * fft.rfft2(whole, size), size)
    weights = ((overlap > 0.3 * overlap.max()) / np.sqrt(overlap.clip(1)) / np.prod(size)).astype(np.float32)
    matches = (fft.fft2(spectra, overwrite_x=True).real * weights).reshape(count, -1)

    # Shifts wrap around; take the one that puts the two middles nearest.
    peaks = matches.argmax(axis=1)
    gap = imaging.centre_of(image.shape) - middle
    period = np.array(size[::-1])
    shifts = (np.column_stack(np.unravel_index(peaks, size)[::-1]) - gap + period / 2) % period - period / 2 + gap
    return [
        (float(match[peak]), scale, angle, (middle + shift) / factor)
        for match, peak, angle, shift in zip(matches, peaks, angles, shifts, strict=True)
    ]
