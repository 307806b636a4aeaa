"""What a registration returns. A failure has another type than a success, so it cannot be used as one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ommatid.compiled import imaging
from ommatid.errors import InputError
from ommatid.intensity.planes import check_image
from ommatid.io.arrays import as_pixels

if TYPE_CHECKING:
    from skimage.transform import ProjectiveTransform


@dataclass(frozen=True, eq=False)
class Registration:
    """How a moving image lies relative to a reference.

    Parameters
    ----------
    matrix : ndarray of shape (3, 3)
        It maps a reference pixel's (x, y, 1) to the same point in the moving image.
    confidence : float
        From 0.5, at the limit of what unrelated images can reach, towards 1.
    shape : tuple of int
        The reference's rows and columns.
    motion : {"translation", "rigid", "similarity", "affine"}
        The kind of transform.
    """

    matrix: np.ndarray
    confidence: float
    shape: tuple[int, ...]
    motion: str = "affine"

    @property
    def transform(self) -> "ProjectiveTransform":
        """The matrix as a scikit-image transform, for `skimage.transform.warp` and for points."""
        from skimage import transform

        kinds = {"similarity": transform.SimilarityTransform, "affine": transform.AffineTransform}
        return kinds.get(self.motion, transform.EuclideanTransform)(matrix=self.matrix)

    def summary(self) -> tuple[float, ...]:
        """Tell how the scene moved.

        Returns
        -------
        tuple of float
            Its middle's shift in x and y, in pixels; its clockwise turn in degrees; and its scale.
        """
        (a, b), (c, d) = self.matrix[:2, :2]
        shift = ((self.matrix - np.eye(3)) @ [*imaging.centre_of(self.shape), 1])[:2]
        return *shift.tolist(), float(np.degrees(np.arctan2(c - b, a + d))), float(abs(a * d - b * c) ** 0.5)

    def apply(self, moving: np.ndarray, *, nearest: bool = False) -> np.ndarray:
        """Bring the moving image, or another channel of it, onto the reference's grid.

        Parameters
        ----------
        moving : array_like of shape (rows, columns) or (rows, columns, channels)
            Of the moving image's size.
        nearest : bool
            Do not interpolate, for labels, which must keep their values. Otherwise interpolation is cubic.

        Returns
        -------
        ndarray
            Of the reference's size and the image's type, and within each channel's range.
            What lies outside gets the value nearest zero.

        Raises
        ------
        InputError
            If it is not an image, or holds NaN.
        """
        moving = np.asarray(moving) if nearest else as_pixels(moving, "the image")
        check_image(moving, "the image")
        if moving.dtype.kind == "f" and not np.isfinite(moving).all():
            raise InputError("the image holds NaN or infinite values; replace them with numbers")
        if moving.ndim == 3:
            return np.dstack([self.apply(channel, nearest=nearest) for channel in np.moveaxis(moving, 2, 0)])
        low, high = moving.min(), moving.max()
        values, exact = moving, nearest or moving.dtype == bool
        if exact:  # Float32 holds small indices exactly, whatever the values are.
            table, values = np.unique(moving, return_inverse=True)
        offset = float(low) if not exact and np.result_type(moving, np.float32) != np.float32 else 0.0
        order = imaging.NEAREST if exact else imaging.CUBIC
        (samples,), (inside,) = imaging.warp(
            values - offset if offset else values, self.matrix[None], self.shape, order, 0.5
        )
        if exact:
            result = table[samples.astype(np.intp)]
        else:
            samples = (samples + np.float64(offset) if offset else samples).clip(float(low), float(high))
            result = (samples if moving.dtype.kind == "f" else np.rint(samples)).astype(moving.dtype)
        result[~inside] = np.clip(0, float(low), float(high))
        return result


@dataclass(frozen=True)
class FailedRegistration:
    """A registration that found nothing to trust. It is falsy, and has no transform.

    Parameters
    ----------
    reason : str
        Why, in words.
    confidence : float
        That of the best attempt, which is below 0.5.
    """

    reason: str
    confidence: float = 0.0

    def __bool__(self) -> bool:
        return False


Outcome = Registration | FailedRegistration
