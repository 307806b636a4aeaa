"""Models of objects, and splitting other models' classes."""

from dataclasses import replace
from pathlib import Path

import dask.array
import numpy as np
import pytest
from scenes import pairs_of_discs, photograph, strokes_on
from scipy import ndimage
from scipy.spatial import KDTree

import ommatid
from ommatid import InputError
from ommatid.objects.fields import fields
from ommatid.operators.targets import Batch, ObjectTarget
from ommatid.training import augment

SAVED = Path(__file__).parents[1] / "saved"
LABELS = pairs_of_discs(0)
IMAGE = photograph(LABELS, 0)
UNSEEN = pairs_of_discs(1)


@pytest.fixture(scope="module")
def model():
    return ommatid.load(SAVED / "operator-instances.safetensors")


@pytest.mark.slow
def test_touching_objects_are_learned_and_scored_on_some_that_were_held_out():
    labels = [pairs_of_discs(seed) for seed in range(2, 6)]
    model = ommatid.train([photograph(own, 0) for own in labels], labels, effort="quick")
    assert 0 < model.summary.held_out["objects"] < sum(own.max() for own in labels) / 3
    assert model.summary.held_out["f1"] > 80
    found = model.apply(photograph(UNSEEN, 1))
    assert (found.dtype, found.max()) == (np.uint16, pytest.approx(UNSEEN.max(), abs=2))
    assert model.score(photograph(UNSEEN, 1), UNSEEN)["f1"] > 90
    assert not model.apply(photograph(0 * UNSEEN, 1)).any()


@pytest.mark.slow
def test_cells_that_leave_no_background():
    def tissue(seed):
        rng = np.random.default_rng(seed)
        _, nearest = KDTree(rng.random((50, 2)) * 192).query(np.indices((192, 192)).T)
        return photograph(ndimage.morphological_gradient(nearest, 3), seed), 1 + nearest

    model = ommatid.train(*tissue(0), effort="quick")
    assert model.score(*tissue(1))["f1"] > 75


def test_large_objects_are_learned_at_a_smaller_size():
    def enlarged(labels):
        labels = np.kron(labels[:128, :128], np.ones((4, 4), labels.dtype))
        return photograph(labels, 0), labels

    model = ommatid.train(*enlarged(LABELS), effort="instant")
    assert model.target.zoom == pytest.approx(12 / 32, rel=0.15)
    assert model.score(*enlarged(UNSEEN))["f1"] > 70


@pytest.mark.parametrize("scale", [0.35, 4])
def test_scale_serves_another_magnification(model, scale):
    image, labels = ndimage.zoom(IMAGE, scale, order=1), ndimage.zoom(LABELS, scale, order=0)
    assert model.score(image, labels, scale=scale)["f1"] > max(85, model.score(image, labels)["f1"] + 10)


@pytest.mark.slow
def test_only_some_objects_outlined():
    some = LABELS * ((LABELS + 1) // 2 % 3 == 0)
    model = ommatid.train(IMAGE, some, partial=True, effort="quick")
    assert model.score(photograph(UNSEEN, 1), UNSEEN)["f1"] > 85


def test_strokes_and_split_are_enough_to_count():
    painted = ommatid.train(IMAGE, strokes_on(1 + (LABELS > 0)), kind="scribbles", effort="instant")
    assert painted.score(photograph(UNSEEN, 1), UNSEEN, split=True)["f1"] > 90
    np.testing.assert_array_equal(painted.apply(IMAGE, split=True) > 0, painted.apply(IMAGE) == 2)


@pytest.mark.parametrize("options", [{}, {"scale": 1.7}, {"scale": 0.8}, {"split": True}], ids=str)
def test_tiles_threads_and_dask_change_nothing(model, options):
    model = ommatid.load(SAVED / "operator-objects.safetensors") if "split" in options else model
    image = np.tile(IMAGE, (2, 2))[:371, :333]
    whole = model.apply(image, threads=1, **options)
    assert whole.max() > 30
    np.testing.assert_array_equal(model.apply(image, threads=3, tile=96, **options), whole)
    lazy = model.apply(dask.array.from_array(image, chunks=100), tile=128, **options)
    np.testing.assert_array_equal(lazy.compute(), whole)


@pytest.mark.usefixtures("brief")
def test_kinds(caplog):
    mask_model = ommatid.train(IMAGE, LABELS, kind="mask")
    assert set(np.unique(mask_model.apply(IMAGE))) == {0, 1}
    assert ommatid.train(IMAGE, LABELS, start=mask_model).score(IMAGE, LABELS)["dice"] > 90
    with caplog.at_level("INFO"):
        assert ommatid.train(IMAGE, LABELS > 0, kind="objects").apply(IMAGE).max() > 5
    assert "is a mask" in caplog.text
    with pytest.raises(InputError, match="nothing to learn"):
        ommatid.train(IMAGE, 0 * LABELS, kind="objects")
    assert ommatid.train([IMAGE, IMAGE // 3], [LABELS, 0 * LABELS]).target.kind == "instances"


@pytest.mark.usefixtures("brief")
def test_going_on_keeps_the_zoom(model):
    start = replace(model, target=replace(model.target, zoom=0.5))
    assert ommatid.train(IMAGE, LABELS, start=start).target.zoom == 0.5


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("image", {"split": True}, "cannot be split"),
        ("mask", {"background": 0}, "add --split"),
        ("instances", {"scale": 0}, "0.2"),
    ],
)
def test_options_that_do_not_suit(name, options, cause):
    with pytest.raises(InputError, match=cause):
        ommatid.load(SAVED / f"operator-{name}.safetensors").apply(IMAGE, **options)


def test_flows_turn_with_their_crops():
    labels = np.zeros((65, 65), int)
    labels[np.hypot(*(np.indices((65, 65)) - np.array([26, 37])[:, None, None])) < 14] = 1
    target = ObjectTarget()
    truth = target.for_loss(labels, labels)

    def check(planes):
        expected = np.moveaxis(fields(planes[0].astype(int)), 2, 0)
        assert (planes[2:] * expected[1:]).sum(axis=0)[planes[0] > 0].mean() > 0.9

    for symmetry in augment.ALL_SYMMETRIES:
        check(augment.turned(Batch(*[target.to_planes(truth)] * 3), symmetry, target).truth)
    view = augment.CropView(np.s_[0:65, 0:65], labels.shape, 65, 1.2, 1.0)
    check(target.with_turned_vectors(target.warp(truth, view.resample), view.turn))


def test_the_loss_has_its_gradient():
    rng, target = np.random.default_rng(0), ObjectTarget()
    labels = LABELS[:40, :40]
    batch = Batch(None, target.to_planes(target.for_loss(labels, labels > 0))[None], rng.random((1, 1, 40, 40)) < 0.8)
    outputs, nudge = rng.normal(size=(2, 1, 5, 40, 40))
    above, below = (target.loss(outputs + step * nudge, batch)[0] for step in (1e-5, -1e-5))
    assert (target.loss(outputs, batch)[1] * nudge).sum() == pytest.approx((above - below) / 2e-5, rel=1e-3)


def test_the_export_gives_the_planes_and_says_so(model, tmp_path, ommatid_command):
    done = ommatid_command("export", SAVED / "operator-instances.safetensors", "-o", "m.onnx")
    assert "Decoding them into objects is not inside" in done.out
    session = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    chances, distance, flow = session.run(["probabilities", "distance", "flow"], {"image": np.float32([[IMAGE / 255]])})
    inside = LABELS > 0
    assert np.mean((chances[0, 1] > 0.5) == inside) > 0.97
    expected = fields(LABELS)[inside]
    assert np.abs(distance[0, 0][inside] - expected[:, 0]).mean() < 0.15
    assert (flow[0][:, inside] * expected[:, 1:].T).sum(axis=0).mean() > 0.7
