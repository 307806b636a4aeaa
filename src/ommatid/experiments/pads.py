"""Doudkin and Vatkin's search for contact pads (section VII), on synthetic pictures, and their claim of speed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ommatid import metrics
from ommatid.detection import Detector, PaperSettings, train_detector
from ommatid.detection.classical import ClassicalLayer
from ommatid.detection.detector import score_finds
from ommatid.detection.files import read_examples
from ommatid.detection.fuzzy import FuzzyLayer
from ommatid.detection.overlap import most_overlap
from ommatid.detection.report import draw_boxes
from ommatid.detection.saving import fuzzy_layers
from ommatid.experiments.chips import chip_picture
from ommatid.experiments.records import BEST, STATED
from ommatid.experiments.setting import Setting, timed
from ommatid.io import Boxes
from ommatid.io.listing import find_images
from ommatid.io.open import AxisOptions

_STATED = PaperSettings(one_network=True)
_VARIANTS = {
    "forel": ("As stated: one network, FOREL", _STATED),
    "found_ranges": (
        "With the B, R and groups that the paper found",
        replace(_STATED, brightness=(28, 39), radius=(1, 1), hidden_groups=61, output_groups=4),
    ),
    "peaks": ("Peak grouping", replace(_STATED, clustering="peaks")),
    "c-means": ("Fuzzy c-means, 61 and 4 groups", replace(_STATED, clustering="c-means", clusters=(61, 4))),
    "each_class": ("A network for each class", PaperSettings()),
    "classical": ("Classical S and C neurons", replace(_STATED, neuron="classical")),
}


class PadPictures(NamedTuple):
    """Images with all their pads."""

    images: Sequence[np.ndarray]
    boxes: Sequence[Boxes]


class _Search(NamedTuple):
    """The finds in each picture, the percentages of pads found and of mistakes, F1, and CPU-seconds a megapixel."""

    found: list[Boxes]
    recall: float
    mistakes: float
    f1: float
    seconds: float


def _search(detector: Detector, pictures: PadPictures) -> _Search:
    """Search the pictures. As in the paper, mistakes are misses and wrong finds together, over the number of pads."""
    found, seconds = timed(lambda: [detector.apply(image, threads=1) for image in pictures.images])
    scores = score_finds(found, pictures.boxes, [image.shape for image in pictures.images], detector.labels)
    pads = sum(map(len, pictures.boxes))
    hits = sum(len(true) - len(_misses(boxes, true)) for boxes, true in zip(found, pictures.boxes, strict=True))
    mistakes = (pads - hits) + (sum(map(len, found)) - hits)
    megapixels = sum(len(image) * image.shape[1] for image in pictures.images) / 1e6
    return _Search(found, 100 * scores["recall"], 100 * mistakes / pads, scores["f1"], seconds / megapixels)


def _misses(found: Boxes, true: Boxes) -> Boxes:
    missed = np.zeros(len(true), bool)
    for label in set(true.labels):
        missed[true.of(label)] = most_overlap(true.boxes[true.of(label)], found.boxes[found.of(label)])[0] < 0.5
    return Boxes(true.boxes[missed], np.array(true.labels)[missed].tolist())


def _generated(seed: int) -> list[PadPictures]:
    """Return the pictures to learn from, to search, and to search once the misses are learned too."""
    rng = np.random.default_rng(seed)
    chips = [chip_picture(rng, each) for each in (9, 27, 12)]
    return [PadPictures([image], [boxes]) for image, boxes in chips]


def _from_folder(folder: Path) -> list[PadPictures]:
    """Read the same three sets. The test pictures are shared between the last two, unless there is only one."""

    def read(part: Path) -> PadPictures:
        planes, boxes = read_examples(find_images(part), part / "boxes.csv", True, AxisOptions())
        return PadPictures([plane.plane()[:, :] for plane in planes], boxes)

    taught, tested = read(folder / "train"), read(folder / "test")
    halves = [PadPictures(tested.images[first::2], tested.boxes[first::2]) for first in (0, 1)]
    return [taught, *(half for half in halves if half.images)]


def pads(setting: Setting) -> None:
    taught, searched, *others = _from_folder(setting.data) if setting.data else _generated(setting.seed)
    source = "your pictures" if setting.data else "generated pictures"

    def train(method: str | PaperSettings) -> Detector:
        return train_detector(
            list(taught.images), list(taught.boxes), all_marked=True, method=method, seed=setting.seed
        )

    methods: dict[str, str | PaperSettings] = {STATED: _STATED, BEST: "trained"}
    first = {column: train(method) for column, method in methods.items()}
    searches = {column: _search(detector, searched) for column, detector in first.items()}
    second = {}
    for column, search in searches.items():
        misses = list(map(_misses, search.found, searched.boxes))
        # The searched pictures' other pads stay unmarked.
        marks = ([*taught.images, *searched.images], [*taught.boxes, *misses])
        second[column] = (
            train_detector(*marks, method=methods[column], seed=setting.seed) if any(misses) else first[column]
        )

    table = setting.table(f"Contact pads, on {source} (section VII; our best is the default detector)")
    table.add("Pads found, %", "recall", {column: search.recall for column, search in searches.items()}, paper=80)
    table.add("Mistakes, %", "mistakes", {column: search.mistakes for column, search in searches.items()}, paper=25)
    table.add("F1", "f1", {column: search.f1 for column, search in searches.items()}, paper=0.87, digits=2)
    again = {column: _search(detector, searched).recall for column, detector in second.items()}
    table.add("Pads found once those missed are trained on, %", "recall_misses_added", again, paper=90)
    for unseen in others:
        for when, detectors in (("before", first), ("after", second)):
            scores = {column: _search(detector, unseen).f1 for column, detector in detectors.items()}
            table.add(f"F1 on new pictures {when} that", f"f1_unseen_{when}", scores, digits=2)

    for name, layer, brightness in zip(
        ("first", "last"), fuzzy_layers(first[STATED].finders[0]), (28, 39), strict=True
    ):
        assert isinstance(layer, FuzzyLayer)
        table.add(
            f"B of the {name} layer", f"brightness_{name}", {STATED: layer.brightness}, paper=brightness, digits=0
        )

    variants = setting.table(f"Other settings of the paper's network, on {source}")
    for name, (row, method) in _VARIANTS.items():
        search = searches[STATED] if method is _STATED else _search(train(method), searched)
        variants.add(row, name, {"Pads found, %": search.recall})
        variants.add(row, name, {"F1": search.f1, "Scan, seconds a megapixel": search.seconds}, digits=2)
        setting.uses(row, method=method)
    _speed(setting, searched.images[0])

    shown = [
        draw_boxes(searched.images[0], search.found[0], first[BEST].labels)[:310, :310] for search in searches.values()
    ]
    setting.draw_images({source: shown}, ["the paper's network", "the default"], 3.6)


def _speed(setting: Setting, image: np.ndarray) -> None:
    """Time each layer of the paper's size against the S and C pair that it replaces, with the same weights."""
    rng = np.random.default_rng(setting.seed)
    grey = rng.integers(256, size=(1, *image.shape[:2], 1), dtype=np.uint8)
    planes = rng.integers(100, size=(1, 120, 120, 61), dtype=np.uint8)
    table = setting.table("How many times as fast the fuzzy neuron is (section II claims 15 times its N inputs)")
    for row, name, inputs, shape in (
        ("First layer", "first", grey, (61, 3, 3, 1)),
        ("Last layer", "last", planes, (4, 30, 30, 61)),
    ):
        weights = rng.integers(100, size=shape, dtype=np.uint8)
        layers = (FuzzyLayer(weights, 1, 28), ClassicalLayer(weights, 1, 0.9))
        fuzzy, classical = (min(metrics.seconds(partial(layer.rounded, inputs)) for _ in range(3)) for layer in layers)
        table.add(
            f"{row}, N = {shape[1] ** 2}", f"speed_up_{name}", {STATED: classical / fuzzy}, paper=15 * shape[1] ** 2
        )
