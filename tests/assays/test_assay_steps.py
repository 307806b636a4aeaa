"""Each step of an assay, on objects whose answers are known."""

import numpy as np
import pytest
import roifile
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import balls, discs
from scipy import ndimage
from skimage.segmentation import expand_labels

from ommatid import InputError, Objects, assays
from ommatid.assays import compartments, peaks
from ommatid.assays.nearest import nearest_objects
from ommatid.demos.plate import draw_field
from ommatid.io import Image

FIELD = draw_field((256, 256), 30, 0.5, 3, np.random.default_rng(0))
IMAGE = Image(np.moveaxis(FIELD.pixels, -1, 0), "CYX", channel_names=("DAPI", "GFP", "FOCI"))
CELLS = Objects.from_labels(FIELD.nuclei, IMAGE, pixel_size=0.5)


def squares(*boxes, shape=(40, 60)):
    labels = np.zeros(shape, np.uint16)
    for label, (top, left, side) in enumerate(boxes, 1):
        labels[top : top + side, left : left + side] = label
    return labels


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([1, 5]), st.sampled_from([(1.0, 1, 1), (2.5, 1, 1), (1, 0.5, 1)]))
def test_the_nearest_objects_are_those_of_a_search_through_all_pixels(seed, depth, sides):
    rng = np.random.default_rng(seed)
    labels = rng.integers(1, 6, (depth, 9, 12)) * (rng.random((depth, 9, 12)) < 0.08)
    labels[0, 0, 0] = 3
    places = np.argwhere(labels >= 0) * sides
    distances = [
        ((places[:, None] - np.argwhere(labels == label) * sides) ** 2).sum(axis=2).min(axis=1, initial=np.inf)
        for label in range(1, 6)
    ]
    expected = (1 + np.argmin(distances, axis=0)) * (np.min(distances, axis=0) <= 9)
    np.testing.assert_array_equal(nearest_objects(labels, 3, np.array(sides))[0].ravel(), expected)


def test_rings_are_those_of_scikit_image_in_pixels_and_in_true_units():
    table = assays.add_ring(CELLS, 4).table
    rings = expand_labels(FIELD.nuclei, 4) * (FIELD.nuclei == 0)
    areas = np.bincount(rings.ravel())[1:]
    # Only pixels that lie as far from two objects may differ.
    assert table["ring_area"].sum() == areas.sum()
    np.testing.assert_allclose(table["ring_area"], areas, rtol=0.06)
    means = ndimage.mean(FIELD.pixels[..., 1], rings, table["label"])
    np.testing.assert_allclose(table["ring_intensity_mean_GFP"], means, rtol=1e-2)
    np.testing.assert_allclose(table["ratio_GFP"], table["intensity_mean_GFP"] / table["ring_intensity_mean_GFP"])
    np.testing.assert_array_equal(table["ratio_GFP"] > 1.4, FIELD.responds)
    np.testing.assert_array_equal(assays.add_ring(CELLS, "2um").table["ring_area_um2"], table["ring_area"] / 4)


def test_an_enclosed_object_has_no_ring_and_a_shell_has_its_true_thickness():
    nested = squares((5, 5, 20), (12, 12, 4))
    table = assays.add_ring(Objects.from_labels(nested, nested, relabel=False), 2).table
    assert table["ring_area"][1] == 0
    assert np.isnan(table["ratio"][1])

    ball = balls([(20, 20, 20)], (20, 40, 40), 8, 2)
    shell = assays.add_ring(Objects.from_labels(ball, ball, spacing=(1, 0.5, 0.5)), "2um").table
    distances = ndimage.distance_transform_edt(ball == 0, (1, 0.5, 0.5))
    assert shell["ring_volume"].tolist() == [np.sum((distances > 0) & (distances <= 2))]


def test_windows_change_no_ring_and_no_spot(monkeypatch):
    whole, whole_spots = assays.count_spots(assays.add_ring(CELLS, 5), "FOCI", threshold=80)
    monkeypatch.setattr(compartments, "_PLANE_WINDOW", (1, 50, 70))
    monkeypatch.setattr(peaks, "_PLANE_BLOCK", (1, 50, 70))
    tiled, tiled_spots = assays.count_spots(assays.add_ring(CELLS, 5), "FOCI", threshold=80)
    assert tiled.to_pandas().equals(whole.to_pandas())
    np.testing.assert_equal(tiled_spots, whole_spots)


@pytest.mark.parametrize("mean_foci", [0, 1, 4])
@pytest.mark.parametrize("gain", [1, 0.01])
def test_the_noise_gives_a_threshold_that_counts_the_foci(mean_foci, gain):
    field = draw_field((384, 384), 80, 0, mean_foci, np.random.default_rng(5), glow=0.5)
    objects, spots = assays.count_spots(Objects.from_labels(field.nuclei, gain * field.pixels[..., 2]), 0)
    assert np.mean(objects.table["spots"] == field.foci) > 0.9
    assert len(spots["x"]) == pytest.approx(field.foci.sum(), rel=0.05, abs=6)
    np.testing.assert_array_equal(field.nuclei[spots["y"], spots["x"]], spots["label"])


def test_a_spot_in_a_volume_counts_once_and_so_does_a_saturated_one():
    ball = balls([(20, 20, 20)], (20, 40, 40), 16, 2)
    light = np.zeros(ball.shape)
    light[8, 14, 14], light[12, 25, 22] = 4000, 60000
    noise = np.random.default_rng(0).normal(0, 2, ball.shape)
    pixels = (30 + 20 * ball + ndimage.gaussian_filter(light, 1.3) + noise).clip(0, 255).astype(np.uint8)
    objects, spots = assays.count_spots(Objects.from_labels(ball, pixels, spacing=(1, 0.5, 0.5)), 0)
    assert objects.table["spots"].tolist() == [2]
    assert (spots["z_um"][0], spots["x_um"][0]) == (8, 7)


def test_the_horns_of_a_flat_top_are_one_spot():
    pixels = np.zeros((60, 60))
    pixels[30, [28, 33]] = 3000
    objects = Objects.from_labels(squares((5, 5, 50), shape=(60, 60)), pixels)
    assert assays.count_spots(objects, 0, size=10, threshold=20)[0].table["spots"].tolist() == [1]


def test_cells_grow_to_their_edges_whatever_their_brightness():
    rows, columns = np.indices((120, 260))
    distances = np.array([np.hypot(rows - 60, columns - column) for column in (40, 76, 150, 220)])
    owners, nearest = 1 + distances.argmin(axis=0), distances.min(axis=0)
    cells = owners * (nearest < 22)
    body = 100 + np.array([0, 900, 800, 120, 0])[cells] + np.random.default_rng(0).normal(0, 8, cells.shape)
    nuclei = Objects.from_labels(owners * (nearest < 8), body)
    table = assays.add_cells(nuclei, 0).table
    np.testing.assert_allclose(table["cell_area"][:3], np.bincount(cells.ravel())[1:4], rtol=0.07)
    np.testing.assert_array_equal(table["cytoplasm_area"], table["cell_area"] - table["area"])
    assert table["cytoplasm_area"][3] == 0
    assert assays.add_cells(nuclei, 0, reach=4).table["cell_area"].max() < np.pi * 12.5**2


def test_conditions_keep_and_name_objects():
    objects = Objects.from_labels(squares((0, 0, 4), (10, 10, 6), (20, 20, 8), (20, 40, 10)), pixel_size=2)
    assert assays.keep(objects, "AREA_um2 >= 144 and area<100").table["label"].tolist() == [2, 3]
    assert assays.exclude_border(objects).table["label"].tolist() == [2, 3, 4]
    named = assays.classify(objects, {"large": "area>50", "right": "centroid_x>30", "huge": "area>1e4"})
    assert named.table["class"].tolist() == ["object", "object", "large", "large & right"]
    assert assays.keep(named, "class!=right").table["label"].tolist() == [1, 2, 3]
    [row] = assays.summarise(named).to_dict("records")
    assert (row["count_large"], row["percent_right"], row["count_huge"]) == (2, 25, 0)
    assert row["area_percent_large"] == pytest.approx(100 * 164 / 2400)
    assert row["D90_um"] == pytest.approx(np.percentile(objects.table["equivalent_diameter_um"], 90))


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("aera>5", "no column aera; choose from area,"),
        ("area_um2>5", "give --pixel-size"),
        ("area>__import__('os')", "not a column, a comparison and a number"),
        ("5<area<9", "not a column, a comparison and a number"),
        ("area>nan", "not a column, a comparison and a number"),
        ("area>1,500", "may group thousands"),
        ("class>5", "holds text"),
        ("class=dead", "no class 'dead'"),
    ],
)
def test_bad_conditions_are_refused(condition, cause):
    with pytest.raises(InputError, match=cause):
        assays.keep(Objects.from_labels(squares((0, 0, 4))), condition)


def test_a_region_keeps_whole_objects_and_areas_are_shares_of_it(tmp_path):
    objects = Objects.from_labels(squares((2, 2, 4), (10, 27, 4), (20, 29, 4), (20, 50, 4)))
    mask = np.zeros((40, 60), bool)
    mask[:, :30] = True
    roifile.ImagejRoi.frompoints([(0, 0), (30, 0), (30, 40), (0, 40)]).tofile(tmp_path / "left.roi")
    for region in (mask, tmp_path / "left.roi"):
        inside = assays.in_region(objects, region)
        assert (inside.table["area"].tolist(), inside.table["area_in_region"].tolist()) == ([16, 16], [16, 12])
        assert assays.summarise(inside)["area_percent"].item() == pytest.approx(100 * 28 / 1200)
        assert assays.exclude_border(inside).table["label"].tolist() == [1]

    sheet = Objects.from_labels(np.broadcast_to(np.arange(60) >= 20, (40, 60)))
    assert assays.summarise(assays.in_region(sheet, mask))["area_percent"].item() == pytest.approx(100 / 3)
    roifile.ImagejRoi.frompoints([(0, 0), (300, 0), (300, 400)]).tofile(tmp_path / "large.roi")
    for region, cause in ((mask[:30], "same size"), (0 * mask, "is empty"), (tmp_path / "large.roi", "reaches to")):
        with pytest.raises(InputError, match=cause):
            assays.in_region(objects, region)


def test_objects_get_their_parents_and_parents_their_counts():
    parents = squares((0, 0, 20), (0, 20, 20), (25, 0, 10)) * 7
    children = squares((2, 2, 3), (8, 8, 2), (10, 19, 4), (19, 30, 4), (30, 50, 2))
    movie = [Objects.from_labels(np.array([each, 0 * each, each]), axes="TYX") for each in (children, parents)]
    objects, counted = assays.within(assays.classify(movie[0], {"large": "area>5"}), movie[1])
    assert objects.table["parent"].tolist() == [7, 7, 14, 0, 0] * 2
    assert (counted.table["count"].tolist(), counted.table["count_large"].tolist()) == ([2, 1, 0] * 2, [1, 1, 0] * 2)
    with pytest.raises(InputError, match="other planes"):
        assays.within(movie[0], Objects.from_labels(parents))


def test_a_summary_pools_objects_and_never_times():
    few, many = (Objects.from_labels(discs(0, (128, 128), count, 6)) for count in (2, 9))
    summary = assays.summarise({"A": [few, many], "B": few.select([False] * len(few))})
    assert summary[["count", "images", "status"]].values.tolist() == [[len(few) + len(many), 2, "ok"], [0, 1, "empty"]]
    assert summary["median_area"][0] == np.median([*few.table["area"], *many.table["area"]])
    movie = Objects.from_labels(np.array([few.labels, 0 * few.labels, many.labels]), axes="TYX")
    assert assays.summarise(movie)[["t", "count"]].values.tolist() == [[0, len(few)], [1, 0], [2, len(many)]]


def test_one_plane_of_labels_is_measured_through_a_movie():
    labels = squares((2, 2, 4), (10, 27, 4))
    objects = Objects.from_labels(labels, np.array([labels, 2 * labels, 3 * labels]), axes="TYX")
    assert objects.table["intensity_mean"].tolist() == [1, 2, 2, 4, 3, 6]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda: assays.add_ring(Objects.from_labels(FIELD.nuclei), 3), "needs the image"),
        (lambda: assays.add_ring(Objects.from_labels(FIELD.nuclei, IMAGE), "2um"), "give --pixel-size"),
        (lambda: assays.add_ring(CELLS, "10nm"), "0.02 pixels"),
        (lambda: assays.add_ring(CELLS, -1), "above 0"),
        (lambda: assays.add_cells(CELLS, "RFP"), "DAPI"),
        (lambda: assays.add_cells(CELLS, "GFP", level=2), "between 0 and 1"),
        (lambda: assays.count_spots(CELLS, "FOCI", threshold=0), "above 0"),
        (lambda: assays.classify(CELLS, {"a & b": "area>1"}), "cannot be called"),
        (lambda: assays.Assay(cell_reach=5), "are for --cells"),
        (lambda: assays.Assay(spot_size=5), "are for --spots"),
        (lambda: assays.Assay(spots=["a", "b"], spot_thresholds=[1]), "for each --spots"),
        (lambda: assays.Assay(spots=["a", "A"]), "twice"),
    ],
)
def test_what_cannot_take_effect_is_refused(step, cause):
    with pytest.raises(InputError, match=cause):
        step()
