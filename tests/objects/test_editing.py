"""The tools for single objects, and the layer of patches that they make."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import balls, discs, photograph

from ommatid import InputError, Objects
from ommatid.images.frame import WHOLE, frame_of_array
from ommatid.objects.classifying import fit_classifier
from ommatid.objects.editing import ObjectEditor
from ommatid.objects.patches import FramePlace, corrected

LABELS = np.zeros((60, 90), np.uint16)
LABELS[10:30, 10:30], LABELS[10:30, 30:50], LABELS[40:50, 60:80] = 1, 2, 5


class Canvas:
    def __init__(self, labels, depth=0, **options):
        self.found, self.depth, self.patches = Objects.from_labels(labels, **options).frames[0], depth, []

    @property
    def labels(self):
        return corrected(self.found, self.patches).frame[WHOLE].squeeze()

    def use(self, tool, *arguments):
        objects = corrected(self.found, self.patches)
        values = np.full(len(objects.frame.labels), 2)
        old, new = getattr(ObjectEditor(objects, values, FramePlace(self.found.shape[:3]), self.depth), tool)(
            *arguments
        )
        self.patches = [patch for patch in self.patches if patch not in old] + new
        return self.labels


def test_cutting_and_merging_lose_no_pixel_and_touch_no_other_object():
    canvas = Canvas(LABELS)
    cut = canvas.use("cut", [(8, 8), (32, 32)])
    assert np.array_equal(cut > 0, LABELS > 0)
    assert sorted(np.bincount(cut.ravel())[[1, 6]]) == pytest.approx([200, 200], abs=12)
    np.testing.assert_array_equal(cut[:, 30:], LABELS[:, 30:])
    np.testing.assert_array_equal(canvas.use("merge", [(12, 25), (25, 12)]), LABELS)
    merged = canvas.use("merge", [(20, 20), (40, 20)])
    assert (np.unique(merged).tolist(), len(canvas.patches)) == ([0, 1, 5], 1)
    np.testing.assert_array_equal(canvas.use("remove", [(20, 20)]), LABELS * (LABELS == 5))


def test_a_merged_object_has_the_class_of_its_largest_part():
    found = Objects.from_labels(LABELS).frames[0]
    editor = ObjectEditor(corrected(found, []), np.array([1, 2, 3]), FramePlace(found.shape[:3]))
    [merged] = editor.merge([(70, 45), (40, 20)]).new
    assert merged.value == 2


def test_an_outline_spares_what_it_grazes_and_cuts_into_a_clump():
    canvas = Canvas(LABELS)
    grazing = canvas.use("outline", [(48, 10), (70, 10), (70, 30), (48, 30)], 2)
    assert np.bincount(grazing.ravel())[[2, 6]].tolist() == [400, 400]
    within = canvas.use("outline", [(60, 40), (72, 40), (72, 50), (60, 50)], 2)
    assert sorted(np.unique(within[40:50, 60:80], return_counts=True)[1]) == [80, 120]
    redrawn = canvas.use("outline", [(11, 11), (29, 11), (29, 29), (11, 29)], 2)
    assert np.count_nonzero(redrawn[:, :30]) == 18**2


@pytest.mark.parametrize("sign", [1, -1])
def test_a_click_adds_a_bright_or_a_dark_object_or_else_a_disc(sign):
    truth = discs(3, (160, 160), 6, 9)
    image = frame_of_array(sign * photograph(truth, 0).astype(np.float32))
    canvas = Canvas(truth * (truth != 2))
    y, x = np.argwhere(truth == 2).mean(axis=0)
    added = canvas.use("add", (x, y), image, 2) == truth.max() + 1
    assert np.sum(added != (truth == 2)) < 0.15 * np.sum(truth == 2)
    blank = Canvas(0 * truth).use("add", (80, 80), frame_of_array(np.zeros((160, 160))), 2)
    assert blank.sum() == pytest.approx(np.pi * 12**2, rel=0.05)


def test_a_cut_in_one_plane_goes_through_a_whole_solid():
    canvas = Canvas(balls([(12, 20, 20)], (24, 40, 40), 10), depth=12, axes="ZYX")
    cut = canvas.use("cut", [(20.5, 0), (20.5, 39)])
    assert (len(np.unique(cut[:, :, :20])), len(np.unique(cut[:, :, 21:])), len(np.unique(cut))) == (2, 2, 3)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("remove", [[(1, 1)]], "no object there"),
        ("remove", [[(-9, 1)]], "outside the image"),
        ("remove", [[(0, 0), (90, 60)] * 99], "too long"),
        ("merge", [[(15, 15), (20, 20)]], "only one object"),
        ("cut", [[(5, 20), (20, 20)]], "cuts no object"),
        ("outline", [[(1, 1), (2, 2)], 2], "too few pixels"),
        ("add", [(20, 20), frame_of_array(LABELS), 2], "an object already"),
    ],
)
def test_what_would_do_nothing_is_refused(tool, arguments, cause):
    with pytest.raises(InputError, match=cause):
        Canvas(LABELS).use(tool, *arguments)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_patches_over_other_objects_are_as_if_painted_pixel_by_pixel(seed):
    found, drawn = discs(seed, (50, 70), 9, 7).astype(int), discs(seed + 1, (50, 70), 5, 8)
    where = FramePlace((1, 50, 70), first_plane=3)
    numbers = np.unique(drawn)[1:]
    patches = [where.patch(np.flatnonzero(drawn == number), int(number % 3)) for number in numbers]
    elsewhere = FramePlace((1, 50, 70)).patch(np.arange(3000), 1)
    frame = corrected(Objects.from_labels(found, relabel=False).frames[0], [elsewhere, *patches], 3).frame
    labels = frame.plane()[:, :]

    is_replaced = 2 * np.bincount(found.ravel(), drawn.ravel() > 0) > np.bincount(found.ravel())
    np.testing.assert_array_equal(labels[drawn == 0], (found * ~is_replaced[found])[drawn == 0])
    for number in numbers:
        label = labels[drawn == number][0]
        assert np.array_equal(labels == label, drawn == number) if number % 3 else not labels[drawn == number].any()
    np.testing.assert_array_equal(frame.plane()[7:30, 20:61], labels[7:30, 20:61])
    np.testing.assert_array_equal(frame.pixel_counts, np.bincount(labels.ravel())[frame.labels])


def test_a_class_may_lie_on_both_sides_of_the_usual_objects():
    rng = np.random.default_rng(0)
    is_debris = np.arange(300) < 40
    areas = np.where(is_debris, np.resize([30, 2000], 300), 400) * rng.lognormal(0, 0.15, 300)
    table = {"area": areas, "solidity": rng.normal(0.9, 0.02, 300), "intensity_mean": rng.normal(500, 90, 300)}
    given = np.full(300, 2)
    classifier = fit_classifier(table, given, np.where(np.arange(300) < 6, 3, 0))
    assert np.mean((classifier.predict(table, given) == 3) == is_debris) > 0.97
