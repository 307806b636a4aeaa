"""Registering two images."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ommatid.errors import check_choice
from ommatid.images.channels import Wanted
from ommatid.io.open import AxisOptions
from ommatid.registration.cleaning import to_grey
from ommatid.registration.elastic.bend import Bend, search_bend
from ommatid.registration.inputs import open_moving, single_plane
from ommatid.registration.motions import MOTIONS
from ommatid.registration.pairs.camera import Camera, still_surround
from ommatid.registration.pairs.confidence import confidence_of, evidence
from ommatid.registration.pairs.pyramid import ImagePyramid
from ommatid.registration.pairs.refine import VOTERS, Pairing
from ommatid.registration.pairs.rivals import Contest, contest, is_mirrored
from ommatid.registration.pairs.search import SURE, Found, search
from ommatid.registration.pairs.spots import has_only_spots, only_spots
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.threads import Progress, one_blas_thread, working

DEFAULT_VOTER = "lucas-kanade"
# Alignments that are further apart than this share of the side are no parts of one bend.
_MOST_BEND = 0.3
_MOST_SPREADS = 3
_CLEARLY_WIDER = 1.05

# In degrees.
_SMALL_TURN = 10
_AMBIGUOUS = FailedRegistration("two alignments fit about equally well, as on a repeating or symmetric scene")
_MIRRORED = FailedRegistration("one image is the mirror image of the other; flip it")


def register(
    reference: Any,
    moving: Any,
    motion: str = "similarity",
    *,
    votes: str = DEFAULT_VOTER,
    channel: Wanted | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Find how ``moving`` lies relative to ``reference``, at any rotation and up to threefold zoom.

    Parameters
    ----------
    reference, moving : array_like or ommatid.io.Image
        They may differ in size, type and contrast. Channels are averaged, and so are the planes of a stack.
        NaN and masked pixels are left out.
    motion : {"translation", "rigid", "similarity", "affine", "projective", "elastic"}
        What may change between the two.
    votes : {"lucas-kanade", "cell"}
        Who votes at the coarse levels. Lucas-Kanade always finishes.
    channel : int, str, or list of them, optional
        Measure on these channels, and not on the mean of all.
    channel_axis, axes, spacing : optional
        As for `ommatid.train`. They speak of both images.
    threads : int, optional
        The two images are read side by side. The search itself takes one thread.
    progress : callable, optional
        Called with the registrations done, and with 1 as their number in all.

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
    names = ("the reference", "the moving image")
    options = AxisOptions(channel_axis, axes, spacing)

    def read(number: int) -> np.ndarray:
        return single_plane(open_moving((reference, moving)[number], options, names[number]), channel)

    with working(threads) as workers:
        first, second = workers.local(read, range(2))
    outcome = register_named((first, second), names, motion, votes)
    if progress:
        progress(1, 1)
    return outcome


def register_named(images: tuple[np.ndarray, np.ndarray], names: tuple[str, str], motion: str, votes: str) -> Outcome:
    """Do as `register` does, with what messages call the two images."""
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
    # A few spots fit each other under several turns, and among noise the search may find only one of those.
    is_doubtful = not isinstance(outcome, Registration) or abs(outcome.summary()[2]) > _SMALL_TURN
    if is_doubtful and all(map(has_only_spots, greys(camera))):
        reference, moving = (ImagePyramid(only_spots(grey)) for grey in greys(camera))
        return _registered(reference, moving, motion, votes)
    return outcome


def _registered(reference: ImagePyramid, moving: ImagePyramid, motion: str, votes: str) -> Outcome:
    with one_blas_thread():
        if motion == "elastic":
            return _bent(Pairing(reference, moving, "affine", votes))
        return _straight(Pairing(reference, moving, motion, votes))


def by_chance(motion: str | None, found: float) -> FailedRegistration:
    """Return the failure for too little evidence."""
    kind = f"{motion} motion" if motion else "motion"
    return FailedRegistration(f"no {kind} makes the images agree better than chance would", confidence_of(found))


def finish_bend(rough: Bend) -> Outcome:
    """Return the result for a rough bend, unless it has too little evidence or it folds."""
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
    searched = found.pairing
    if searched.motion == "projective":
        found = _spread(found)
    contested = contest(searched, found.matrix)
    if contested.equals and _is_merely_bent(searched, contested):
        contested = Contest(contested.matrix, [])
    if contested.equals:
        return _AMBIGUOUS
    if is_mirrored(searched, contested.matrix):
        return _MIRRORED
    if contested.matrix is not found.matrix:
        found = found._replace(matrix=contested.matrix, evidence=evidence(searched, contested.matrix))
        if found.evidence < 1:
            return by_chance(pairing.motion, found.evidence)

    matrix = searched.matrix_from(pairing.template, searched.finish(found.matrix).matrix)
    confidence = confidence_of(found.evidence)
    return Registration(matrix, confidence, pairing.template.shape, pairing.motion, moving_shape=pairing.other.shape)


def _spread(found: Found) -> Found:
    """Extend a perspective that fits only a part of the image. A bend can leave that part, and then shows the way."""
    pairing = found.pairing
    for _ in range(_MOST_SPREADS):
        wider = Found.near(pairing, Bend.rough(pairing, found.matrix).as_perspective())
        if wider.evidence < 1 or pairing.merit(wider.matrix) < _CLEARLY_WIDER * pairing.merit(found.matrix):
            break
        found = wider
    return found


def _is_merely_bent(pairing: Pairing, contested: Contest) -> bool:
    """Say whether the equal candidates each fit another part of one bent scene, so that a bend leaves just one."""
    furthest = max(pairing.distance(rival, contested.matrix) for rival in contested.equals)
    if furthest > _MOST_BEND * pairing.template.side:
        return False
    rough = Bend.rough(pairing, contested.matrix)
    return rough.evidence >= SURE and _has_no_rival(rough)


def _has_no_rival(rough: Bend) -> bool:
    """Say whether a bend beats all other candidates. If not, it has gone astray by a period of some pattern."""
    still = np.eye(3)
    best, equals = contest(rough.straightened, still)
    return best is still and not equals


def _bent(pairing: Pairing) -> Outcome:
    rough = search_bend(pairing)
    if rough.evidence >= 1 and not _has_no_rival(rough):
        return _AMBIGUOUS
    if rough.evidence >= 1 and is_mirrored(pairing, rough.matrix):
        return _MIRRORED
    return finish_bend(rough)
