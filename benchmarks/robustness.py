"""What a canvas, hot pixels, a smaller scale and an empty field cost a model that never saw them."""

import numpy as np
from detection import read_set
from measuring import read_pairs

import ommatid
from ommatid.detection.detector import score_finds
from ommatid.io import Boxes

SEEDS = 3
HOT_SHARE = 0.0005
EMPTY_SIDE = 128


def margin_of(image):
    return image.shape[0] // 4 + 3


def on_canvas(image, value):
    margin = margin_of(image)
    return np.pad(image, [(margin, margin)] * 2 + [(0, 0)] * (image.ndim - 2), constant_values=value)


def with_hot_pixels(image):
    hot = image.copy()
    hot[np.random.default_rng(0).random(image.shape[:2]) < HOT_SHARE] = np.iinfo(image.dtype).max
    return hot


def as_16_bits(image):
    return image.astype(np.uint16) * 257


# Each spoils a 16-bit image, and says whether it adds a margin.
CHANGES = {
    "As they are": (lambda image: image, False),
    "Black canvas": (lambda image: on_canvas(image, 0), True),
    "White canvas": (lambda image: on_canvas(image, 65535), True),
    "0.05% saturated": (with_hot_pixels, False),
    "12 bits of 16": (lambda image: image // 16, False),
}


def read_masks(data, name, part):
    images, truths = read_pairs(data, name, part, "objects" if name == "nuclei" else "pairs")
    return list(map(as_16_bits, images)), [truth > 0 for truth in truths]


def empty_parts(images, truths, background):
    for image, truth in zip(images, truths, strict=True):
        for top in range(0, truth.shape[0] - EMPTY_SIDE + 1, EMPTY_SIDE):
            for left in range(0, truth.shape[1] - EMPTY_SIDE + 1, EMPTY_SIDE):
                part = np.s_[top : top + EMPTY_SIDE, left : left + EMPTY_SIDE]
                if (truth[part] == background).all():
                    yield image[part]


def operator_scores(data, name, effort, seed):
    model = ommatid.train(*read_masks(data, name, "train"), effort=effort, seed=seed)
    images, truths = read_masks(data, name, "test")
    (background,) = model.target.values[model.target.background]
    scores = []
    for change, has_margin in CHANGES.values():
        wanted = [on_canvas(truth, background) if has_margin else truth for truth in truths]
        scores.append(model.score(list(map(change, images)), wanted)["dice"])
    found = [np.mean(model.apply(part) != background) for part in empty_parts(images, truths, background)]
    return [*scores, 100 * np.mean(found)]


def detector_scores(data, name, seed):
    images, boxes = read_set(data, name, "train")
    model = ommatid.train_detector(list(map(as_16_bits, images)), boxes, all_marked=True, seed=seed)
    images, boxes = read_set(data, name, "test")
    scores = []
    for change, has_margin in CHANGES.values():
        found = []
        for image in images:
            own = model.apply(change(as_16_bits(image)), weak=True)
            shift = np.multiply([1, 1, 0, 0], margin_of(image) * has_margin)
            found.append(Boxes(own.boxes - shift, own.labels, own.scores))
        scores.append(100 * score_finds(found, boxes, [image.shape for image in images], model.labels)["f1"])
    return scores


def compare(data):
    rows = [["Dice, or a detector's F1 in %", *CHANGES, "Pixels found in empty parts"]]
    for name in ("documents", "nuclei"):
        for effort in ("quick", "standard"):
            *scores, found = np.mean([operator_scores(data, name, effort, seed) for seed in range(SEEDS)], axis=0)
            rows.append([f"{name}, `{effort}`", *(f"{score:.1f}" for score in scores), f"{found:.2f}%"])
    for name in ("pads", "nuclei"):
        scores = np.mean([detector_scores(data, name, seed) for seed in range(SEEDS)], axis=0)
        rows.append([f"{name}, detector", *(f"{score:.1f}" for score in scores), ""])
    return rows
