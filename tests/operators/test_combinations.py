"""Each kind of model, with each kind of labels and each start, either learns or is refused."""

from functools import cache

import numpy as np
import pytest
from scenes import as_bytes, dice, discs, foam, photograph, strokes_on

import ommatid
from ommatid.io import write_image

LABELS = discs(0, (96, 96), 7, 9)
IMAGE = photograph(LABELS, 0)
OTHER_LABELS = discs(1, (96, 96), 7, 9)
OTHER = photograph(OTHER_LABELS, 1)
CLASSES = (1 + (LABELS > 0)).astype(np.uint8)
TARGETS = {
    "mask": (as_bytes(LABELS > 0), {}),
    "classes": (CLASSES, {"kind": "classes"}),
    "objects": (LABELS, {"kind": "objects"}),
    "image": (as_bytes(0.3 + 0.35 * (LABELS > 0)), {"kind": "image"}),
    "strokes": (strokes_on(CLASSES, 8), {"kind": "scribbles"}),
    "filled strokes": (CLASSES, {"kind": "scribbles"}),
    "some objects": (LABELS * (LABELS < 5), {"partial": True}),
}
STARTS = ["mask", "classes", "objects", "image", "strokes"]
# The starts that each kind of labels goes on from. Every other combination must be refused.
LEARNS = {
    "mask": {"mask"},
    "classes": {"classes", "strokes"},
    "objects": {"objects"},
    "image": {"image"},
    "strokes": {"mask", "classes", "strokes"},
    "filled strokes": {"mask", "classes", "strokes"},
    "some objects": {"objects"},
}


@cache
def first_model(labels):
    target, options = TARGETS[labels]
    return ommatid.train(IMAGE, target, effort="instant", **options)


def found_share(model):
    """Dice on an image that it has not seen, whatever values the model gives."""
    result = model.apply(OTHER)
    if not model.target.class_count:
        return dice(result > 0.475 * 255, OTHER_LABELS)
    return dice(result != np.median(result), OTHER_LABELS)


@pytest.mark.slow
@pytest.mark.parametrize("labels", TARGETS)
def test_each_kind_of_labels_is_learned(labels):
    assert found_share(first_model(labels)) > 85


@pytest.mark.slow
@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("labels", TARGETS)
def test_going_on_from_a_model_learns_or_is_refused(labels, start, request):
    target, options = TARGETS[labels]
    if labels == "mask":
        options = {"kind": "mask"}
    earlier = first_model(start)
    request.getfixturevalue("brief")
    if start not in LEARNS[labels]:
        with pytest.raises(ommatid.InputError, match="the model to go on from gives"):
            ommatid.train(IMAGE, target, effort="instant", start=earlier, **options)
        return
    model = ommatid.train(IMAGE, target, effort="instant", start=earlier, **options)
    assert not np.array_equal(model.weights, earlier.weights)
    assert model.target.kind == earlier.target.kind
    assert found_share(model) > 85


def test_a_session_refuses_strokes_on_a_model_of_objects():
    with pytest.raises(ommatid.InputError, match="strokes cannot correct"):
        ommatid.Session(IMAGE, TARGETS["strokes"][0], start=first_model("objects"))


@pytest.mark.parametrize(
    ("kind", "classes", "refusal"),
    [
        ("mask", 2, None),
        ("classes", 3, None),
        ("mask", 3, "paint two"),
        ("objects", 2, "cannot be learned from strokes"),
        ("image", 2, "cannot be learned from strokes"),
    ],
)
def test_scribbles_heed_the_kind(kind, classes, refusal, ommatid_command):
    write_image("a.png", IMAGE)
    write_image("strokes.png", strokes_on(CLASSES + (classes > 2) * (LABELS > 4), 8))
    options = "--scribbles", "--kind", kind, "--effort", "instant"
    done = ommatid_command("train", "a.png", "strokes.png", "-o", "m", *options)
    assert done.status == (1 if refusal else 0)
    assert refusal is None or refusal in done.err


def settled(session):
    session.step(10**6)
    return session.snapshot()


@pytest.mark.parametrize("labels", ["strokes", "filled strokes"])
def test_a_session_ends_with_the_model_that_train_gives(labels):
    model = settled(ommatid.Session(IMAGE, TARGETS[labels][0], effort="instant"))
    np.testing.assert_array_equal(model.weights, first_model(labels).weights)


@pytest.mark.usefixtures("brief")
def test_strokes_that_grow_into_filled_planes_show_a_result_at_once_and_end_as_train_does():
    session = ommatid.Session(IMAGE, TARGETS["strokes"][0])
    session.step(20)
    session.set_labels(0, CLASSES)
    assert found_share(session.snapshot()) > 85
    expected = ommatid.train(IMAGE, CLASSES, kind="scribbles", effort="quick")
    np.testing.assert_array_equal(settled(session).weights, expected.weights)

    session.set_labels(0, TARGETS["strokes"][0])
    assert found_share(session.snapshot()) > 85


@pytest.mark.slow
@pytest.mark.usefixtures("brief")
def test_a_session_on_a_volume_tries_three_axes_as_train_does():
    volume, walls = foam(0, (26, 48, 48))
    labels = ((1 + walls) * np.isin(np.arange(26), (6, 13, 20))[:, None, None]).astype(np.uint8)
    expected = ommatid.train(volume, labels, kind="scribbles", effort="quick", axes="ZYX")
    model = settled(ommatid.Session(volume, labels, axes="ZYX"))
    assert "in a short trial" in expected.views.reason
    assert model.views == expected.views
    np.testing.assert_array_equal(model.weights, expected.weights)
