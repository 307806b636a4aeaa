from functools import cache

import numpy as np
import pytest
from scenes import as_bytes
from scipy import ndimage

import ommatid
from ommatid.detection import PaperSettings, prepared_tiles
from ommatid.detection.class_detector import Detections
from ommatid.experiments.chips import chip_picture
from ommatid.io import Boxes

CORNER = np.pad(np.zeros((14, 14)), [(0, 10), (10, 0)], constant_values=1)


def scattered(seed, stamps, across=4):
    """Copies of the stamps in turn, on a noisy ground, and their boxes."""
    rng = np.random.default_rng(seed)
    pitch = 2 * np.max([stamp.shape[:2] for stamp in stamps], axis=0) + 12
    image, boxes = np.zeros((*(across * pitch + 12), *stamps[0].shape[2:])), []
    for number, place in enumerate(np.ndindex(across, across)):
        stamp = stamps[number % len(stamps)]
        (top, left) = place * pitch + rng.integers(8, pitch // 2 + 3)
        image[top : top + len(stamp), left : left + stamp.shape[1]] = stamp
        boxes.append([left, top, stamp.shape[1], len(stamp)])
    image = 0.25 + 0.5 * ndimage.gaussian_filter(image, 0.7, axes=(0, 1)) + rng.normal(0, 0.04, image.shape)
    return as_bytes(image), np.array(boxes, float)


@cache
def chips(seed):
    return chip_picture(np.random.default_rng(seed), 9)


@cache
def pad_detector():
    return ommatid.train_detector(*chips(0), all_marked=True)


def test_classes_that_mirror_each_other_are_told_apart():
    assert pad_detector().labels == ["down", "up"]
    assert pad_detector().score(*chips(1))["f1"] > 0.9


@pytest.mark.parametrize("marks", [1, 5])
@pytest.mark.parametrize("stamp", [CORNER, np.ones((8, 8)), np.ones((5, 90)), np.kron(CORNER, np.ones((4, 4)))])
def test_a_few_marks_find_the_unmarked_rest(stamp, marks):
    image, boxes = scattered(0, [stamp])
    assert ommatid.train_detector(image, boxes[:marks]).score(*scattered(1, [stamp]))["f1"] > 0.9


def test_long_objects_that_lie_both_ways():
    stamps = [np.ones((8, 40)), np.ones((40, 8))]
    assert ommatid.train_detector(*scattered(0, stamps)).score(*scattered(1, stamps))["f1"] > 0.9


def test_free_rotation():
    def turned(angles):
        stamps = [ndimage.rotate(CORNER[:, :18], angle, order=1) > 0.5 for angle in angles]
        return [stamp[ndimage.find_objects(stamp * 1)[0]] for stamp in stamps]

    detector = ommatid.train_detector(*scattered(0, turned([0, 10, 40]), 3), rotate=True)
    assert detector.score(*scattered(1, turned(range(70, 360, 33)), 3))["f1"] > 0.85


def test_colour_tells_classes_of_one_grey_apart():
    def scene(seed):
        image, boxes = scattered(seed, [CORNER[..., None] * [1, 0.3, 0.6], CORNER[..., None] * [0.2, 0.7, 0.6]])
        return image, Boxes(boxes, ["red", "green"] * 8)

    assert ommatid.train_detector(*scene(0)).score(*scene(1))["f1"] > 0.9


def corners_and_look_alikes(seed):
    notched = CORNER.copy()
    notched[17:21, 14:19] = 0.6
    return scattered(seed, [CORNER, notched])


def test_false_alarms_can_be_marked_as_background():
    image, boxes = corners_and_look_alikes(0)
    other, true = corners_and_look_alikes(1)
    assert len(ommatid.train_detector(image, boxes[:6:2]).apply(other)) > 12
    corrected = ommatid.train_detector(image, Boxes(boxes[:6], ["part", "background"] * 3))
    assert corrected.score(other, Boxes(true[::2], ["part"] * 8))["f1"] > 0.9


def test_random_windows_on_unmarked_objects_do_not_spoil_the_detector():
    image, boxes = corners_and_look_alikes(0)
    other, _ = corners_and_look_alikes(1)
    counts = [len(ommatid.train_detector(image, boxes[:6:2], seed=seed).apply(other)) for seed in range(8)]
    assert counts == [16] * 8


def test_rounding_hardly_changes_a_detector():
    image, boxes = corners_and_look_alikes(0)
    rounding = np.random.default_rng(0).normal(0, 1e-7, image.shape)
    exact = ommatid.train_detector(image / 255, boxes[:6:2]).apply(image)
    rounded = ommatid.train_detector(image / 255 + rounding, boxes[:6:2]).apply(image)
    np.testing.assert_allclose(rounded.scores, exact.scores, atol=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (9, 300), (200, 200)])
def test_a_picture_without_objects_gives_no_boxes(shape):
    noise = as_bytes(np.random.default_rng(0).normal(0.3, 0.02, shape))
    for image in (noise, np.full(shape, 255, np.uint8), np.zeros(shape, np.uint8), np.full(shape, 6e4)):
        assert len(pad_detector().apply(image)) == 0


def test_depth_pieces_threads_and_saving_change_nothing(tmp_path, monkeypatch):
    image, detector = chips(1)[0], pad_detector()
    found = detector.apply(image)
    detector.save(tmp_path / "model")
    np.testing.assert_array_equal(ommatid.load(tmp_path / "model").apply(image, threads=1).scores, found.scores)
    for copy in (image * np.uint16(257), image / 255, np.dstack([image] * 3)):
        np.testing.assert_allclose(detector.apply(copy).boxes, found.boxes, atol=0.01)
    assert detector.score(image * np.float32(200), found)["f1"] > 0.94
    monkeypatch.setattr(prepared_tiles, "_WORKING_SIDE", 100)
    assert detector.score(image, found)["f1"] > 0.94
    with pytest.raises(ommatid.InputError, match="far from the range"):
        detector.apply(image.astype(np.uint16))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [PaperSettings(), PaperSettings(clustering="peaks", fields=(3, 3)), PaperSettings(clustering="c-means", fields=())],
)
def test_the_papers_network(settings, tmp_path):
    stamp = np.pad(CORNER, 3)
    ommatid.train_detector(*scattered(0, [stamp], 3), all_marked=True, method=settings).save(tmp_path / "model")
    assert ommatid.load(tmp_path / "model").score(*scattered(1, [stamp], 3))["ap"] > 0.8


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [([], "0 classes"), ([[500, 5, 9, 9]], "outside"), ([[5, 5, 0, 9]], "width 0"), ([[0.2, 0.2, 0.1, 0.1]], "pixels")],
)
def test_bad_marks(boxes, cause):
    with pytest.raises(ommatid.InputError, match=cause):
        ommatid.train_detector(chips(0)[0], boxes)


def test_held_out_counts_tell_the_unmarked_rest():
    image, boxes = scattered(0, [CORNER])
    assert ommatid.train_detector(image, boxes[:5]).held_out == {"object": (5, 5, 11)}
    assert ommatid.train_detector(image, boxes[:1]).held_out == {}


def test_marks_on_nothing_are_an_error():
    noise = as_bytes(np.random.default_rng(0).normal(0.5, 0.1, (200, 200)))
    with pytest.raises(ommatid.InputError, match=r"none of the 4 marks of 'object' is found .* check that each box"):
        ommatid.train_detector(noise, [[x, y, 24, 24] for x in (30, 120) for y in (30, 120)], all_marked=True)


def test_difficult_objects_and_crowds_count_neither_way():
    image, boxes = scattered(0, [CORNER])
    marks = Boxes([*boxes[:12], [30, 30, 24, 24]], optional=[False] * 12 + [True], crowds=Boxes([0, 185, 252, 67]))
    detector = ommatid.train_detector(image, marks, all_marked=True)
    assert detector.held_out["object"] == (12, 12, 0)
    assert len(detector.apply(image)) == 16
    assert detector.score(image, marks)["f1"] == 1


def test_neighbouring_windows_vote_on_a_find():
    boxes = np.array([[0, 0, 10, 10], [2, 0, 10, 10], [50, 0, 10, 10]], float)
    peaks = Detections(boxes, np.array([-0.1, -0.1, -0.1]), np.tile(np.eye(3), (3, 1, 1)))
    finds = pad_detector().finders[0].finds(peaks, weak=False)
    np.testing.assert_allclose(finds.boxes, [[1, 0, 10, 10]])
    np.testing.assert_allclose(finds.scores, [-0.1 + 0.3 * np.log(2)])


@pytest.mark.slow
@pytest.mark.parametrize("neuron", ["fuzzy", "classical"])
def test_one_network_for_all_classes(neuron, tmp_path):
    def scene(seed):
        image, boxes = scattered(seed, [np.pad(CORNER, 3), np.pad(CORNER[::-1, ::-1], 3)], 3)
        return image, Boxes(boxes, (["left", "right"] * 5)[:9])

    settings = PaperSettings(one_network=True, neuron=neuron, hidden_groups=16)
    trained = ommatid.train_detector(*scene(0), all_marked=True, method=settings)
    trained.save(tmp_path / "model")
    detector = ommatid.load(tmp_path / "model")
    first, second = (finder.features.layers[0].weights for finder in detector.finders)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(detector.apply(scene(1)[0]).scores, trained.apply(scene(1)[0]).scores)
    assert detector.score(*scene(1))["ap"] > 0.8


def test_the_papers_ranges_and_counts_can_be_set():
    settings = PaperSettings(clustering="c-means", clusters=(7, 2), brightness=(28, 39), radius=(0, 2))
    detector = ommatid.train_detector(*scattered(0, [np.pad(CORNER, 3)], 3), all_marked=True, method=settings)
    assert detector.describe()["Finder 1"].endswith("7 groups with R 0, B 28; 2 groups with R 2, B 39")
    with pytest.raises(ommatid.InputError, match="each of the 2 layers"):
        PaperSettings(radius=(1,))
