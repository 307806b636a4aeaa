"""Going on from a model, and what may count as held out."""

from pathlib import Path

import numpy as np
import pytest
from scenes import dice, discs, nuclei, photograph

import ommatid
from ommatid import InputError
from ommatid.io import write_image
from ommatid.operators.pairs import Pair
from ommatid.operators.targets.classes import ClassTarget
from ommatid.training.base import Options
from ommatid.training.pairs.hold_out import choose_blocks
from ommatid.training.pairs.training import PairTraining

SAVED = Path(__file__).parents[1] / "saved"
MASK = discs(0) > 0
IMAGE = photograph(MASK, 0)


def with_scratches(seed):
    """An image, the discs in it, and scratches that are as bright."""
    image, mask = nuclei(seed, 160, 14)
    scratches = np.zeros_like(mask)
    for top, left in np.random.default_rng(seed).integers(5, 120, (10, 2)):
        scratches[top : top + 3, left : left + 30] = True
    scratches &= ~mask
    return image + np.uint16(600) * scratches, mask, scratches


@pytest.mark.slow
def test_a_few_strokes_correct_a_mask_model_on_other_images_too():
    path = SAVED / "operator-nuclei.safetensors"
    image, _, scratches = with_scratches(0)
    strokes = np.uint8(scratches & (np.arange(160) < 70)[:, None])
    model = ommatid.train(image, strokes, kind="scribbles", start=str(path))
    assert model.target == ommatid.load(path).target

    other, mask, scratches = with_scratches(1)
    assert ommatid.load(path).apply(other)[scratches].mean() > 0.5
    assert model.apply(other)[scratches].mean() < 0.2
    assert dice(model.apply(other), mask) > 90


@pytest.mark.parametrize(
    ("values", "strokes", "meant"),
    [
        ([0, 255], [1, 2], [0, 255]),
        ([0, 255], [1, 255], [0, 255]),
        ([0, 1], [1, 2], [0, 1]),
        ([0, 1], [1, 1], [0, 0]),
        ([2, 5, 9], [9, 2], [9, 2]),
        ([0, 128, 255], [3, 2], [255, 128]),
    ],
)
def test_which_class_a_stroke_means(values, strokes, meant):
    target = ClassTarget("classes", "uint8", [[value] for value in values], 0)
    ((read, painted),) = target.read_strokes([np.uint8([[0, *strokes]])], [""])
    assert (read[painted].tolist(), painted.tolist()) == (meant, [[False, True, True]])


@pytest.mark.usefixtures("brief")
def test_the_command(ommatid_command):
    write_image("image.png", IMAGE)
    write_image("strokes.png", np.uint8((1 + MASK) * (np.arange(96) == 40)))
    start = SAVED / "operator-objects.safetensors"
    said = ommatid_command("train", "image.png", "strokes.png", "--scribbles", "--from", start, "-o", "model")
    assert (said.status, "No pixels were held out" in said.out) == (0, True)
    assert ommatid.load("model").target == ommatid.load(start).target


@pytest.mark.parametrize(
    ("start", "strokes", "cause"),
    [("mask", 7 * MASK, "paint 1 to 2"), ("mask", 0 * MASK, "has no strokes"), ("image", MASK, "cannot correct")],
)
def test_strokes_that_cannot_correct(start, strokes, cause):
    with pytest.raises(InputError, match=cause):
        ommatid.train(IMAGE, strokes, kind="scribbles", start=SAVED / f"operator-{start}.safetensors")


@pytest.mark.usefixtures("brief")
def test_going_on_trains_on_every_label_and_reports_no_score():
    first = ommatid.train(IMAGE, MASK)
    assert first.summary.held_out
    session = PairTraining([Pair(IMAGE, MASK, "", "")], Options(start=first, seed=1))
    assert session._dataset.train_mask[0].all()
    assert session.snapshot(scored=True).summary.held_out == {}


@pytest.mark.parametrize("seed", range(5))
def test_small_images_are_held_out_whole_and_every_class_is_in_the_score(seed):
    labels = [np.int8(discs(number, (40, 40), 2) > 0) for number in range(24)]
    for number in range(8):
        labels[number][:5, :5] = 2
    masks = choose_blocks(labels, [own >= 0 for own in labels], 3, np.random.default_rng(seed))
    assert all(mask.all() or not mask.any() for mask in masks)
    held_out = np.concatenate([own[mask] for own, mask in zip(labels, masks, strict=True)])
    shares = np.bincount(held_out) / np.bincount(np.ravel(labels))
    assert len(shares) == 3
    assert 0 < shares.min() <= shares.max() <= 0.25
