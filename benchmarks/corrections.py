"""A simulated user corrects 40 single objects, and the model learns from that."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import painter
from measuring import read_pairs
from objects import _scores
from scipy import ndimage
from skimage.measure import find_contours

import ommatid
from ommatid.images.frame import frame_of_array
from ommatid.io.open import AxisOptions
from ommatid.objects.editing import ObjectEditor
from ommatid.objects.patches import FramePlace, corrected
from ommatid.operators.model import at_found_scale
from ommatid.training.relearning import CorrectedImage, learning_from_corrections

EDITS = 40
IMAGES = 3
SEEDS = range(3)


def middle_of(mask):
    """Return the (x, y) of a mask's deepest pixel."""
    row, column = np.unravel_index(ndimage.distance_transform_edt(np.pad(mask, 1)).argmax(), np.add(mask.shape, 2))
    return column - 0.5, row - 0.5


def mistakes(found, truth):
    """Return what a person would mend: a tool and its objects for each false, split, merged or missed one."""
    shared = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(shared, (found, truth), 1)
    found_areas, true_areas = shared.sum(axis=1, keepdims=True), shared.sum(axis=0)
    is_match = shared > (found_areas + true_areas - shared) / 2
    is_match[0] = is_match[:, 0] = False
    wrong = [("remove", [label]) for label in range(1, len(shared)) if shared[label, 0] > 0.7 * found_areas[label, 0]]
    for true in np.flatnonzero(~is_match.any(axis=0) & (true_areas > 20))[1:]:
        parts = 1 + np.flatnonzero(shared[1:, true] > found_areas[1:, 0] / 2)
        if len(parts) > 1 and shared[parts, true].sum() > 0.6 * true_areas[true]:
            wrong.append(("merge", parts))
        else:
            wrong.append(("outline", [true]))
    return wrong


def mend(editor, found, truth, tool, labels):
    if tool == "remove":
        return editor.remove([middle_of(found == labels[0])])
    if tool == "merge":
        return editor.merge([middle_of(found == label) for label in labels])
    outline = max(find_contours(np.pad(truth == labels[0], 1), 0.5), key=len)
    # A hand is not exact, so only every third point of the true outline is taken.
    return editor.outline(outline[::3, ::-1] - 0.5, 1)


def corrected_images(model, images, truths, rng):
    """Make each edit on a mistake that is picked at random, in one image after the other."""
    frames = [objects.frames[0] for objects in model.find_objects(images, threads=1)]
    patches = [[] for _ in images]
    for number in np.arange(EDITS) % len(images):
        objects = corrected(frames[number], patches[number])
        found = objects.frame.plane()[:, :]
        editor = ObjectEditor(objects, np.ones(len(objects.frame.labels), int), FramePlace((1, *found.shape)))
        wrong = mistakes(found, truths[number])
        for choice in rng.permutation(len(wrong)):
            try:
                old, new = mend(editor, found, truths[number], *wrong[choice])
            except ommatid.InputError:
                continue
            patches[number] = [patch for patch in patches[number] if patch not in old] + new
            break
    return [
        CorrectedImage(
            frame_of_array(image, f"image {number}"),
            corrected(frames[number], patches[number]),
            np.concatenate([FramePlace((1, *image.shape[:2])).places(patch) for patch in patches[number]]),
        )
        for number, image in enumerate(images)
        if patches[number]
    ]


def first_model(start, images, truths, rng):
    if start == "ready-made":
        return at_found_scale(ommatid.pretrained("nuclei"), images, AxisOptions(), None)
    if start == "one labelled image":
        return ommatid.train(images[0], truths[0], kind="objects", effort="instant", threads=1)
    strokes = [painter.first_strokes(1 + (truth > 0).astype(np.uint8), rng) for truth in truths]
    return ommatid.train(images, strokes, kind="scribbles", effort="quick", background=1, threads=1)


def before_and_after(data, name, start, seed):
    rng = np.random.default_rng(seed)
    images, truths = read_pairs(data, name, "train", "objects")
    chosen = rng.permutation(len(images))[:IMAGES]
    images, truths = [images[number] for number in chosen], [truths[number] for number in chosen]
    model = first_model(start, images, truths, rng)
    learned = learning_from_corrections(model, corrected_images(model, images, truths, rng), threads=1).finish()
    images, truths = read_pairs(data, name, "test", "objects")
    return [_scores(each.apply(images, split=True, threads=1), truths)[0] for each in (model, learned)]


def compare(data):
    cases = [*product(("tissue", "worms", "nuclei"), ("strokes", "one labelled image")), ("nuclei", "ready-made")]
    rows = [["F1 on the test images, mean of 3 draws", "Before", "After 40 edits", "Gain in each draw"]]
    with ProcessPoolExecutor() as pool:
        runs = {case: [pool.submit(before_and_after, data, *case, seed) for seed in SEEDS] for case in cases}
        for (name, start), draws in runs.items():
            before, after = np.transpose([draw.result() for draw in draws])
            gains = ", ".join(f"{gain:+.1f}" for gain in after - before)
            rows.append([f"{name}, from {start}", f"{before.mean():.1f}", f"{after.mean():.1f}", gains])
    return rows
