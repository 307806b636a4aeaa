"""Doudkin and Vatkin's search for contact pads (section VII), on synthetic pictures, and their claim of speed."""

from collections.abc import Iterator

import numpy as np

from ommatid import metrics
from ommatid.detection import Detector, PaperSettings, train_detector
from ommatid.detection.clustering import CLUSTERINGS
from ommatid.detection.detector import score_finds
from ommatid.detection.fuzzy import FuzzyLayer
from ommatid.detection.overlap import most_overlap
from ommatid.detection.report import draw_boxes
from ommatid.experiments.chips import chip_picture
from ommatid.experiments.setting import Measure, Setting
from ommatid.io import Boxes

_METHODS: dict[str, str | PaperSettings] = {name: PaperSettings(clustering=name) for name in CLUSTERINGS}
_METHODS["trained"] = "trained"


def _search(detector: Detector, image: np.ndarray, true: Boxes) -> tuple[dict[str, float], Boxes, Boxes]:
    """The scores, the finds and the misses."""
    found, missed = detector.apply(image, threads=1), np.zeros(len(true), bool)
    for label in detector.labels:
        missed[true.of(label)] = most_overlap(true.boxes[true.of(label)], found.boxes[found.of(label)])[0] < 0.5
    scores = score_finds([found], [true], [image.shape], detector.labels)
    return scores, found, Boxes(true.boxes[missed], np.array(true.labels)[missed].tolist())


def classical_pair(image: np.ndarray, weights: np.ndarray, radius: int) -> np.ndarray:
    """Fukushima's layer pair: S-cells with shunting inhibition, then C-cells that blur them over the same shifts."""
    side, (rows, columns) = weights.shape[1], np.subtract(image.shape, weights.shape[1] - 1)
    patches = np.array([image[y : y + rows, x : x + columns].ravel() for y, x in np.ndindex(side, side)], np.float32)
    taps = weights.reshape(len(weights), -1).astype(np.float32)
    simple = taps / (1 + np.linalg.norm(taps, axis=1, keepdims=True)) @ patches + 1
    simple /= 1 + 0.9 * np.sqrt(np.einsum("ij,ij->j", patches, patches))
    simple = np.maximum(simple - 1, 0, out=simple).reshape(-1, rows, columns)
    down = np.sum([simple[:, y : rows - 2 * radius + y] for y in range(2 * radius + 1)], axis=0)
    pooled = np.sum([down[..., x : columns - 2 * radius + x] for x in range(2 * radius + 1)], axis=0)
    return pooled / (1 + pooled)


def _speed_up(image: np.ndarray, rng: np.random.Generator) -> float:
    """A fuzzy layer of 64 groups of 3x3 with R = 1, against the pair that it replaces."""
    layer = FuzzyLayer(rng.integers(256, size=(64, 3, 3, 1), dtype=np.uint8), 1, 28)
    fuzzy = min(metrics.seconds(lambda: layer.rounded(image[None, ..., None])) for _ in range(3))
    return min(metrics.seconds(lambda: classical_pair(image, layer.weights, 1)) for _ in range(3)) / fuzzy


def pads(setting: Setting) -> Iterator[Measure]:
    setting.note("the chip pictures are synthetic, since the paper's photographs are not public.")
    rng, shown = np.random.default_rng(setting.seed), {}
    taught = chip_picture(rng, 9)
    searched = chip_picture(rng, 27)
    unseen = chip_picture(rng, 12)
    for name, method in _METHODS.items():
        first = train_detector(*taught, all_marked=True, method=method, seed=setting.seed)
        paper, (scores, found, misses) = name == "forel", _search(first, *searched)
        yield Measure(f"recall_{name}", 100 * scores["recall"], 80 if paper else None)
        yield Measure(f"f1_{name}", scores["f1"], 0.87 if paper else None)
        # The searched picture's other pads stay unmarked.
        images, marks = [taught[0], searched[0]], [taught[1], misses]
        second = train_detector(images, marks, method=method, seed=setting.seed) if len(misses) else first
        recall = _search(second, *searched)[0]["recall"]
        yield Measure(f"recall_{name}_misses_added", 100 * recall, 90 if paper else None)
        yield Measure(f"f1_{name}_misses_added_unseen", _search(second, *unseen)[0]["f1"])
        shown[name] = draw_boxes(searched[0], found, first.labels)[:310, :310]
    yield Measure("speed_up_over_classical", _speed_up(searched[0], rng))
    setting.draw_images({"synthetic": [shown["forel"], shown["trained"]]}, ["the paper's network", "the default"], 3.6)
