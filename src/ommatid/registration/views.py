"""What the cells see: two images on one grid, with their local contrast evened out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.compiled.imaging import blur
from ommatid.registration.pyramid import ImagePyramid, zoom

_WINDOW = 3.0


def normalised(images: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Detail over local contrast, from the pixels ``inside`` alone, so that a border is the same in both images."""
    mask = inside.astype(np.float32)
    narrow, wide = mask / (blur(mask, 0.7) + 1e-9), mask / (blur(mask, _WINDOW) + 1e-9)
    smooth = blur(images * mask, 0.7) * narrow
    detail = smooth - blur(smooth, _WINDOW) * wide
    power = detail * detail
    floor = 0.01 * power.sum(axis=(-2, -1), keepdims=True) / (mask.sum(axis=(-2, -1), keepdims=True) + 1) + 1e-8
    return detail / np.sqrt(blur(power, _WINDOW) * wide + floor)


def gradients(images: np.ndarray) -> np.ndarray:
    """Central differences in x and y along a new first axis; zero on the border."""
    result = np.zeros((2, *images.shape), np.float32)
    np.subtract(images[..., 2:], images[..., :-2], out=result[0, ..., 1:-1])
    np.subtract(images[..., 2:, :], images[..., :-2, :], out=result[1, ..., 1:-1, :])
    result *= 0.5
    return result


def eroded(inside: np.ndarray) -> np.ndarray:
    """Where all four neighbours are inside too."""
    result = np.zeros_like(inside)
    result[..., 1:-1, 1:-1] = (
        inside[..., :-2, 1:-1] & inside[..., 2:, 1:-1] & inside[..., 1:-1, :-2] & inside[..., 1:-1, 2:]
    )
    return result


@dataclass
class Views:
    """Pairs of views (views, rows, columns): ``a`` is the template, ``b`` the other image warped onto it."""

    a: np.ndarray
    b: np.ndarray
    voting: np.ndarray

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray, inside: np.ndarray) -> "Views":
        a, b = normalised(np.stack(np.broadcast_arrays(a, b)), inside)
        return cls(a, b, eroded(inside))

    @classmethod
    def whole(cls, template: ImagePyramid, other: ImagePyramid, level: int, matrices: np.ndarray) -> "Views":
        """One level of the template, against ``other`` under each matrix."""
        image = template.levels[level]
        return cls.of(image, *other.sample(matrices @ zoom(2**level), image.shape))

    @cached_property
    def correlation(self) -> np.ndarray:
        """The local correlation of the two."""
        ab, aa, bb = blur(np.stack([self.a * self.b, self.a * self.a, self.b * self.b]), _WINDOW)
        return ab / np.sqrt(aa * bb + 0.001) * self.voting

    def merit(self) -> np.ndarray:
        """For ranking: each pair's mean evidence of being related, times the root of its overlap."""
        evidence = -np.log1p(-0.9 * self.correlation**2).sum(axis=(1, 2))
        return evidence / np.sqrt((self.voting.sum(axis=(1, 2)) + 1) * self.voting[0].size)

    def products(self) -> np.ndarray:
        """What Lucas-Kanade pools: gx gx, gx gy, gy gy, gx e, gy e and e e, weighted by the correlation.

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
                here, rho = left + 1, correlation[view, row, left + 1]
                sign = np.float32(1 if rho > 0 else -1)
                x = quarter * (
                    a[view, row, here + 1] - a[view, row, left] + sign * (b[view, row, here + 1] - b[view, row, left])
                )
                y = quarter * (
                    a[view, row + 1, here]
                    - a[view, row - 1, here]
                    + sign * (b[view, row + 1, here] - b[view, row - 1, here])
                )
                e = a[view, row, here] - sign * b[view, row, here]
                for plane, value in enumerate((x * x, x * y, y * y, x * e, y * e, e * e)):
                    products[plane, view, row, here] = sign * rho * value
