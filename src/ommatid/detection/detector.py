"""A trained detector: apply it, score it, save it."""

from collections.abc import Sequence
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
from ommatid.images.tiles import Tile
from ommatid.intensity.standardisation import Standardisation
from ommatid.io import Boxes
from ommatid.io.arrays import as_pixels
from ommatid.io.marks.mark import Mark
from ommatid.io.marks.placing import MarkedImage, in_pixels
from ommatid.io.model_file import ModelFile
from ommatid.io.paths import PathLike
from ommatid.threads import one_blas_thread, thread_count, thread_map

BACKGROUND = "background"


def as_examples(
    images: Any, boxes: Any, names: Sequence[str] = ()
) -> tuple[list[np.ndarray], list[Boxes], Sequence[str]]:
    """Lists of images, their checked boxes and their names, from one image or several. Crowds become optional boxes."""
    if not isinstance(images, list | tuple):
        images, boxes = [images], [boxes]
    if len(images) != len(boxes) or not images:
        raise InputError(f"there are {len(images)} images and {len(boxes)} sets of boxes; give one set for each image")
    names = names or [f"image {i}" for i in range(len(images))]
    pictures = list(map(as_pixels, images, names))
    checked = []
    for picture, own, name in zip(pictures, boxes, names, strict=True):
        own = with_crowds(own if isinstance(own, Boxes) else Boxes(own))
        marks = [
            Mark(None, label, tuple(box), f"{name}, box {i}")
            for i, (box, label) in enumerate(zip(own.boxes, own.labels, strict=True))
        ]
        rows, columns, *_ = *picture.shape, 0, 0
        checked.append(Boxes(in_pixels(marks, MarkedImage((columns, rows))), own.labels, optional=own.optional))
    return pictures, checked, names


def with_crowds(boxes: Boxes) -> Boxes:
    """The boxes, and their crowds as optional ones."""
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
    """

    finders: tuple[ClassDetector, ...]
    standardisation: Standardisation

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
        self, image: np.ndarray, *, threads: int | None = None, weak: bool = False, name: str = "the image"
    ) -> Boxes:
        """Find the objects in an image.

        Parameters
        ----------
        image : array_like of shape (rows, columns) or (rows, columns, channels)
            Of any size, with the objects about as large as in training.
        threads : int, optional
            All cores by default. It does not change the result.
        weak : bool
            Also give finds below the threshold, whose scores are negative.
        name : str
            What messages call the image.

        Returns
        -------
        ommatid.io.Boxes
            In pixels, the best first. Scores count from the threshold.

        Raises
        ------
        InputError
            If the image has other channels than the model, values on a far smaller scale, or NaN.
        """
        image = as_pixels(image, name)
        exposure = Exposure.of(image, self.standardisation, name)

        def look(job: tuple[list[ClassDetector], Tile]) -> list[tuple[str, Detections]]:
            finders, tile = job
            first = finders[0]
            scene = prepare_tile(image, exposure, tile, first.geometry, first.floor, first.raw)
            seen = levels(scene, first.geometry, first.features, first.output.cells)
            return [
                (own.label, finds) for own, finds in zip(finders, scan(finders, scene, seen, weak=weak), strict=True)
            ]

        jobs = [
            (group, tile) for group in self._groups for tile in pieces(image.shape, group[0].geometry, group[0].raw)
        ]
        parts: dict[str, list[Detections]] = {label: [] for label in self.labels}
        with one_blas_thread(), thread_map(min(thread_count(threads), len(jobs))) as each:
            for label, part in chain.from_iterable(each(look, jobs)):
                parts[label].append(part)
        by_class = [own[0] if len(own) == 1 else self.finders[0].merged(join(own)) for own in parts.values()]
        finds = join(by_class)
        labels = np.repeat(self.labels, [len(own.scores) for own in by_class])
        kept = suppress(finds.boxes, finds.scores, 0.5)
        return Boxes(clipped(finds.boxes[kept], image.shape), labels[kept].tolist(), finds.scores[kept].astype(float))

    @cached_property
    def _groups(self) -> list[list[ClassDetector]]:
        """Finders that differ only in their last layer share the work of the others."""
        groups: dict[object, list[ClassDetector]] = {}
        for finder in self.finders:
            groups.setdefault((_shared_part(finder), repr(finder.geometry), finder.floor), []).append(finder)
        return list(groups.values())

    def score(self, images: Any, boxes: Any, *, threads: int | None = None) -> dict[str, Any]:
        """Compare what it finds with the true boxes. A find is a hit at an intersection over union of 0.5.

        Parameters
        ----------
        images : array_like, or list of array_like
            One image or several.
        boxes : ommatid.io.Boxes, array_like, or list of them
            For each image, every object in it.
        threads : int, optional
            All cores by default.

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
        pictures, marks, names = as_examples(images, boxes)
        found = [
            self.apply(picture, threads=threads, weak=True, name=name)
            for picture, name in zip(pictures, names, strict=True)
        ]
        return score_finds(found, marks, [picture.shape for picture in pictures], self.labels)

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        facts = {"Kind": "detector", "Method": "paper" if self.finders[0].raw else "trained"}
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
        settings = {"finders": entries, "standardisation": self.standardisation.to_settings()}
        has_new_keys = any(entry.keys() & {"votes", "held_out", "classical"} for entry in entries)
        ModelFile("detector", settings, arrays, 3 if has_new_keys else self.standardisation.format).write(path)


def _shared_part(finder: ClassDetector) -> object:
    """Equal for finders whose layers below the last compute the same, for windows of one size."""
    if isinstance(finder.features, SoftFeatures):
        return finder.features.prototypes.tobytes()
    hidden = tuple((layer.weights.tobytes(), str(layer)) for layer in fuzzy_layers(finder)[:-1])
    return hidden, finder.output.cells


def detector_from_file(file: ModelFile) -> Detector:
    """The inverse of `Detector.save`."""
    standardisation = Standardisation.from_settings(file.settings["standardisation"])
    finders = []
    for number, settings in enumerate(file.settings["finders"]):
        prefix = f"{number}."
        arrays = {name.removeprefix(prefix): array for name, array in file.arrays.items() if name.startswith(prefix)}
        finders.append(class_detector(ModelFile(file.kind, settings, arrays), colour=standardisation.channels == 3))
    if not finders:
        raise ValueError("it has no class")
    return Detector(tuple(finders), standardisation)


def classes_of(marks: Sequence[Boxes]) -> list[str]:
    """The labels that have a box to be found, in alphabetical order."""
    wanted = (label for own in marks for label, optional in zip(own.labels, own.optional, strict=True) if not optional)
    return sorted({label for label in wanted if label.casefold() != BACKGROUND})


def score_finds(
    found: Sequence[Boxes], marks: Sequence[Boxes], shapes: Sequence[tuple[int, ...]], labels: Sequence[str]
) -> dict[str, Any]:
    """`Detector.score`, from finds whose scores count from the threshold."""
    marks = list(map(with_crowds, marks))
    if unknown := sorted(set(classes_of(marks)) - set(labels)):
        raise InputError(f"the boxes have the label {unknown[0]!r}, but the model knows {', '.join(labels)}; use those")
    classes = {}
    for label in labels:
        scores, verdicts, count = [], [], 0
        for finds, own, shape in zip(found, marks, shapes, strict=True):
            true, mine = own.boxes[own.of(label)], finds.of(label)
            scores.append(np.asarray(finds.scores)[mine])
            optional = is_cut(true, shape) | own.optional[own.of(label)]
            verdicts.append(scoring.judge(finds.boxes[mine], scores[-1], true, optional))
            count += int(np.count_nonzero(~optional))
        if count:
            classes[label] = scoring.summarise(np.concatenate(scores), np.concatenate(verdicts), count)
    if not classes:
        raise InputError("there is no box clear of its image's edge to score against; mark some objects")
    return {
        measure: float(np.mean([own[measure] for own in classes.values()])) for measure in next(iter(classes.values()))
    } | {"classes": classes}
