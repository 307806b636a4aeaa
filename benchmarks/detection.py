"""The detector beside its peers, on grey images and one thread."""

from functools import partial
from unittest import mock

import numpy as np
from detector_peers import HogFeatures, hog_svm, template_matching
from measuring import fastest, timed
from PIL import Image

import ommatid
from ommatid.detection import trained
from ommatid.detection.detector import score_finds
from ommatid.detection.overlap import is_cut, suppress
from ommatid.io import Boxes
from ommatid.io.listing import find_images
from ommatid.io.marks.box_files import marks_by_image
from ommatid.io.marks.boxes import placed
from ommatid.io.marks.placing import ImageGeometry

SETS = ("pads", "red_cells", "white_cells", "nuclei")


def read_set(data, name, part):
    folder = data / "detect" / name / part
    marks = marks_by_image(folder / "boxes.csv", find_images(folder))
    images = [np.array(Image.open(image.path).convert("L")) for image in marks]
    return images, [
        placed(own, ImageGeometry(image.shape[::-1])) for own, image in zip(marks.values(), images, strict=True)
    ]


def five_marks(images, boxes, rng):
    """Five whole marks of each class, drawn at random. Images left without a mark are dropped."""
    whole = [(i, j) for i, own in enumerate(boxes) for j in np.flatnonzero(~is_cut(own.boxes, images[i].shape))]
    kept = {}
    for label in sorted({label for own in boxes for label in own.labels}):
        for i, j in rng.permutation([(i, j) for i, j in whole if boxes[i].labels[j] == label])[:5]:
            kept.setdefault(i, []).append(j)
    return [images[i] for i in kept], [
        Boxes(boxes[i].boxes[own], np.array(boxes[i].labels)[own]) for i, own in kept.items()
    ]


def train_ommatid(images, boxes, all_marked, seed, **options):
    return partial(ommatid.train_detector(images, boxes, all_marked=all_marked, seed=seed, **options).apply, threads=1)


def train_aided_hog(images, boxes, all_marked, seed):
    """HOG with all that ommatid's training does: flips, near misses, mined negatives and corrected boxes."""
    train_default = trained.train_default

    def on_hog(label, training_set, all_marked, rng, features):
        return train_default(label, training_set, all_marked, rng, HogFeatures())

    with mock.patch.object(trained, "train_default", on_hog):
        return train_ommatid(images, boxes, all_marked, seed)


def train_peer(peer, images, boxes, all_marked, seed):
    labels = sorted({label for own in boxes for label in own.labels})
    rng = np.random.default_rng(seed)
    finders = [peer(images, [own.boxes[own.of(label)] for own in boxes], all_marked, rng) for label in labels]

    def apply(image, weak=False):
        parts = [find(image, weak) for find in finders]
        found, scores = (np.concatenate(own) for own in zip(*parts, strict=True))
        kept = suppress(found, scores, 0.5)
        return Boxes(found[kept], np.repeat(labels, [len(own) for _, own in parts])[kept], scores[kept])

    return apply


METHODS = {
    "ommatid": train_ommatid,
    "ommatid `--method paper`": partial(train_ommatid, method="paper"),
    "HOG with ommatid's training": train_aided_hog,
    "HOG + SVM": partial(train_peer, hog_svm),
    "Template matching": partial(train_peer, template_matching),
}


def scores(data, train, name, all_marked, seed):
    marked, (images, boxes) = read_set(data, name, "train"), read_set(data, name, "test")
    try:
        apply = train(*(marked if all_marked else five_marks(*marked, np.random.default_rng(seed))), all_marked, seed)
    except ommatid.InputError:
        return 0.0, 0.0  # It cannot find its own marks.
    labels = sorted({label for own in boxes for label in own.labels})
    result = score_finds([apply(image, weak=True) for image in images], boxes, [own.shape for own in images], labels)
    return result["ap"], result["f1"]


def accuracy(data):
    """With all marked, the mean of three seeds. With five marks, that of ten draws."""
    rows = [["AP / F1", *SETS, "Mean", "Worst run's F1"]]
    for all_marked, runs in ((True, 3), (False, 10)):
        for method, train in METHODS.items():
            each = np.array([[scores(data, train, name, all_marked, seed) for name in SETS] for seed in range(runs)])
            cells = ["{:.3f} / {:.3f}".format(*pair) for pair in (*each.mean(axis=0), each.mean(axis=(0, 1)))]
            worst = each[..., 1].mean(axis=1).min()
            rows.append([f"{'All marked' if all_marked else 'Five marks'}: {method}", *cells, f"{worst:.3f}"])
            print(rows[-1], flush=True)
    return rows


def speed(data):
    """The methods take turns, so that a busy spell of the machine slows all alike."""
    rows, rates = [["Training, CPU-s; scanning, MP/s", *SETS], *([method] for method in METHODS)], {}
    for train in METHODS.values():
        train(*read_set(data, "nuclei", "train"), True, 0)  # Compiles.
    for name in SETS:
        models = [timed(train, *read_set(data, name, "train"), True, 0) for train in METHODS.values()]
        images = read_set(data, name, "test")[0][:5]
        turns = [[[fastest(apply, own, repeats=2) for apply, _ in models] for own in images] for _ in range(3)]
        for row, (_, training), scanning in zip(rows[1:], models, np.min(turns, axis=0).sum(axis=0), strict=True):
            rates[row[0], name] = sum(own.size for own in images) / 1e6 / scanning
            row.append(f"{training:.2f}; {rates[row[0], name]:.1f}")
    rows.append(["Scanning, ommatid over template matching"])
    rows[-1] += [f"{rates['ommatid', name] / rates['Template matching', name]:.1f}x" for name in SETS]
    rows.append(["Ten times the pixels and objects"])
    for name in SETS:
        apply = train_ommatid(*read_set(data, name, "train"), True, 0)
        image = read_set(data, name, "test")[0][0]
        ratio = fastest(apply, np.tile(image, (15, 6))) / fastest(apply, np.tile(image, (3, 3)))
        rows[-1].append(f"{ratio:.1f} times as long")
    return rows
