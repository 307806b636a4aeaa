"""Compiled blur, resizing and warping, which registration and detection spend their time in."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ommatid.compiled.compiler import helper, inlined, kernel
from ommatid.compiled.vectors import LANES, add_scaled, aligned_zeros, load_four_sums, store_sums

Array = np.ndarray
NEAREST, LINEAR, CUBIC = 0, 1, 3
_RUN = 4 * LANES


@lru_cache(maxsize=64)
def _gaussian(sigma: float) -> Array:
    reach = max(1, round(2.5 * sigma))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def blur(images: Array, sigma: float) -> Array:
    """Blur the last two axes with a Gaussian that is cut at 2.5 sigma. Beyond the border are zeros."""
    planes = np.require(images, np.float32, ["C", "W"]).reshape(-1, *images.shape[-2:])
    result = np.empty_like(planes)
    _blur(planes, _gaussian(sigma), result)
    return result.reshape(images.shape)


@helper
def _filter(source: Array, step: int, taps: Array, target: Array, start: int, count: int) -> None:
    zero = len(source) - _RUN
    for at in range(0, count, _RUN):
        sums = load_four_sums(source, zero, LANES)
        for tap in range(len(taps)):
            sums = add_scaled(sums, source, at + tap * step, LANES, taps[tap])
        store_sums(target, start + at, LANES, sums)


@kernel
def _blur(planes: Array, taps: Array, result: Array) -> None:
    """Blur the planes. Rows lie end to end with zeros between them, so each direction is one long run of vectors."""
    _, height, width = planes.shape
    reach = len(taps) // 2
    pitch = width + reach
    size = (height + 2 * reach) * pitch + 3 * _RUN + 2 * reach
    padded, across, down = aligned_zeros(size), aligned_zeros(size), aligned_zeros(size)
    for plane in range(len(planes)):
        for y in range(height):
            source, row = planes[plane, y], padded[y * pitch + reach :]
            for x in range(width):
                row[x] = source[x]
        _filter(padded, 1, taps, across, reach * pitch, height * pitch)
        across[(height + reach) * pitch :] = 0
        _filter(across, pitch, taps, down, 0, height * pitch)
        for y in range(height):
            source, row = down[y * pitch :], result[plane, y]
            for x in range(width):
                row[x] = source[x]


@kernel
def halve(image: Array) -> Array:
    """Blur with 1-4-6-4-1, repeating the border, and keep the even pixels: pixel i was pixel 2i."""
    height, width = image.shape
    result = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    row = np.empty(width + 4, np.float32)
    four, six = np.float32(4), np.float32(6)
    for y in range(len(result)):
        a, b, c = image[max(2 * y - 2, 0)], image[max(2 * y - 1, 0)], image[2 * y]
        d, e = image[min(2 * y + 1, height - 1)], image[min(2 * y + 2, height - 1)]
        for x in range(width):
            row[x + 2] = a[x] + e[x] + four * (b[x] + d[x]) + six * c[x]
        row[0] = row[1] = row[2]
        row[-1] = row[-2] = row[-3]
        for x in range(result.shape[1]):
            total = row[2 * x] + row[2 * x + 4] + four * (row[2 * x + 1] + row[2 * x + 3]) + six * row[2 * x + 2]
            result[y, x] = total / np.float32(256)
    return result


def resize(planes: Array, shape: Sequence[int] | Array) -> Array:
    """Resize (planes, rows, columns) by linear interpolation, which is widened to average where it shrinks."""
    result = np.empty((len(planes), *shape), np.float32)
    down, across = (_triangles(int(old), int(new)) for old, new in zip(planes.shape[1:], shape, strict=True))
    _resize(np.require(planes, np.float32, ["C", "W"]), *down, *across, result)
    return result


@lru_cache(maxsize=64)
def _triangles(old: int, new: int) -> tuple[Array, Array]:
    """Return the old pixels that make each new one, and their weights, as (taps, new)."""
    centres, reach = (np.arange(new) + 0.5) * old / new - 0.5, max(1.0, old / new)
    places = np.floor(centres - reach) + 1 + np.arange(np.ceil(2 * reach))[:, None]
    weights = (1 - np.abs(places - centres) / reach).clip(0) * ((places >= 0) & (places < old))
    return places.clip(0, old - 1).astype(np.uint32), (weights / weights.sum(axis=0)).astype(np.float32)


@helper
def _mix_rows(image: Array, rows: Array, weights: Array, y: int, target: Array) -> None:
    target[:] = 0
    for tap in range(len(rows)):
        source, weight = image[rows[tap, y]], weights[tap, y]
        for x in range(len(target)):
            target[x] += weight * source[x]


@helper
def _mix_columns(source: Array, columns: Array, weights: Array, target: Array) -> None:
    target[:] = 0
    for tap in range(len(columns)):
        for x in range(len(target)):
            target[x] += weights[tap, x] * source[columns[tap, x]]


@kernel
def _resize(planes: Array, rows: Array, down: Array, columns: Array, across: Array, result: Array) -> None:
    """Mixing columns is the slow pass, so it runs on the side with fewer rows."""
    height, width = planes.shape[1:]
    line = np.empty(width, np.float32)
    wide = np.empty((height if height < result.shape[1] else 0, result.shape[2]), np.float32)
    for plane in range(len(planes)):
        for y in range(len(wide)):
            _mix_columns(planes[plane, y], columns, across, wide[y])
        for y in range(result.shape[1]):
            if len(wide):
                _mix_rows(wide, rows, down, y, result[plane, y])
            else:
                _mix_rows(planes[plane], rows, down, y, line)
                _mix_columns(line, columns, across, result[plane, y])


def warp(image: Array, matrices: Array, shape: tuple[int, ...], order: int, margin: float = 0.0) -> tuple[Array, Array]:
    """Sample an image once for each matrix, which maps an output pixel's (x, y, 1) into it.

    Returns the samples, with the border repeated, and where they lie within ``margin`` of its outer pixels' centres.
    """
    samples = np.empty((len(matrices), *shape), np.float32)
    inside = np.empty((len(matrices), *shape), np.bool_)
    _warp(
        np.require(image, np.float32, ["C", "W"]),
        np.require(matrices, float, ["C", "W"]),
        order,
        margin + 1e-6,
        samples,
        inside,
    )
    return samples, inside


def remap(image: Array, x: Array, y: Array, order: int, margin: float = 0.0) -> tuple[Array, Array]:
    """Do as `warp` does, but at the points (``x``, ``y``), which are arrays of one shape."""
    samples = np.empty(x.shape, np.float32)
    inside = np.empty(x.shape, np.bool_)
    _remap(
        np.require(image, np.float32, ["C", "W"]),
        np.require(x, float, ["C", "W"]).ravel(),
        np.require(y, float, ["C", "W"]).ravel(),
        order,
        margin + 1e-6,
        samples.ravel(),
        inside.ravel(),
    )
    return samples, inside


@helper
def _cubic(a: np.float32, b: np.float32, c: np.float32, d: np.float32, t: np.float32) -> np.float32:
    """Catmull-Rom, between ``b`` and ``c``."""
    two, three = np.float32(2), np.float32(3)
    return b + t / two * (c - a + t * (two * (a - b) + three * (c - b) + c - d + t * (three * (b - c) + d - a)))


@inlined
def _is_inside(image: Array, x: float, y: float, margin: float) -> bool:
    return (x >= -margin) & (x <= image.shape[1] - 1 + margin) & (y >= -margin) & (y <= image.shape[0] - 1 + margin)


@inlined
def _interpolate(image: Array, x: float, y: float, order: int) -> np.float32:
    bottom, right = image.shape[0] - 1, image.shape[1] - 1
    x = min(x, right) if x > 0 else 0.0
    y = min(y, bottom) if y > 0 else 0.0
    i, j = int(y), int(x)
    u, v = np.float32(x - j), np.float32(y - i)
    # Unsigned indices spare the check for negative ones.
    i1, j1 = np.uintp(i), np.uintp(j)
    i2, j2 = np.uintp(min(i + 1, bottom)), np.uintp(min(j + 1, right))
    if order == NEAREST:
        return image[i2 if v > 0.5 else i1, j2 if u > 0.5 else j1]
    if order == LINEAR:
        upper = image[i1, j1] + u * (image[i1, j2] - image[i1, j1])
        return upper + v * (image[i2, j1] + u * (image[i2, j2] - image[i2, j1]) - upper)
    i0, j0 = np.uintp(max(i - 1, 0)), np.uintp(max(j - 1, 0))
    i3, j3 = np.uintp(min(i + 2, bottom)), np.uintp(min(j + 2, right))
    a = _cubic(image[i0, j0], image[i0, j1], image[i0, j2], image[i0, j3], u)
    b = _cubic(image[i1, j0], image[i1, j1], image[i1, j2], image[i1, j3], u)
    c = _cubic(image[i2, j0], image[i2, j1], image[i2, j2], image[i2, j3], u)
    d = _cubic(image[i3, j0], image[i3, j1], image[i3, j2], image[i3, j3], u)
    return _cubic(a, b, c, d, v)


@kernel
def _warp(image: Array, matrices: Array, order: int, margin: float, samples: Array, inside: Array) -> None:
    for view, m in enumerate(matrices):
        has_perspective = m[2, 0] != 0 or m[2, 1] != 0 or m[2, 2] != 1
        for row in range(samples.shape[1]):
            for column in range(samples.shape[2]):
                x = m[0, 0] * column + m[0, 1] * row + m[0, 2]
                y = m[1, 0] * column + m[1, 1] * row + m[1, 2]
                if has_perspective:
                    # What lies beyond the horizon goes far outside.
                    depth = max(m[2, 0] * column + m[2, 1] * row + m[2, 2], 1e-12)
                    x, y = x / depth, y / depth
                inside[view, row, column] = _is_inside(image, x, y, margin)
                samples[view, row, column] = _interpolate(image, x, y, order)


@kernel
def _remap(image: Array, x: Array, y: Array, order: int, margin: float, samples: Array, inside: Array) -> None:
    for point in range(len(x)):
        inside[point] = _is_inside(image, x[point], y[point], margin)
        samples[point] = _interpolate(image, x[point], y[point], order)


def similarity(scale: float, angle: float, centre: Array, target: Array) -> Array:
    """Return the matrix that scales and turns about the point ``centre``, and puts that at ``target``."""
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    matrix[:2, 2] = target - matrix[:2, :2] @ centre
    return matrix


def centre_of(shape: tuple[int, ...]) -> Array:
    """Return the (x, y) of an image's middle."""
    return (np.array(shape[1::-1]) - 1) / 2
