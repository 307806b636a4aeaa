"""A trained detector: apply it, score it, save it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ommatid.detection import scoring
from ommatid.detection.class_detector import ClassDetector, Detections, HeldOut, join, levels, scan
from ommatid.detection.exposure import Exposure
from ommatid.detection.overlap import clipped, is_cut, suppress
from ommatid.detection.prepared_tiles import pieces, prepare_tile
from ommatid.detection.saving import class_arrays, class_detector, class_settings, fuzzy_layers
from ommatid.detection.soft_layers import SoftFeatures
from ommatid.errors import InputError
from ommatid.images.axes import STACK_AXES
from ommatid.images.blocks import report_progress
from ommatid.images.channels import Channels, Intake, Wanted
from ommatid.images.frame import Frame
from ommatid.images.stack import Stack
from ommatid.images.tiles import Tile
from ommatid.intensity.standardisation import Standardisation
from ommatid.io import Boxes
from ommatid.io.arrays import Images, is_list
from ommatid.io.marks.mark import Mark
from ommatid.io.marks.placing import ImageGeometry, in_pixels
from ommatid.io.model_file import ModelFile
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.paths import PathLike
from ommatid.threads import Map, Progress, Workers, one_blas_thread, progress_of_part, working

BACKGROUND = "background"


def as_examples(
    images: Any, boxes: Any, options: AxisOptions, names: Sequence[str] = ()
) -> tuple[list[Frame], list[Boxes]]:
    """Return the planes of one image or stack, or of several, and their checked boxes. Crowds become optional boxes."""
    if not isinstance(images, list | tuple):
        images, boxes = [images], [boxes]
    if len(images) != len(boxes) or not images:
        raise InputError(f"there are {len(images)} images and {len(boxes)} sets of boxes; give one set for each image")
    all_planes = []
    all_boxes: list[Boxes] = []
    for image, given, name in zip(images, boxes, names or [f"image {n}" for n in range(len(images))], strict=True):
        planes = list(open_stack(image, options, name=name).frames(volumes=False))
        if len(planes) > 1 and not (isinstance(given, list | tuple) and len(given) == len(planes)):
            raise InputError(f"{name} is a stack of {len(planes)} planes; give a list with the boxes of each plane")
        all_planes += planes
        all_boxes += map(_checked_boxes, given if len(planes) > 1 else [given], planes)
    return all_planes, all_boxes


def _checked_boxes(given: Any, plane: Frame) -> Boxes:
    boxes = with_crowds(given if isinstance(given, Boxes) else Boxes(given))
    marks = [
        Mark(None, label, tuple(box), f"{plane.name}, box {number}")
        for number, (box, label) in enumerate(zip(boxes.boxes, boxes.labels, strict=True))
    ]
    return Boxes(in_pixels(marks, ImageGeometry(plane.size[::-1])), boxes.labels, optional=boxes.optional)


def with_crowds(boxes: Boxes) -> Boxes:
    """Return the boxes, and their crowds as optional ones."""
    if not boxes.crowds:
        return boxes
    return Boxes(
        np.vstack([boxes.boxes, boxes.crowds.boxes]),
        [*boxes.labels, *boxes.crowds.labels],
        optional=np.append(boxes.optional, np.ones(len(boxes.crowds), bool)),
    )


@dataclass(frozen=True, eq=False)
class Detector:
    """A model that finds objects. `ommatid.train_detector` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    finders : tuple of ClassDetector
        One for each class, or two for a class that is long and lies both ways.
    standardisation : Standardisation
        What the training images' channels and values were like.
    channels : Channels or None
        Those of the training images that it takes. With None it takes all channels.
    """

    finders: tuple[ClassDetector, ...]
    standardisation: Standardisation
    channels: Channels | None = None

    @property
    def labels(self) -> list[str]:
        """The names of its classes, in alphabetical order."""
        return sorted({finder.label for finder in self.finders})

    @property
    def held_out(self) -> dict[str, HeldOut]:
        """For each class of several marks: its ``marks``, how many were ``found`` unseen, and the ``others``."""
        counts: dict[str, HeldOut] = {}
        for finder in self.finders:
            if finder.held_out:
                counts[finder.label] = HeldOut(*np.add(finder.held_out, counts.get(finder.label, 0)).tolist())
        return counts

    def apply(
        self,
        image: Images,
        *,
        channel: Wanted | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        threads: int | None = None,
        weak: bool = False,
        name: str = "the image",
        progress: Progress | None = None,
    ) -> Any:
        """Find the objects in an image, or in each plane of a stack.

        Parameters
        ----------
        image : array_like, or list of array_like
            An image or a stack as `ommatid.Operator.apply` takes it, with objects about as large as in training.
        channel, channel_axis, axes, spacing, threads : optional
            As for `ommatid.Operator.apply`. A volume is searched plane by plane.
        weak : bool
            Also give finds below the threshold, whose scores are negative.
        name : str
            What messages call the image.
        progress : callable, optional
            Called with the work done and the work in all.

        Returns
        -------
        ommatid.io.Boxes, or list of them
            In pixels, the best first. Scores count from the threshold. A stack gives a list with each plane's boxes.

        Raises
        ------
        InputError
            If the image has other channels than the model, values on a far smaller scale, or NaN.
        """
        options = self._axis_options(channel_axis, axes, spacing)
        sources = {f"image {n}": item for n, item in enumerate(image)} if is_list(image) else {name: image}
        results = []
        with working(threads) as workers:
            for number, (source_name, source) in enumerate(sources.items()):
                stack = open_stack(source, options, name=source_name).map(Intake(channel, self.channels).take)
                within = progress_of_part(progress, number, len(sources))
                found = [boxes for _, boxes in find_in_stack(self, stack, workers, within, weak=weak)]
                is_stack = len(found) > 1 or set(stack.layout.axes) & set(STACK_AXES)
                results.append(found if is_stack else found[0])
        return results if is_list(image) else results[0]

    def _axis_options(self, channel_axis: int | None, axes: str | None, spacing: Sequence[float] | None) -> AxisOptions:
        expected_channels = self.channels.total if self.channels else self.standardisation.channels
        return AxisOptions(channel_axis, axes, spacing, expected_channels)

    def _find(self, plane: Frame, parallel_map: Map, weak: bool) -> Boxes:
        """Search one plane that has the model's channels, a tile at a time."""
        exposure = Exposure.of(plane, self.standardisation)
        image = plane.plane()

        def look(job: tuple[list[ClassDetector], Tile]) -> list[tuple[str, Detections]]:
            finders, tile = job
            first = finders[0]
            scene = prepare_tile(image, exposure, tile, first.geometry, first.floor, first.raw)
            seen = levels(scene, first.geometry, first.features, first.output.cells)
            found = scan(finders, scene, seen, weak=weak)
            return [(finder.label, finds) for finder, finds in zip(finders, found, strict=True)]

        jobs = [(group, tile) for group in self._groups for tile in pieces(plane.size, group[0].geometry, group[0].raw)]
        parts: dict[str, list[Detections]] = {label: [] for label in self.labels}
        with one_blas_thread():
            for label, part in chain.from_iterable((parallel_map if len(jobs) > 1 else map)(look, jobs)):
                parts[label].append(part)
        by_class = [some[0] if len(some) == 1 else self.finders[0].merged(join(some)) for some in parts.values()]
        finds = join(by_class)
        labels = np.repeat(self.labels, [len(of_class.scores) for of_class in by_class])
        kept = suppress(finds.boxes, finds.scores, 0.5)
        return Boxes(clipped(finds.boxes[kept], plane.size), labels[kept].tolist(), finds.scores[kept].astype(float))

    @cached_property
    def _groups(self) -> list[list[ClassDetector]]:
        """Finders that differ only in their last layer share the work of the others."""
        groups: dict[object, list[ClassDetector]] = {}
        for finder in self.finders:
            groups.setdefault((_shared_part(finder), repr(finder.geometry), finder.floor), []).append(finder)
        return list(groups.values())

    def score(
        self,
        images: Images,
        boxes: Any,
        *,
        channel: Wanted | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Compare what it finds with the true boxes. A find is a hit at an intersection over union of 0.5.

        Parameters
        ----------
        images : array_like, or list of array_like
            One image or stack, or several.
        boxes : ommatid.io.Boxes, array_like, or list of them
            For each image, every object in it. A stack has a list with those of each plane.
        channel, channel_axis, axes, spacing, threads, progress : optional
            As for `apply`.

        Returns
        -------
        dict
            The classes' mean ``ap``, ``f1``, ``precision`` and ``recall``, from 0 to 1. Each class's own
            are under ``classes``.

        Raises
        ------
        InputError
            If a label is unknown, or no box is clear of its image's edge.
        """
        planes, marks = as_examples(images, boxes, self._axis_options(channel_axis, axes, spacing))
        found = self.apply(planes, channel=channel, threads=threads, weak=True, progress=progress)
        return score_finds(found, marks, [plane.size for plane in planes], self.labels)

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        facts = {"Kind": "detector", "Method": "paper" if self.finders[0].raw else "trained"}
        if self.channels and not self.channels.are_all:
            facts["Inputs"] = self.channels.describe()
        for number, finder in enumerate(self.finders, 1):
            geometry = finder.geometry
            width, height = np.divide(geometry.size, geometry.scale)
            sizes = f", sought at {geometry.zooms[0]:.2f} to {geometry.zooms[-1]:.2f} times that"
            sizes = sizes * (len(geometry.zooms) > 1) + ", at any angle" * geometry.rotate
            layers = "".join(f"; {layer}" for layer in fuzzy_layers(finder))
            facts[f"Finder {number}"] = f"{finder.label}: about {width:.0f}x{height:.0f} pixels{sizes}{layers}"
        for label, (marks, found, others) in self.held_out.items():
            facts[f"Held out, {label}"] = f"finds {found:,} of {marks:,} marks, and {others:,} other things"
        return facts

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file, which `ommatid.load` opens.

        Parameters
        ----------
        path : str or path-like
            Any name. The file appears whole or not at all.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        entries = []
        arrays: dict[str, np.ndarray] = {}
        for number, finder in enumerate(self.finders):
            entries.append(class_settings(finder))
            arrays |= {f"{number}.{name}": array for name, array in class_arrays(finder).items()}
        settings = {
            "finders": entries,
            "standardisation": self.standardisation.to_settings(),
            "channels": self.channels and self.channels.to_settings(),
        }
        ModelFile("detector", settings, arrays).write(path)


def _shared_part(finder: ClassDetector) -> object:
    """Return a key that is equal for finders whose lower layers compute the same, for windows of one size."""
    if isinstance(finder.features, SoftFeatures):
        return finder.features.prototypes.tobytes()
    hidden = tuple((layer.weights.tobytes(), str(layer)) for layer in fuzzy_layers(finder)[:-1])
    return hidden, finder.output.cells


def detector_from_file(file: ModelFile) -> Detector:
    """Make a detector from the file that `Detector.save` has written."""
    standardisation = Standardisation.from_settings(file.settings["standardisation"])
    finders = []
    for number, settings in enumerate(file.settings["finders"]):
        prefix = f"{number}."
        arrays = {name.removeprefix(prefix): array for name, array in file.arrays.items() if name.startswith(prefix)}
        finders.append(class_detector(ModelFile(file.kind, settings, arrays), colour=standardisation.channels == 3))
    if not finders:
        raise ValueError("it has no class")
    channels = file.settings["channels"]
    return Detector(tuple(finders), standardisation, channels and Channels.from_settings(channels))


def find_in_stack(
    detector: Detector, stack: Stack, workers: Workers, progress: Progress | None = None, *, weak: bool = False
) -> Iterator[tuple[Frame, Boxes]]:
    """Yield each plane of a stack that has the model's channels, with what is found in it."""
    for plane in stack.frames(volumes=False):
        yield plane, detector._find(plane, workers.local, weak)
        report_progress(progress, plane.info, 1)


def classes_of(marks: Sequence[Boxes]) -> list[str]:
    """Return the labels that have a box to be found, in alphabetical order."""
    wanted = (
        label for boxes in marks for label, optional in zip(boxes.labels, boxes.optional, strict=True) if not optional
    )
    return sorted({label for label in wanted if label.casefold() != BACKGROUND})


def score_finds(
    found: Sequence[Boxes], marks: Sequence[Boxes], shapes: Sequence[tuple[int, ...]], labels: Sequence[str]
) -> dict[str, Any]:
    """Do as `Detector.score` does, for finds whose scores count from the threshold."""
    marks = list(map(with_crowds, marks))
    if unknown := sorted(set(classes_of(marks)) - set(labels)):
        raise InputError(f"the boxes have the label {unknown[0]!r}, but the model knows {', '.join(labels)}; use those")
    classes = {}
    for label in labels:
        scores, verdicts, count = [], [], 0
        for finds, marked, shape in zip(found, marks, shapes, strict=True):
            true, mine = marked.boxes[marked.of(label)], finds.of(label)
            scores.append(np.asarray(finds.scores)[mine])
            optional = is_cut(true, shape) | marked.optional[marked.of(label)]
            verdicts.append(scoring.judge(finds.boxes[mine], scores[-1], true, optional))
            count += int(np.count_nonzero(~optional))
        if count:
            classes[label] = scoring.summarise(np.concatenate(scores), np.concatenate(verdicts), count)
    if not classes:
        raise InputError("there is no box clear of its image's edge to score against; mark some objects")
    return {
        measure: float(np.mean([of_class[measure] for of_class in classes.values()]))
        for measure in next(iter(classes.values()))
    } | {"classes": classes}
