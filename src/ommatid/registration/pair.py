"""Registering two images."""

import numpy as np

from ommatid.errors import InputError, check_choice
from ommatid.intensity.planes import check_image
from ommatid.io.arrays import as_pixels
from ommatid.registration.fit import MOTIONS
from ommatid.registration.pyramid import ImagePyramid
from ommatid.registration.refine import VOTERS, Pairing
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.registration.search import search

DEFAULT_VOTER = "lucas-kanade"
_SMALLEST_SIDE = 16


def register(
    reference: np.ndarray, moving: np.ndarray, motion: str = "similarity", *, votes: str = DEFAULT_VOTER
) -> Outcome:
    """Find how ``moving`` lies relative to ``reference``, at any rotation and up to threefold zoom.

    Parameters
    ----------
    reference, moving : array_like of shape (rows, columns) or (rows, columns, channels)
        They may differ in size, type and contrast. Channels are averaged.
    motion : {"translation", "rigid", "similarity", "affine"}
        What may change between the two.
    votes : {"lucas-kanade", "cell"}
        Who votes at the coarse levels. Lucas-Kanade always finishes.

    Returns
    -------
    Registration or FailedRegistration
        A failure is falsy, and gives its ``reason``.

    Raises
    ------
    InputError
        If an option is unknown, or an image is under 16 pixels a side or holds NaN.

    Examples
    --------
    >>> scene = np.random.default_rng(0).random((80, 80))
    >>> result = register(scene[:64, :64], scene[3:67, 5:69])
    >>> result.transform.translation.round(1)
    array([-5., -3.])
    >>> bool(register(scene[:40], scene[40:]))
    False
    """
    check_options(motion, votes)
    return register_pyramids(prepare(reference, "the reference"), prepare(moving, "the moving image"), motion, votes)


def check_options(motion: str, votes: str) -> None:
    check_choice("motion", motion, MOTIONS)
    check_choice("votes", votes, tuple(VOTERS))


def prepare(image: np.ndarray, name: str) -> ImagePyramid:
    """Check an image and build its pyramid."""
    image = as_pixels(image, name)
    check_image(image, name)
    if min(image.shape[:2]) < _SMALLEST_SIDE:
        raise InputError(f"{name} has shape {image.shape}; registration needs at least {_SMALLEST_SIDE} pixels a side")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"{name} holds NaN or infinite values; replace them with numbers")
    return ImagePyramid(image)


def register_pyramids(reference: ImagePyramid, moving: ImagePyramid, motion: str, votes: str) -> Outcome:
    """`register`, for images that are prepared."""
    if reference.flat or moving.flat:
        return FailedRegistration(f"the {'reference' if reference.flat else 'moving image'} is flat")
    found = search(Pairing(reference, moving, motion, votes))
    confidence = float(1 - 0.5 ** (found.evidence**2))
    if found.evidence < 1:
        return FailedRegistration(f"no {motion} motion makes the images agree better than chance would", confidence)
    return Registration(found.finished(reference), confidence, reference.shape, motion)
