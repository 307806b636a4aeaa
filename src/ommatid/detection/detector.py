"""A trained detector: apply it, score it, save it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ommatid.detection import scoring
from ommatid.detection.finder import Finder, Finds, join, levels, scan
from ommatid.detection.fuzzy import FuzzyFeatures, FuzzyLayer, FuzzyOutput
from ommatid.detection.geometry import Geometry
from ommatid.detection.overlap import clipped, is_cut, suppress
from ommatid.detection.scenes import make_scene, pieces
from ommatid.detection.soft_layers import LinearOutput, SoftFeatures
from ommatid.errors import InputError
from ommatid.intensity import Standardisation
from ommatid.io import Boxes
from ommatid.io.boxes import placed
from ommatid.io.marks import Mark
from ommatid.io.model_file import ModelFile
from ommatid.io.outputs import PathLike
from ommatid.threads import one_blas_thread, thread_count, thread_map
from ommatid.tiles import Tile

BACKGROUND = "background"


def as_examples(
    images: Any, boxes: Any, names: Sequence[str] = ()
) -> tuple[list[np.ndarray], list[Boxes], Sequence[str]]:
    """Lists of images, their checked boxes and their names, from one image or several."""
    if not isinstance(images, list | tuple):
        images, boxes = [images], [boxes]
    if len(images) != len(boxes) or not images:
        raise InputError(f"there are {len(images)} images and {len(boxes)} sets of boxes; give one set for each image")
    pictures = list(map(np.asarray, images))
    names = names or [f"image {i}" for i in range(len(images))]
    checked = []
    for picture, own, name in zip(pictures, boxes, names, strict=True):
        own = own if isinstance(own, Boxes) else Boxes(own)
        marks = [
            Mark(None, label, tuple(box), f"{name}, box {i}")
            for i, (box, label) in enumerate(zip(own.boxes, own.labels, strict=True))
        ]
        checked.append(placed(marks, (*picture.shape, 0, 0)))
    return pictures, checked, names


@dataclass(frozen=True, eq=False)
class Detector:
    """What `ommatid.train_detector` returns. A class has one finder, or two if it is long and lies both ways."""

    finders: tuple[Finder, ...]
    standardisation: Standardisation

    @property
    def labels(self) -> list[str]:
        return sorted({finder.label for finder in self.finders})

    def apply(
        self, image: np.ndarray, *, threads: int | None = None, weak: bool = False, name: str = "the image"
    ) -> Boxes:
        """The objects in ``image``, best first. Scores count from the threshold; ``weak`` adds finds below it."""
        image = np.asarray(image)
        excess = self.standardisation.excess(image, name)

        def look(job: tuple[list[Finder], Tile]) -> list[tuple[str, Finds]]:
            finders, tile = job
            first = finders[0]
            scene = make_scene(
                image, tile, first.geometry, self.standardisation.channels, first.floor * excess, first.raw
            )
            seen = levels(scene, first.geometry, first.features, first.output.cells)
            return [
                (own.label, finds) for own, finds in zip(finders, scan(finders, scene, seen, weak=weak), strict=True)
            ]

        jobs = [
            (group, tile) for group in self._groups for tile in pieces(image.shape, group[0].geometry, group[0].raw)
        ]
        parts: dict[str, list[Finds]] = {label: [] for label in self.labels}
        with one_blas_thread(), thread_map(min(thread_count(threads), len(jobs))) as each:
            for label, part in chain.from_iterable(each(look, jobs)):
                parts[label].append(part)
        by_class = [own[0] if len(own) == 1 else Finder.merged(join(own)) for own in parts.values()]
        finds = join(by_class)
        labels = np.repeat(self.labels, [len(own.scores) for own in by_class])
        kept = suppress(finds.boxes, finds.scores, 0.5)
        return Boxes(clipped(finds.boxes[kept], image.shape), labels[kept].tolist(), finds.scores[kept].astype(float))

    @cached_property
    def _groups(self) -> list[list[Finder]]:
        """Finders that differ only in their last layer share the work of the others."""
        groups: dict[object, list[Finder]] = {}
        for finder in self.finders:
            soft = finder.features.prototypes.tobytes() if isinstance(finder.features, SoftFeatures) else finder
            groups.setdefault((soft, repr(finder.geometry), finder.floor), []).append(finder)
        return list(groups.values())

    def score(self, images: Any, boxes: Any, *, threads: int | None = None) -> dict[str, Any]:
        """Average precision, F1, precision and recall: the classes' means, and under ``"classes"`` each one's own."""
        pictures, marks, names = as_examples(images, boxes)
        found = [
            self.apply(picture, threads=threads, weak=True, name=name)
            for picture, name in zip(pictures, names, strict=True)
        ]
        return score_finds(found, marks, [picture.shape for picture in pictures], self.labels)

    def describe(self) -> dict[str, str]:
        """The facts that ``ommatid info`` prints."""
        facts = {"Kind": "detector", "Method": "paper" if self.finders[0].raw else "trained"}
        for number, finder in enumerate(self.finders, 1):
            geometry = finder.geometry
            width, height = np.divide(geometry.size, geometry.scale)
            sizes = f", sought at {geometry.zooms[0]:.2f} to {geometry.zooms[-1]:.2f} times that"
            sizes = sizes * (len(geometry.zooms) > 1) + ", at any angle" * geometry.rotate
            layers = "".join(
                f"; {len(layer.weights)} groups with R {layer.radius}, B {layer.brightness:.0f}"
                for layer in fuzzy_layers(finder)
            )
            facts[f"Finder {number}"] = f"{finder.label}: about {width:.0f}x{height:.0f} pixels{sizes}{layers}"
        return facts

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file."""
        entries, arrays = [], dict[str, np.ndarray]()
        for number, finder in enumerate(self.finders):
            layers = fuzzy_layers(finder)
            entry = {
                "label": finder.label,
                "geometry": asdict(finder.geometry),
                "floor": finder.floor,
                "threshold": finder.threshold,
            }
            entries.append(entry | {"fuzzy_layers": [[layer.radius, layer.brightness] for layer in layers]})
            own = {f"layer{i}": layer.weights for i, layer in enumerate(layers)} | (
                {} if finder.spread is None else {"spread": finder.spread}
            )
            if isinstance(finder.features, SoftFeatures) and isinstance(finder.output, LinearOutput):
                own |= {
                    "prototypes": finder.features.prototypes,
                    "weights": finder.output.weights,
                    "biases": finder.output.biases,
                }
            arrays |= {f"{number}.{name}": array for name, array in own.items()}
        ModelFile("detector", {"finders": entries, "standardisation": asdict(self.standardisation)}, arrays).write(path)

    @classmethod
    def from_file(cls, file: ModelFile) -> "Detector":
        finders = []
        for number, entry in enumerate(file.settings["finders"]):
            own = {name.split(".")[1]: array for name, array in file.arrays.items() if name.startswith(f"{number}.")}
            layers = [FuzzyLayer(own[f"layer{i}"], *ranges) for i, ranges in enumerate(entry["fuzzy_layers"])]
            parts: Any = (
                (FuzzyFeatures(tuple(layers[:-1])), FuzzyOutput(layers[-1]))
                if layers
                else (SoftFeatures(own["prototypes"]), LinearOutput(own["weights"], own["biases"]))
            )
            finders.append(
                Finder(
                    entry["label"],
                    Geometry(**entry["geometry"]),
                    entry["floor"],
                    parts[0],
                    parts[1],
                    entry["threshold"],
                    own.get("spread"),
                )
            )
        return cls(tuple(finders), Standardisation(**file.settings["standardisation"]))


def fuzzy_layers(finder: Finder) -> list[FuzzyLayer]:
    """All the layers of the paper's network; none for the default."""
    if isinstance(finder.features, FuzzyFeatures) and isinstance(finder.output, FuzzyOutput):
        return [*finder.features.layers, finder.output.layer]
    return []


def score_finds(
    found: Sequence[Boxes], marks: Sequence[Boxes], shapes: Sequence[tuple[int, ...]], labels: Sequence[str]
) -> dict[str, Any]:
    """`Detector.score`, from finds whose scores count from the threshold."""
    if unknown := sorted(
        {label for own in marks for label in own.labels if label.casefold() != BACKGROUND} - set(labels)
    ):
        raise InputError(f"the boxes have the label {unknown[0]!r}, but the model knows {', '.join(labels)}; use those")
    classes = {}
    for label in labels:
        scores, verdicts, count = [], [], 0
        for finds, own, shape in zip(found, marks, shapes, strict=True):
            true, mine = own.boxes[own.of(label)], finds.of(label)
            scores.append(np.asarray(finds.scores)[mine])
            verdicts.append(scoring.judge(finds.boxes[mine], scores[-1], true, is_cut(true, shape)))
            count += int(np.count_nonzero(~is_cut(true, shape)))
        if count:
            classes[label] = scoring.summarise(np.concatenate(scores), np.concatenate(verdicts), count)
    if not classes:
        raise InputError("there is no box clear of its image's edge to score against; mark some objects")
    return {
        measure: float(np.mean([own[measure] for own in classes.values()])) for measure in next(iter(classes.values()))
    } | {"classes": classes}
