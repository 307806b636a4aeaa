"""What the cells see: two images on one grid, with their local contrast evened out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.compiled.imaging import LINEAR, blur
from ommatid.registration.motions import zoom
from ommatid.registration.pairs.pyramid import ImagePyramid

# The deviations, in pixels, of the blur against noise and of a cell's neighbourhood.
_SMOOTHING = 0.7
WINDOW = 3.0
# Local contrast counts as at least this share of the mean, so that flat areas stay flat.
_LEAST_POWER = 0.01


def detail_of(images: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the detail that is finer than a cell's neighbourhood, from the pixels ``inside`` alone.

    It comes with the factors that make a blur over that neighbourhood the mean of those pixels.
    """
    mask = inside.astype(np.float32)
    narrow = mask / (blur(mask, _SMOOTHING) + 1e-9)
    wide = mask / (blur(mask, WINDOW) + 1e-9)
    smooth = blur(images * mask, _SMOOTHING) * narrow
    return smooth - blur(smooth, WINDOW) * wide, wide


def normalised(images: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Detail over local contrast. Images that share their ``inside`` get the same border."""
    detail, to_mean = detail_of(images, inside)
    power = detail * detail
    count = inside.sum(axis=(-2, -1), keepdims=True, dtype=np.float32) + 1
    mean_power = power.sum(axis=(-2, -1), keepdims=True) / count
    return detail / np.sqrt(blur(power, WINDOW) * to_mean + (_LEAST_POWER * mean_power + 1e-8))


def gradients(images: np.ndarray) -> np.ndarray:
    """Central differences in x and y along a new first axis; zero on the border."""
    result = np.zeros((2, *images.shape), np.float32)
    np.subtract(images[..., 2:], images[..., :-2], out=result[0, ..., 1:-1])
    np.subtract(images[..., 2:, :], images[..., :-2, :], out=result[1, ..., 1:-1, :])
    result *= 0.5
    return result


def directions(images: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return the edges' directions as complex numbers.

    Their angles are doubled, so inverted contrast makes no difference.
    """
    x, y = gradients(images)
    weight = inside / (x * x + y * y + np.float32(0.05))
    field = np.empty(images.shape, np.complex64)
    field.real = (x * x - y * y) * weight
    field.imag = 2 * x * y * weight
    count = inside.sum(axis=(-2, -1), keepdims=True).clip(1).astype(np.float32)
    return field - field.sum(axis=(-2, -1), keepdims=True) / count * inside


def eroded(inside: np.ndarray) -> np.ndarray:
    """Return a mask of the pixels that are inside together with their four neighbours."""
    result = np.zeros_like(inside)
    vertical = inside[..., :-2, 1:-1] & inside[..., 2:, 1:-1]
    horizontal = inside[..., 1:-1, :-2] & inside[..., 1:-1, 2:]
    result[..., 1:-1, 1:-1] = inside[..., 1:-1, 1:-1] & vertical & horizontal
    return result


def block_sums(planes: np.ndarray, count: int) -> np.ndarray:
    """Return the sums over up to ``count`` blocks along each of the last two axes."""
    for axis in (-2, -1):
        starts = np.unique(np.arange(count) * planes.shape[axis] // count)
        planes = np.add.reduceat(planes, starts, axis)
    return planes


@dataclass
class ViewPairs:
    """Pairs of views (views, rows, columns): ``a`` is the template, ``b`` the other image warped onto it."""

    a: np.ndarray
    b: np.ndarray
    voting: np.ndarray

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray, inside: np.ndarray) -> "ViewPairs":
        """Make views from grey levels. ``a`` may be one image for all views, and may have gaps."""
        gaps = np.isnan(a)
        if gaps.any():
            a = np.where(gaps, np.float32(0), a)
            inside = inside & ~gaps
        a, b = normalised(np.stack(np.broadcast_arrays(a, b)), inside)
        return cls(a, b, eroded(inside))

    @classmethod
    def whole(
        cls, template: ImagePyramid, other: ImagePyramid, level: int, matrices: np.ndarray, order: int = LINEAR
    ) -> "ViewPairs":
        """Compare one level of the template with ``other`` under each matrix."""
        image = template.levels[level]
        return cls.of(image, *other.sample(matrices @ zoom(2**level), image.shape, order))

    @cached_property
    def correlation(self) -> np.ndarray:
        """The local correlation of the two."""
        ab, aa, bb = blur(np.stack([self.a * self.b, self.a * self.a, self.b * self.b]), WINDOW)
        return ab / np.sqrt(aa * bb + 0.001) * self.voting

    def merit(self) -> np.ndarray:
        """Return a score to rank each pair by: its mean evidence of being related, times the root of its overlap."""
        evidence = -np.log1p(-0.9 * self.correlation**2).sum(axis=(1, 2))
        return evidence / np.sqrt((self.voting.sum(axis=(1, 2)) + 1) * self.voting[0].size)

    def products(self) -> np.ndarray:
        """Return what Lucas-Kanade pools: gx gx, gx gy, gy gy, gx e, gy e and e e, weighted by the correlation.

        g is the mean gradient and e the difference. Where the correlation is negative, ``b`` is inverted first.
        """
        products = np.zeros((6, *self.a.shape), np.float32)
        _products(self.a, self.b, self.correlation, products)
        return products


@kernel
def _products(a: np.ndarray, b: np.ndarray, correlation: np.ndarray, products: np.ndarray) -> None:
    quarter = np.float32(0.25)
    for view in range(len(a)):
        for row in range(1, a.shape[1] - 1):
            for left in range(a.shape[2] - 2):
                here, right = left + 1, left + 2
                rho = correlation[view, row, here]
                sign = np.float32(1 if rho > 0 else -1)
                a_across = a[view, row, right] - a[view, row, left]
                b_across = b[view, row, right] - b[view, row, left]
                a_down = a[view, row + 1, here] - a[view, row - 1, here]
                b_down = b[view, row + 1, here] - b[view, row - 1, here]
                x = quarter * (a_across + sign * b_across)
                y = quarter * (a_down + sign * b_down)
                e = a[view, row, here] - sign * b[view, row, here]
                for plane, value in enumerate((x * x, x * y, y * y, x * e, y * e, e * e)):
                    products[plane, view, row, here] = sign * rho * value
