import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import twin
from scenes import as_bytes, clouds, discs, photograph

import ommatid
from ommatid import InputError
from ommatid.backends.cpu import CpuRunner
from ommatid.operators.pairs import Pair
from ommatid.operators.targets import Batch, guess_target
from ommatid.operators.targets.classes import ClassTarget
from ommatid.operators.targets.images import ImageTarget
from ommatid.training.pairs.dataset import Dataset
from ommatid.training.pairs.sampler import CropSampler
from ommatid.training.recipes import Design, find_recipe

pytestmark = pytest.mark.usefixtures("brief")
MASK = discs(0) > 0
IMAGE = photograph(MASK, 0)


@cache
def trained_once():
    return ommatid.train(IMAGE, MASK)


@pytest.fixture
def model(brief):
    return trained_once()


@pytest.mark.parametrize("target", [MASK, clouds(1).astype(np.float32)], ids=["mask", "image"])
def test_tiles_threads_and_saving_change_nothing(target, tmp_path):
    for threads in (1, 3):
        model = ommatid.train(IMAGE, target, threads=threads)
        model.save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
    large, loaded = photograph(discs(1, (301, 203), 40), 1), ommatid.load(tmp_path / "1")
    method = "probabilities" if target.dtype == bool else "apply"
    whole = getattr(model, method)(large, threads=1, tile=1000)
    np.testing.assert_array_equal(getattr(loaded, method)(large, threads=2, tile=40), whole)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "1").read_bytes()


def test_the_seed_matters(model):
    assert not np.array_equal(ommatid.train(IMAGE, MASK, seed=1).weights, model.weights)


@pytest.mark.parametrize("shape", [(1, 1), (1, 37), (9, 2), (65, 64)])
def test_any_size(model, shape):
    assert model.apply(IMAGE[: shape[0], : shape[1]]).shape == shape


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 40)])
def test_training_on_tiny_images(shape):
    image = np.random.default_rng(0).random(shape)
    model = ommatid.train([image, image / 2], [1 - image, 1 - image / 2], kind="image")
    np.testing.assert_allclose(model.apply(image), 1 - image, atol=0.01)


def test_copies_in_other_types_give_the_same_result(model):
    expected = model.probabilities(IMAGE)
    for copy in (
        IMAGE.astype(np.uint16) * 257,
        IMAGE / 255,
        np.dstack([IMAGE] * 3),
        IMAGE[..., None],
        np.asfortranarray(IMAGE),
    ):
        np.testing.assert_array_equal(model.probabilities(copy), expected)


@pytest.mark.parametrize(
    "target",
    [
        as_bytes(~MASK),
        MASK.astype(np.float32),
        np.where(MASK, 7, 900).astype(np.uint16),
        np.where(MASK[..., None], [255, 0, 0], [0, 0, 90]).astype(np.uint8),
    ],
)
def test_results_look_like_the_targets(target):
    result = ommatid.train(IMAGE, target).apply(IMAGE)
    assert (result.dtype, result.shape) == (target.dtype, target.shape)
    assert np.mean(result == target) > 0.98


def test_colour_image_targets():
    target = (np.dstack([IMAGE, 255 - IMAGE, IMAGE // 2]).astype(np.uint16)) * 200
    result = ommatid.train(IMAGE, target).apply(IMAGE)
    assert result.dtype == np.uint16
    np.testing.assert_allclose(result, target, atol=300)


@pytest.mark.parametrize(
    ("targets", "kind"),
    [
        ([MASK], "mask"),
        ([MASK.astype(np.uint8), as_bytes(MASK)], "mask"),
        ([discs(0), discs(1, count=3)], "instances"),
        ([discs(0, (300, 300), 200)], "instances"),
        ([discs(0, count=2), discs(1, count=3)], "instances"),
        ([discs(0) % 3], "classes"),
        ([discs(0, count=2), discs(1, count=2)], "classes"),
        ([np.arange(9).repeat(5)[:, None].repeat(20, 1)], "classes"),
        ([np.eye(3, dtype=np.uint8)[discs(0) % 3] * 255], "classes"),
        ([as_bytes(clouds(0))], "image"),
        ([np.arange(256, dtype=np.uint8)[:, None].repeat(50, 1)], "image"),
        ([np.random.default_rng(0).poisson(4, (50, 50))], "image"),
    ],
)
def test_kinds_are_told_apart(targets, kind):
    assert guess_target(targets, ["target"] * len(targets), "auto").kind == kind


def test_ctrl_c_keeps_the_model_so_far():
    def interrupt(done, total):
        if done == total - 10:
            raise KeyboardInterrupt

    model = ommatid.train(IMAGE, MASK, progress=interrupt)
    assert model.summary.stop == "interrupted"
    assert model.score(IMAGE, MASK)["dice"] > 90


def test_held_out_pixels_are_not_trained_on():
    target = clouds(1)
    dataset = Dataset([Pair(IMAGE, target, "", "")], guess_target([target], [""], "image"), np.random.default_rng(0))
    (held_out,) = dataset.held_out
    first, second = (ommatid.train(IMAGE, changed) for changed in (target, np.where(held_out, 1 - target, target)))
    np.testing.assert_array_equal(first.weights, second.weights)
    assert first.summary.held_out != second.summary.held_out


@pytest.mark.parametrize(
    "target", [ClassTarget("classes", "uint8", [[0], [1], [2]], 1), ImageTarget("uint8", [[0.5, 0.1]] * 3, 0.2, 1)]
)
def test_the_losses_derivatives(target):
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(2, 3, 2, 3))
    counted = rng.random((2, 1, 2, 3)) < 0.8
    truth = rng.integers(3, size=counted.shape) if target.class_count else rng.random(outputs.shape)
    batch = Batch(rng.normal(size=counted.shape), truth, counted)
    _, errors = target.loss(outputs, batch)
    for index in np.ndindex(outputs.shape):
        expected = twin.derivative(lambda changed: target.loss(changed, batch)[0], outputs, index)
        assert errors[index] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("inputs", "targets", "options", "cause"),
    [
        (IMAGE, MASK[:90], {}, "96x90 but the input is 96x96"),
        ([IMAGE] * 2, [MASK], {}, "2 inputs and 1 targets"),
        ([], [], {}, "0 inputs"),
        (IMAGE, MASK & False, {}, "only one class"),
        (np.where(MASK, np.nan, 1), MASK, {}, "input holds NaN"),
        (IMAGE, np.where(MASK, np.inf, 1), {}, "target holds NaN or infinite"),
        (IMAGE, IMAGE, {"kind": "classes"}, "limit is 32"),
        (IMAGE, MASK, {"effort": "hard"}, "choose from instant"),
        (IMAGE, MASK, {"threads": 0}, "at least 1"),
        (IMAGE, MASK, {"design": ommatid.Design(trainer="ukf", nodes=16, connectors=16)}, "--nodes 5"),
        ("a.png", "b.png", {}, "give an array"),
    ],
)
def test_bad_training_input_is_named(inputs, targets, options, cause):
    with pytest.raises(InputError, match=cause):
        ommatid.train(inputs, targets, **options)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.dstack([IMAGE] * 5), "5 channels"),
        (IMAGE.astype(np.uint16) * 16, "far from the range"),
        (IMAGE.astype(float), "far from the range"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.zeros((0, 4)), "shape"),
    ],
)
def test_images_that_a_model_cannot_serve_are_refused(model, image, cause):
    with pytest.raises(InputError, match=cause):
        model.apply(image)


@pytest.mark.parametrize("shape", [(96, 96), (9, 40)])
def test_zoomed_crops_keep_their_labels_and_leave_out_what_is_held_out(shape):
    mask, rng = clouds(0, shape, 4) > 0.5, np.random.default_rng(0)
    model = ommatid.train(mask * 1.0, mask, effort="thorough")
    model = replace(model, standardisation=replace(model.standardisation, relative=True))
    dataset = Dataset([Pair(mask * 1.0, mask, "", "")], model.target, rng)
    dataset.train_mask[0] &= mask
    sampler = CropSampler(dataset, model, find_recipe("thorough", model.target, Design()), [0], rng)
    crops = [sampler._zoomed(*sampler._place(None)) for _ in range(20)]
    planes, labels, used = map(np.array, zip(*crops, strict=True))
    assert np.mean((planes > (planes.min() + planes.max()) / 2) == labels) > 0.995
    assert labels[used].mean() > 0.97


def test_a_device_without_the_extra_names_it(ommatid_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "ommatid.backends.pytorch", raising=False)
    model = Path(__file__).parents[1] / "saved" / "operator-mask.safetensors"
    ommatid.io.write_image("image.png", np.zeros((20, 20), np.uint8))
    assert "ommatid[gpu]" in ommatid_command("apply", model, "image.png", "-o", "out.png", "--device", "cuda").err
    assert not ommatid_command("apply", model, "image.png", "-o", "out.png").status


@pytest.mark.parametrize(("shape", "count"), [((480, 640), 2), ((300, 300), 1)])
def test_two_threads_share_a_frame_unless_it_is_small(shape, count, monkeypatch):
    model = ommatid.load(Path(__file__).parents[1] / "saved" / "operator-objects.safetensors")
    image = as_bytes(clouds(0, shape))
    expected = model.apply(image, threads=1)
    calls = []
    unwatched = CpuRunner.__call__
    monkeypatch.setattr(CpuRunner, "__call__", lambda *given: calls.append(1) or unwatched(*given))
    np.testing.assert_array_equal(model.apply(image, threads=2), expected)
    assert len(calls) == count
