"""Registering two images."""

from collections.abc import Iterator

import numpy as np

from ommatid.errors import check_choice
from ommatid.registration.bend import Bend, search_bend
from ommatid.registration.camera import Camera, still_surround
from ommatid.registration.cleaning import to_grey
from ommatid.registration.confidence import confidence_of, evidence
from ommatid.registration.motions import MOTIONS
from ommatid.registration.pyramid import ImagePyramid
from ommatid.registration.refine import VOTERS, Pairing
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.registration.rivals import Contest, contest, is_mirrored
from ommatid.registration.search import search
from ommatid.registration.spots import has_only_spots, only_spots
from ommatid.threads import one_blas_thread

DEFAULT_VOTER = "lucas-kanade"


def register(
    reference: np.ndarray, moving: np.ndarray, motion: str = "similarity", *, votes: str = DEFAULT_VOTER
) -> Outcome:
    """Find how ``moving`` lies relative to ``reference``, at any rotation and up to threefold zoom.

    Parameters
    ----------
    reference, moving : array_like of shape (rows, columns) or (rows, columns, channels)
        They may differ in size, type and contrast. Channels are averaged. NaN and masked pixels are left out.
    motion : {"translation", "rigid", "similarity", "affine", "projective", "elastic"}
        What may change between the two.
    votes : {"lucas-kanade", "cell"}
        Who votes at the coarse levels. Lucas-Kanade always finishes.

    Returns
    -------
    Registration or FailedRegistration
        A failure is falsy, and gives its ``reason``. Images that fit equally well in two ways fail;
        `register_stack` takes the smaller motion.

    Raises
    ------
    InputError
        If an option is unknown, or an image is under 16 pixels a side.

    Examples
    --------
    >>> scene = np.random.default_rng(0).random((80, 80))
    >>> result = register(scene[:64, :64], scene[3:67, 5:69])
    >>> result.transform.translation.round(1)
    array([-5., -3.])
    >>> bool(register(scene[:40], scene[40:]))
    False
    """
    return register_named((reference, moving), ("the reference", "the moving image"), motion, votes)


def register_named(images: tuple[np.ndarray, np.ndarray], names: tuple[str, str], motion: str, votes: str) -> Outcome:
    """`register`, with what messages call the two images."""
    check_choice("motion", motion, MOTIONS)
    check_choice("votes", votes, tuple(VOTERS))

    def greys(camera: Camera) -> Iterator[np.ndarray]:
        """Made anew when they are needed, since they are as large as a pyramid."""
        return (camera.corrected(to_grey(image, name)) for image, name in zip(images, names, strict=True))

    reference, moving = map(ImagePyramid, greys(Camera()))
    if reference.flat or moving.flat:
        return FailedRegistration(f"{names[0] if reference.flat else names[1]} is flat")
    camera = Camera(surround=still_surround([reference, moving]))
    if camera.surround is not None:
        reference, moving = map(ImagePyramid, greys(camera))
    outcome = _registered(reference, moving, motion, votes)
    if not outcome and all(map(has_only_spots, greys(camera))):
        reference, moving = (ImagePyramid(only_spots(grey)) for grey in greys(camera))
        return _registered(reference, moving, motion, votes)
    return outcome


def _registered(reference: ImagePyramid, moving: ImagePyramid, motion: str, votes: str) -> Outcome:
    with one_blas_thread():
        if motion == "elastic":
            return _bent(Pairing(reference, moving, "affine", votes))
        return _straight(Pairing(reference, moving, motion, votes))


def by_chance(motion: str | None, found: float) -> FailedRegistration:
    """The failure for too little evidence."""
    kind = f"{motion} motion" if motion else "motion"
    return FailedRegistration(f"no {kind} makes the images agree better than chance would", confidence_of(found))


def finish_bend(rough: Bend) -> Outcome:
    """The result for a rough bend, unless it has too little evidence or it folds."""
    if rough.evidence < 1:
        return by_chance("elastic", rough.evidence)
    bend = rough.finished()
    if bend.sheet.folds:
        return FailedRegistration("the bend that fits would fold the image over itself")
    shapes = bend.pairing.template.shape, bend.pairing.other.shape
    return Registration(bend.matrix, confidence_of(rough.evidence), shapes[0], "elastic", bend.sheet, 0.0, shapes[1])


def _straight(pairing: Pairing) -> Outcome:
    found = search(pairing)
    if found.evidence < 1:
        return by_chance(pairing.motion, found.evidence)
    own = found.pairing
    contested = contest(own, found.matrix)
    if reason := _doubt(own, contested):
        return FailedRegistration(reason)
    if contested.matrix is not found.matrix:
        found = found._replace(matrix=contested.matrix, evidence=evidence(own, contested.matrix))
        if found.evidence < 1:
            return by_chance(pairing.motion, found.evidence)

    matrix = found._replace(matrix=own.finish(found.matrix).matrix).matrix_from(pairing.template)
    confidence = confidence_of(found.evidence)
    return Registration(matrix, confidence, pairing.template.shape, pairing.motion, moving_shape=pairing.other.shape)


def _bent(pairing: Pairing) -> Outcome:
    rough = search_bend(pairing)
    if rough.evidence >= 1:
        still = np.eye(3)
        contested = contest(rough.straightened, still)
        if contested.matrix is not still:
            # The bend has gone astray by a period of some pattern.
            contested = Contest(still, [contested.matrix])
        if reason := _doubt(rough.straightened, contested):
            return FailedRegistration(reason)
    return finish_bend(rough)


def _doubt(pairing: Pairing, contested: Contest) -> str | None:
    """Why a contest's winner cannot be trusted, if there is a reason."""
    if contested.equals:
        return "two alignments fit about equally well, as on a repeating or symmetric scene"
    if is_mirrored(pairing, contested.matrix):
        return "one image is the mirror image of the other; flip it"
    return None
