"""From images and their marks to a detector."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ommatid.detection import paper, trained
from ommatid.detection.class_detector import ClassDetector
from ommatid.detection.detector import Detector, as_examples, classes_of
from ommatid.detection.exposure import Exposure
from ommatid.detection.files import MOST_EMPTY_PLANES
from ommatid.detection.geometry import Geometry
from ommatid.detection.overlap import is_cut
from ommatid.detection.paper import PaperSettings
from ommatid.detection.training_set import Marked, TrainingSet
from ommatid.errors import InputError, check_at_least, check_choice
from ommatid.images.channels import Channels, Intake, Wanted
from ommatid.images.frame import Frame
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.planes import check_image, check_one_scale, common_channels, to_planes
from ommatid.intensity.standardisation import WIDEST_LIMIT, Standardisation
from ommatid.intensity.survey import survey
from ommatid.io import Boxes
from ommatid.io.arrays import Images
from ommatid.io.open import AxisOptions
from ommatid.threads import Progress, one_blas_thread, working

MAX_CLASSES, SMALLEST_SIDE = 100, 2
# If so many marks do not lead to one another, they will lead to nothing else.
_ENOUGH_TO_TELL = 4


def train_detector(
    images: Images,
    boxes: Any,
    *,
    all_marked: bool = False,
    rotate: bool = False,
    method: str | PaperSettings = "trained",
    channel: Wanted | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    seed: int = 0,
    threads: int | None = None,
    names: Sequence[str] = (),
    progress: Progress | None = None,
) -> Detector:
    """Learn to find more objects like the marked ones.

    Parameters
    ----------
    images : array_like, or list of array_like
        One image or stack, or several, as `ommatid.train` takes them.
    boxes : ommatid.io.Boxes, array_like, or list of them
        For each image, rows of x, y, width and height in pixels. One mark is enough to start.
        Boxes labelled ``"background"`` mark false alarms. A stack has a list with the boxes of each plane.
    all_marked : bool
        No object is left unmarked, so that everything else can serve as a counterexample.
    rotate : bool
        Objects may lie at any angle. Scanning takes over 24 times as long.
    method : {"trained", "paper"} or ommatid.detection.PaperSettings
        The default network, or the fuzzy neocognitron.
    channel, channel_axis, axes, spacing : optional
        As for `ommatid.train`. The model remembers its channels. The planes of a volume are images of their own.
    seed : int
        The same data and seed give the same model.
    threads : int, optional
        All cores by default. They share the measuring of the images, and do not change the model.
    names : sequence of str, optional
        The images' names, for messages.
    progress : callable, optional
        Called with the classes that have been learned, and the classes in all.

    Returns
    -------
    Detector
        With a threshold for each class. Its ``held_out`` tells how well it did on marks that it had not seen.

    Raises
    ------
    InputError
        If there are no marks, or one is outside its image, under 2 pixels across, or flat; or if the
        detector cannot find the marks of a class.

    Examples
    --------
    >>> image = np.zeros((60, 120))
    >>> image[20:36, 20:36] = image[30:46, 80:96] = 1
    >>> len(train_detector(image, [[20, 20, 16, 16]]).apply(image))
    2
    """
    check_at_least("seed", seed, 0)
    if isinstance(method, str):
        check_choice("method", method, ("trained", "paper"))
    settings = method if isinstance(method, PaperSettings) else PaperSettings() if method == "paper" else None
    if settings and rotate:
        raise InputError("the paper's method has no free rotation; leave out one of the two")
    planes, marks = _worth_learning(
        *as_examples(images, boxes, AxisOptions(channel_axis, axes, spacing), names), all_marked
    )
    taken = Channels.choose(planes[0].info, channel)
    planes = [Intake(None, taken).take(plane) for plane in planes]
    pictures = [plane.plane()[:, :] for plane in planes]
    names = [plane.name for plane in planes]
    for picture, name in zip(pictures, names, strict=True):
        check_image(picture, name)
    channels = common_channels(pictures, names)
    with working(threads) as workers:
        measurements = list(workers.local(lambda plane: Measurement.of(survey(plane, channels), WIDEST_LIMIT), planes))
    check_one_scale(pictures, names)
    types = {picture.dtype.name for picture in pictures}
    standardisation = Standardisation.fit(measurements, types, relative=True, limit=WIDEST_LIMIT)
    exposures = [Exposure(standardisation.statistics(found), WIDEST_LIMIT) for found in measurements]
    labels = classes_of(marks)
    if not 0 < len(labels) <= MAX_CLASSES:
        raise InputError(
            f"the marks have {len(labels)} classes; mark from 1 to {MAX_CLASSES}, and label each box with its class"
        )
    # The paper counts in 8-bit grey levels.
    grey_level = (1 if standardisation.types == ["uint8"] else standardisation.levels[1] * 1.2) / 255
    shapes = [(label, marked) for label in labels for marked in _by_shape(pictures, exposures, marks, label, rotate)]
    floors = [_floor(marked, channels, label) for label, marked in shapes]
    finders: list[ClassDetector] = []

    def report() -> None:
        if progress:
            progress(len(finders), len(shapes))

    with one_blas_thread():
        if settings:
            for together in [shapes] if settings.one_network else [[shape] for shape in shapes]:
                finders += _papers_network(together, settings, grey_level, all_marked, seed)
                report()
        else:
            for (label, marked), floor in zip(shapes, floors, strict=True):
                geometry = Geometry.of(_examples(marked), trained.OBJECT_SIDE, pyramid=True, rotate=rotate)
                finders.append(_default_network(label, marked, geometry, floor, finders, all_marked, seed))
                report()
    return Detector(tuple(finders), standardisation, taken)


def _worth_learning(planes: list[Frame], marks: list[Boxes], all_marked: bool) -> tuple[list[Frame], list[Boxes]]:
    """Leave out a stack's planes without marks. If all objects are marked, the first few of those teach too."""
    empty = [number for number, plane in enumerate(planes) if plane.info.plane_count > 1 and not len(marks[number])]
    left_out = set(empty[MOST_EMPTY_PLANES if all_marked else 0 :])
    kept = [number for number in range(len(planes)) if number not in left_out] or [0]
    return [planes[number] for number in kept], [marks[number] for number in kept]


def _examples(marked: Sequence[Marked]) -> np.ndarray:
    return np.concatenate([image.boxes[image.examples] for image in marked])


def _default_network(
    label: str,
    marked: Sequence[Marked],
    geometry: Geometry,
    floor: float,
    earlier: Sequence[ClassDetector],
    all_marked: bool,
    seed: int,
) -> ClassDetector:
    rng = np.random.default_rng(seed)
    features = None
    # Classes of one size and contrast share all but the last layer, and so the time to scan.
    if alike := [
        finder for finder in earlier if finder.geometry.serves(geometry) and 2 / 3 < finder.floor / floor < 1.5
    ]:
        geometry = alike[0].geometry
        floor = alike[0].floor
        features = alike[0].features
    training_set = TrainingSet(marked, geometry, floor, rng, raw=False)
    return _checked(trained.train_default(label, training_set, all_marked, rng, features), training_set)


def _papers_network(
    classes: Sequence[tuple[str, list[Marked]]], settings: PaperSettings, grey_level: float, all_marked: bool, seed: int
) -> list[ClassDetector]:
    rng = np.random.default_rng(seed)
    labels, marks = zip(*classes, strict=True)
    geometry = Geometry.of(np.concatenate(list(map(_examples, marks))), paper.OBJECT_SIDE, pyramid=False)
    sets = [TrainingSet(marked, geometry, grey_level, rng, raw=True) for marked in marks]
    return list(map(_checked, paper.train_paper(labels, sets, settings, all_marked, rng), sets))


def _checked(finder: ClassDetector, training_set: TrainingSet) -> ClassDetector:
    """Refuse one that cannot find its own marks."""
    marks = len(training_set.at)
    found = training_set.marks_found(finder)
    held_out = finder.held_out
    if held_out and held_out.marks >= _ENOUGH_TO_TELL and not held_out.found:
        cause = f"none of the {held_out.marks} marks of {finder.label!r} is found from the others"
    elif 10 * found <= marks:
        cause = f"the detector finds only {found} of its own {marks} marks of {finder.label!r}"
    else:
        return finder
    raise InputError(
        f"{cause}; check that each box fits one whole object in the right image, give objects that look different "
        "a label each, or use --rotate if they lie at any angle"
    )


def _by_shape(
    pictures: Sequence[np.ndarray], exposures: Sequence[Exposure], marks: Sequence[Boxes], label: str, rotate: bool
) -> Iterator[list[Marked]]:
    """Yield the class's examples, which are its whole marks if it has any.

    Long ones that lie both ways make two shapes.
    """
    of_class = [boxes.boxes[boxes.of(label)] for boxes in marks]
    wanted = [~boxes.optional[boxes.of(label)] for boxes in marks]
    whole = [
        flags & ~is_cut(boxes, picture.shape) for flags, boxes, picture in zip(wanted, of_class, pictures, strict=True)
    ]
    if not any(map(np.any, whole)):
        whole = wanted
    if min(boxes[flags, 2:].min(initial=np.inf) for boxes, flags in zip(of_class, whole, strict=True)) < SMALLEST_SIDE:
        raise InputError(
            f"a box of {label!r} is under {SMALLEST_SIDE} pixels across; give boxes in pixels, or enlarge the images"
        )
    aspects = [np.log(boxes[:, 2] / boxes[:, 3]) for boxes in of_class]
    known = np.concatenate([aspect[flags] for aspect, flags in zip(aspects, whole, strict=True)])
    both_ways = not rotate and known.min() < -0.6 and known.max() > 0.6 and np.median(np.abs(known)) > 0.6
    for sign in (1, -1) if both_ways else (0,):
        each = zip(pictures, exposures, marks, of_class, whole, aspects, strict=True)
        yield [
            Marked(picture, exposure, boxes, flags & (sign * aspect >= 0), all_.boxes[~all_.of(label) & ~all_.optional])
            for picture, exposure, all_, boxes, flags, aspect in each
        ]


def _floor(marked: Sequence[Marked], channels: int, label: str) -> float:
    """Return a third of the typical contrast in and just around the marks."""
    deviations = []
    for image in marked:
        for x, y, width, height in image.boxes[image.examples][:200]:
            around = np.s_[max(0, int(y - 1)) : int(y + height + 2), max(0, int(x - 1)) : int(x + width + 2)]
            deviations.append(to_planes(image.image[around], channels).std(axis=(1, 2)).mean())
    if not np.median(deviations) > 1e-7:
        raise InputError(
            f"the marks of {label!r} are flat, so there is nothing to learn; draw each box around a whole object"
        )
    return float(np.median(deviations)) / 3
