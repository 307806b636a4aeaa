"""What a registration returns. A failure has another type than a success, so it cannot be used as one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ommatid.compiled import imaging
from ommatid.errors import InputError
from ommatid.intensity.planes import check_image
from ommatid.io.arrays import as_pixels
from ommatid.registration.elastic.sheet import Sheet
from ommatid.registration.motions import mapped, restricted
from ommatid.registration.resample import between_planes, resampled
from ommatid.threads import one_blas_thread

if TYPE_CHECKING:
    from skimage.transform import ProjectiveTransform

# A bend is applied to about this many pixels at a time, since their coordinates take far more memory than they do.
_STRIP_PIXELS = 2**20


@dataclass(frozen=True, eq=False)
class ElasticTransform:
    """A bend and a matrix, which can be called on points as scikit-image's transforms can.

    Parameters
    ----------
    matrix : ndarray of shape (3, 3)
        It acts after the bend.
    sheet : Sheet
        The bend.
    """

    matrix: np.ndarray
    sheet: Sheet

    def __call__(self, points: Any) -> np.ndarray:
        """Find the reference's points in the moving image.

        Parameters
        ----------
        points : array_like of shape (count, 2)
            Each is (x, y).

        Returns
        -------
        ndarray of shape (count, 2)
            The same points of the scene.
        """
        x, y = np.atleast_2d(np.asarray(points, float)).T
        across, down = self.sheet.at(x, y)
        return np.column_stack(mapped(self.matrix, x + across, y + down))


@dataclass(frozen=True, eq=False)
class Registration:
    """How a moving image lies relative to a reference.

    Parameters
    ----------
    matrix : ndarray of shape (3, 3)
        It maps a reference pixel's (x, y, 1) to the same point in the moving image. For an elastic
        motion, it acts after the ``sheet``.
    confidence : float
        From 0.5, at the limit of what unrelated images can reach, towards 1.
    shape : tuple of int
        The reference's rows and columns.
    motion : {"translation", "rigid", "similarity", "affine", "projective", "elastic"}
        The kind of transform.
    sheet : Sheet, optional
        An elastic motion's bend. `displacement` gives it for each pixel.
    depth_shift : float
        For volumes: how many planes further on the scene lies in the moving one.
    moving_shape : tuple of int, optional
        The moving image's rows and columns.
    """

    matrix: np.ndarray
    confidence: float
    shape: tuple[int, ...]
    motion: str = "affine"
    sheet: Sheet | None = None
    depth_shift: float = 0.0
    moving_shape: tuple[int, ...] | None = None

    @property
    def transform(self) -> "ProjectiveTransform | ElasticTransform":
        """The motion as a scikit-image transform or the like, for `skimage.transform.warp` and for points (x, y)."""
        if self.sheet:
            return ElasticTransform(self.matrix, self.sheet)
        from skimage import transform

        kinds = {"projective": transform.ProjectiveTransform, "affine": transform.AffineTransform}
        return kinds.get(self.motion, transform.SimilarityTransform)(matrix=self.matrix)

    def displacement(self) -> np.ndarray:
        """Tell how far each of the reference's pixels has moved.

        Returns
        -------
        ndarray of float32, of shape (rows, columns, 2)
            What to add to a pixel's (x, y) to find it in the moving image.
        """
        field = np.empty((*self.shape, 2), np.float32)
        columns = np.arange(self.shape[1])
        for rows in _strips(self.shape):
            x, y = self._places(rows, columns)
            field[rows] = np.dstack([x - columns, y - rows[:, None]])
        return field

    def summary(self) -> tuple[float, ...]:
        """Tell how the scene moved as a whole.

        Returns
        -------
        tuple of float
            Its middle's shift in x and y, in pixels; its clockwise turn in degrees; and its scale.
        """
        (a, b), (c, d) = restricted(self.matrix, self.shape, "affine")[:2, :2]
        x, y = imaging.centre_of(self.shape)
        moved_x, moved_y = self._places(np.array([y]), np.array([x]))
        degrees = np.degrees(np.arctan2(c - b, a + d))
        return moved_x.item() - float(x), moved_y.item() - float(y), float(degrees), float(abs(a * d - b * c) ** 0.5)

    def apply(self, moving: np.ndarray, *, nearest: bool = False) -> np.ndarray:
        """Bring the moving image, or another channel of it, onto the reference's grid.

        Parameters
        ----------
        moving : array_like of shape (rows, columns) or (rows, columns, channels)
            Of the moving image's size. NaN and masked pixels move with it, and do not spread.
        nearest : bool
            Do not interpolate, for labels, which must keep their values. Otherwise interpolation is cubic.

        Returns
        -------
        ndarray
            Of the reference's size and the image's type, and within each channel's range.
            What lies outside gets the value nearest zero, and is masked if the image is a masked array.

        Raises
        ------
        InputError
            If it is not an image.
        """
        if not np.ma.isMaskedArray(moving):
            moving = np.asarray(moving) if nearest else as_pixels(moving, "the image")
        check_image(moving, "the image")
        planes = [moving] if moving.ndim == 2 else [moving[..., channel] for channel in range(moving.shape[2])]
        results = [resampled(plane, self.sample, nearest=nearest) for plane in planes]
        return results[0] if moving.ndim == 2 else _stack(results, axis=2)

    def apply_to_volume(self, moving: np.ndarray, *, nearest: bool = False) -> np.ndarray:
        """Do as `apply` does, and shift in depth too.

        Parameters
        ----------
        moving : array_like of shape (planes, rows, columns) or (planes, rows, columns, channels)
            The moving volume.
        nearest : bool
            Do not interpolate. Otherwise interpolation is linear in depth.

        Returns
        -------
        ndarray
            With as many planes. Those that the volume does not reach are zero.

        Raises
        ------
        InputError
            If it is not a volume.
        """
        volume = np.asanyarray(moving)
        if volume.ndim not in (3, 4):
            raise InputError(
                f"the volume has shape {volume.shape}; give (planes, rows, columns), and any channels last"
            )
        results = []
        for depth in range(len(volume)):
            plane = between_planes(volume, depth + self.depth_shift, nearest=nearest)
            if plane is None:
                blank = np.zeros((*self.shape, *volume.shape[3:]), volume.dtype)
                results.append(np.ma.array(blank, mask=True) if np.ma.isMaskedArray(volume) else blank)
            else:
                results.append(self.apply(plane, nearest=nearest))
        return _stack(results, axis=0)

    def sample(self, plane: np.ndarray, order: int = imaging.CUBIC) -> tuple[np.ndarray, np.ndarray]:
        """Do the bare interpolation of `apply`.

        Parameters
        ----------
        plane : ndarray of shape (rows, columns)
            Of the moving image's size.
        order : {0, 1, 3}
            Nearest, linear or cubic.

        Returns
        -------
        samples : ndarray of float32
            On the reference's grid. Beyond the plane, its border is repeated.
        inside : ndarray of bool
            Where the plane covers that grid.
        """
        if not self.sheet:
            (samples,), (inside,) = imaging.warp(plane, self.matrix[None], self.shape, order, 0.5)
            return samples, inside
        plane = np.asarray(plane, np.float32, order="C")
        samples = np.empty(self.shape, np.float32)
        inside = np.empty(self.shape, bool)
        for rows in _strips(self.shape):
            x, y = self._places(rows, np.arange(self.shape[1]))
            samples[rows], inside[rows] = imaging.remap(plane, x, y, order, 0.5)
        return samples, inside

    def _places(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y in the moving image of these rows and columns of the reference."""
        with one_blas_thread():
            across, down = self.sheet.on_grid(rows, columns) if self.sheet else (0, 0)
        return mapped(self.matrix, columns + across, rows[:, None] + down)


@dataclass(frozen=True)
class FailedRegistration:
    """A registration that found nothing to trust. It is falsy, and has no transform.

    Parameters
    ----------
    reason : str
        Why, in words.
    confidence : float
        That of the best attempt if it was no better than chance, and otherwise 0. It is below 0.5.
    """

    reason: str
    confidence: float = 0.0

    def __bool__(self) -> bool:
        return False


Outcome = Registration | FailedRegistration


def _strips(shape: tuple[int, ...]) -> list[np.ndarray]:
    """Return the numbers of the rows, a few at a time."""
    return np.array_split(np.arange(shape[0]), min(shape[0], 1 + shape[0] * shape[1] // _STRIP_PIXELS))


def _stack(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    return np.ma.stack(arrays, axis) if np.ma.isMaskedArray(arrays[0]) else np.stack(arrays, axis)
