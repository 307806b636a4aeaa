"""Each kernel against a slow twin or scikit-image, and each rule in tiles against the whole."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import clouds, discs, photograph
from scipy import ndimage
from skimage import draw
from skimage.measure import label, regionprops_table

import ommatid
from ommatid import InputError
from ommatid.compiled import imaging
from ommatid.images.cache import TileCache
from ommatid.images.resizing import read_resized
from ommatid.io import Image
from ommatid.io.marks.filling import read_as_labels
from ommatid.io.marks.outlines import Outline, write_geojson, write_regions
from ommatid.objects.distances import distances_within
from ommatid.objects.fields import fields
from ommatid.objects.flows import FlowRule
from ommatid.objects.labelling import label_plane
from ommatid.objects.matching import Overlaps, scores
from ommatid.objects.pieces import PieceRule, renumbered
from ommatid.objects.regions import RegionRule, thicknesses
from ommatid.objects.tracing import outlines
from ommatid.operators.scores import mean_scores

seeded = settings(max_examples=15, derandomize=True, deadline=None)
SEEDS = st.integers(0, 10**6)


def ragged(seed, shape=(50, 61)):
    """Objects of all shapes: single pixels, lines, rings, and some that hang together by a corner."""
    values = np.digitize(clouds(seed, shape, 1.3), [0.45, 0.55, 0.7])
    return label(values * (np.random.default_rng(seed).random(shape) > 0.1))


def same_objects(one, other):
    pairs = np.unique([one.ravel(), other.ravel()], axis=1)
    return pairs.shape[1] == len(np.unique(one)) == len(np.unique(other)) and ((one > 0) == (other > 0)).all()


def labelled(values, rule, side=None, cache=None):
    size = values.shape[-2:]
    return label_plane(lambda tile: np.array(values[..., *tile]), rule, size, side or size, cache)[:, :]


@seeded
@given(SEEDS)
def test_distances(seed):
    labels = discs(seed, (40, 50), 6, 9).astype(np.int32)
    expected = sum(ndimage.distance_transform_edt(labels == own) for own in np.unique(labels[labels > 0]))
    np.testing.assert_allclose(distances_within(labels, 6), np.minimum(expected, 6), rtol=1e-6)


@seeded
@given(SEEDS, st.integers(1, 60), st.integers(1, 70))
def test_pieces_are_those_of_scikit_image_in_any_tiles(seed, rows, columns):
    mask = (ragged(seed) % 3 == 1).astype(np.int64)
    np.testing.assert_array_equal(labelled(mask, PieceRule(), (rows + 4, columns + 4)), label(mask))


def slow_flow_objects(planes, rule):
    inside = planes[0] > math.log(rule.inside / (1 - rule.inside))
    ends = {}
    for start in map(tuple, np.argwhere(inside)):
        place = start
        for _ in range(8):
            ahead = tuple(np.add(place, np.rint(2 * planes[2:, *place].clip(-1, 1)).astype(int)))
            if min(ahead) >= 0 and np.less(ahead, inside.shape).all() and inside[ahead]:
                place = ahead
        ends[start] = place
    marks = planes[1] > rule.core
    for (y, x), count in zip(*np.unique(list(ends.values()), axis=0, return_counts=True), strict=True):
        marks[y : y + 2, x : x + 2] |= count >= rule.crowd and planes[1, y, x] >= rule.floor

    objects = np.arange(1, inside.size + 1).reshape(inside.shape) * inside
    middles = label(marks & inside)
    for middle in range(1, middles.max() + 1):
        objects[middles == middle] = objects[middles == middle][0]
    for start, end in ends.items():
        objects[objects == objects[start]] = objects[end]
    return objects


def noisy_planes(seed, shape):
    return np.float32([(clouds(seed + plane, shape, 2) - 0.45) * gain for plane, gain in enumerate((20, 2, 5, 5))])


@seeded
@given(SEEDS)
def test_following_flows(seed):
    planes = noisy_planes(seed, (30, 34))
    assert same_objects(labelled(planes, FlowRule()), slow_flow_objects(planes, FlowRule()))


@seeded
@given(SEEDS, st.integers(9, 90), st.sampled_from(["flows", "far flows", "regions"]))
def test_tiles_change_no_object_and_no_number(seed, side, kind):
    rule = {
        "flows": FlowRule(least_area=9, least_certainty=0.8, speck=6),
        "far flows": FlowRule(enlargement=2.3),
        "regions": RegionRule(1),
    }[kind]
    planes = noisy_planes(seed, (150, 170))
    whole = labelled(planes, rule)
    assert whole.max() > 5
    full = TileCache()
    while full.reserve(2**20):
        pass
    np.testing.assert_array_equal(labelled(planes, rule, (side, side + 7), full), whole)


@seeded
@given(SEEDS)
def test_a_region_is_as_thick_as_its_area_and_its_outline_say(seed):
    mask = clouds(seed, (50, 60), 3) > 0.55
    regions = label_plane(lambda tile: 9 * np.float32([~mask, mask])[:, *tile], RegionRule(0), mask.shape, (17, 23))
    masks = [label(mask) == number for number in range(1, len(regions.properties) + 1)]
    sides = [np.diff(region, axis=0).sum() + np.diff(region, axis=1).sum() for region in masks]
    np.testing.assert_allclose(thicknesses(regions.properties), 8 / np.pi * np.sum(masks, axis=(1, 2)) / sides)


def test_true_fields_give_back_touching_long_and_cut_objects():
    labels = np.zeros((120, 160), int)
    labels[draw.disk((30, 30), 14)], labels[draw.disk((30, 52), 12)] = 1, 2
    labels[70:78, 5:150], labels[78:86, 20:160] = 3, 4
    labels[draw.disk((119, 60), 10, shape=labels.shape)] = 5
    planes = np.float32([np.where(labels, 9, -9), *np.moveaxis(fields(labels), 2, 0)])
    found = labelled(planes, FlowRule())
    assert found.max() == 5
    assert Overlaps.of(found, labels).best.min() > 0.97
    assert not np.isnan(fields(np.ones((5, 5), int))).any()


@pytest.mark.parametrize("size", [(17, 90), (61, 33), (100, 120)])
def test_any_window_of_a_resized_plane(size):
    planes = np.float32([clouds(0, (40, 50), 4)])
    whole = read_resized(lambda tile: planes[:, *tile], (40, 50), size, np.s_[:, :])
    np.testing.assert_allclose(whole[:, 3:-3, 3:-3], imaging.resize(planes, size)[:, 3:-3, 3:-3], atol=1e-5)
    part = read_resized(lambda tile: planes[:, *tile], (40, 50), size, np.s_[5:14, 20:31])
    np.testing.assert_array_equal(part, whole[:, 5:14, 20:31])


@seeded
@given(SEEDS)
def test_the_table_equals_regionprops(seed):
    labels = 3 * ragged(seed)
    image = np.random.default_rng(seed).integers(0, 65535, (*labels.shape, 2), np.uint16)
    table = pd.DataFrame(ommatid.measure(labels, image, pixel_size=(0.5, 2)))
    sizes = ["area", "axis_major_length", "axis_minor_length"]
    sizes += ["equivalent_diameter_area", "feret_diameter_max"]
    intensities = [f"intensity_{name}" for name in ("mean", "min", "max", "median", "std")]
    expected = regionprops_table(labels, image, ["label", "centroid", "perimeter", "solidity", *sizes, *intensities])
    names = {"centroid-0": "centroid_y", "centroid-1": "centroid_x", "equivalent_diameter_area": "equivalent_diameter"}
    for name, values in expected.items():
        ours = names.get(name, name.replace("-", "_"))
        np.testing.assert_allclose(table[ours], values, rtol=1e-9, atol=1e-5, err_msg=name)
    for name, values in regionprops_table(labels, properties=sizes, spacing=(0.5, 2)).items():
        ours = "area_um2" if name == "area" else f"{names.get(name, name)}_um"
        np.testing.assert_allclose(table[ours], values, atol=1e-5, err_msg=name)

    square = ommatid.measure(labels)
    expected = regionprops_table(labels, properties=["eccentricity", "orientation", "bbox"])
    np.testing.assert_allclose(square["eccentricity"], expected["eccentricity"], atol=1e-6)
    # An axis has no direction, and a round object has no axis.
    turns = np.sin(square["orientation"] - expected["orientation"])
    np.testing.assert_allclose(turns[square["eccentricity"] > 1e-3], 0, atol=1e-6)
    boxes = (
        table["bbox_y"],
        table["bbox_x"],
        table["bbox_y"] + table["bbox_height"],
        table["bbox_x"] + table["bbox_width"],
    )
    np.testing.assert_array_equal(boxes, [expected[f"bbox-{side}"] for side in range(4)])
    np.testing.assert_array_equal(table["intensity_background_0"], np.median(image[labels == 0, 0]))
    np.testing.assert_array_equal(table["intensity_sum_1"], ndimage.sum_labels(image[..., 1], labels, table["label"]))
    on_border = np.concatenate([labels[[0, -1]].ravel(), labels[:, [0, -1]].ravel()])
    np.testing.assert_array_equal(table["touches_border"], np.isin(table["label"], on_border))


def test_objects_across_the_seams_of_measuring():
    labels = np.zeros((1100, 2300), np.uint32)
    labels[1000:1050, 1000:1050], labels[5:9, 3:2290], labels[1090:, 2000:2100] = 4_000_000_000, 2, 9
    table = ommatid.measure(labels)
    assert (table["label"].tolist(), table["area"].tolist()) == ([2, 9, 4_000_000_000], [4 * 2287, 1000, 2500])


def test_masks_reused_numbers_and_empty_planes(caplog):
    labels = np.zeros((40, 200), np.uint8)
    for number in range(6):
        labels[5:15, 20 * number : 20 * number + 12] = number + 1
    labels[9, :12] = 0  # An object that another one crosses stays one,
    labels[30:38, 180:190] = 2  # and so does one with a piece far away.
    with caplog.at_level("INFO"):
        assert ommatid.measure(labels)["label"].tolist() == [1, 2, 3, 4, 5, 6]
    assert "pieces that lie apart" in caplog.text
    assert ommatid.measure(labels)["area"].tolist() == np.bincount(labels.ravel())[1:].tolist()
    assert ommatid.measure(labels, relabel=True)["label"].tolist() == list(range(1, 9))
    assert ommatid.measure(255 * (labels > 1), relabel=False)["label"].tolist() == [255]
    assert renumbered(labels, "").max() == 7
    assert ommatid.measure(255 * (labels > 1))["label"].tolist() == [1, 2, 3, 4, 5, 6]
    assert renumbered(np.where(labels > 1, 1 + labels % 2, 0), "").max() == 6

    table = ommatid.measure(np.array([0 * labels, labels]), np.ones((2, 40, 200)))
    assert set(table["plane"]) == {1}
    assert pd.DataFrame(ommatid.measure(0 * labels, labels)).shape == (0, len(table))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([np.full((4, 4), 0.5)], "fractions"),
        ([-np.eye(4)], "negative"),
        ([photograph(discs(0), 0)], "photograph"),
        ([np.eye(4), np.eye(5)], "4x4 but the image"),
    ],
)
def test_what_is_no_label_image(arguments, cause):
    with pytest.raises(InputError, match=cause):
        ommatid.measure(*arguments)


@pytest.mark.parametrize(("write", "name"), [(write_geojson, "a.geojson"), (write_regions, "a.zip")])
@pytest.mark.parametrize("seed", range(4))
def test_outlines_give_back_every_pixel(write, name, seed, tmp_path):
    labels = ragged(seed)
    labels[10:30, 10:30], labels[13:27, 13:27], labels[16:24, 16:24], labels[19, 19] = 999, 0, 999, 0
    labelling = ommatid.Objects.from_labels(labels, background=0).frames[0].labellings[0]
    traced = [Outline(polygons, {"Z": 1}, index + 1) for index, polygons in outlines(labelling, "")]
    assert max(len(polygon) for outline in traced for polygon in outline.polygons) > 1
    write(tmp_path / name, traced)
    read = read_as_labels(tmp_path / name, [Image(np.zeros((3, *labels.shape)), "ZYX")]).pixels
    assert same_objects(read, np.array([0 * labels, labels, 0 * labels]))


def test_scores_count_each_object_once_and_pool():
    true = np.repeat([[1, 2, 3, 0]], 10, axis=1)
    found = np.repeat([[1, 2, 2, 3]], 10, axis=1)
    found[0, :2] = 0
    images = [Overlaps.of(found, true), Overlaps.of(0 * true, true), Overlaps.of(found == 3, 0 * true)]
    # One match, of 0.8; the merged pair is at exactly a half.
    expected = {"f1": 20, "mean_f1": 12, "count_error": 400 / 6, "objects": 6, "found": 4}
    assert scores(images) == pytest.approx(expected)
    assert mean_scores([scores([image]) for image in images]) == pytest.approx(expected)
    assert scores([Overlaps.of(found, true, true == 1)])["f1"] == 100
