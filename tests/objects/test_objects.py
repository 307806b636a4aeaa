"""`ommatid.Objects`, and labels from other tools."""

import pickle
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
from scenes import balls, pairs_of_discs, photograph

import ommatid
from ommatid import InputError, Objects
from ommatid.images.calibration import Calibration
from ommatid.io import Image, read_labels

MODEL = Path(__file__).parents[1] / "saved" / "operator-instances.safetensors"
LABELS = pairs_of_discs(0, 120)
MOVIE = np.array([LABELS, 0 * LABELS, 3 * LABELS.T])
BALLS = balls([(8, 10, 10), (14, 10, 30), (26, 30, 10)], (38, 40, 40))
STACKS = {"plane": (LABELS, "YX"), "movie": (MOVIE, "TYX"), "volumes": (np.array([BALLS, BALLS[::-1]]), "TZYX")}


def assert_is_measured_from_its_labels(objects, image, axes):
    fresh = ommatid.measure(objects.labels, image, axes=axes, relabel=False)
    # An object that is left out does not become part of the background that was measured.
    tables = (pd.DataFrame(table).drop(columns="intensity_background") for table in (objects.table, fresh))
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("name", STACKS)
def test_selecting_and_merging_keep_the_table_true_to_the_labels(name):
    labels, axes = STACKS[name]
    image = photograph(labels, 0)
    objects = Objects.from_labels(labels, image, axes=axes)
    np.testing.assert_array_equal(objects.labels, labels)

    odd = objects.select(objects.table["label"] % 2 == 1)
    np.testing.assert_array_equal(odd.labels, labels * (labels % 2))
    assert_is_measured_from_its_labels(odd, image, axes)

    merged = objects.relabel({1: 70_000, 3: 70_000, 2: 0})
    expected = np.select([np.isin(labels, (1, 3)), labels == 2], [70_000, 0], labels.astype(int))
    np.testing.assert_array_equal(merged.labels, expected.astype(np.uint32), strict=True)
    assert_is_measured_from_its_labels(merged, image, axes)

    nothing = objects.select(np.zeros(len(objects), bool))
    assert (len(nothing), nothing.labels.any(), list(nothing.table)) == (0, False, list(objects.table))
    np.testing.assert_array_equal(objects.labels, labels)


def test_columns_follow_their_rows():
    objects = Objects.from_labels(MOVIE)
    named = objects.with_column("class", [f"c{label}" for label in objects.table["label"]]).with_column("well", "A1")
    reversed_labels = named.relabel(100 - named.table["label"])
    assert [f"c{100 - label}" for label in reversed_labels.table["label"]] == reversed_labels.table["class"].tolist()
    assert set(reversed_labels.table["well"]) == {"A1"}
    assert set(objects.table["class"]) == {"object"}


def test_each_row_has_its_time():
    assert np.bincount(Objects.from_labels(MOVIE).table["t"]).tolist() == [LABELS.max(), 0, LABELS.max()]
    positions = Objects.from_labels(np.array([MOVIE, MOVIE]), axes="ITYX").table
    assert sorted(set(zip(positions["plane"], positions["t"], strict=True))) == [(0, 0), (2, 2), (3, 0), (5, 2)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda objects: objects.select([True]), "one entry for each"),
        (lambda objects: objects.select(objects.table["label"]), "True or False"),
        (lambda objects: objects.relabel({1: -2}), "whole numbers"),
        (lambda objects: objects.relabel(objects.table["label"] / 2), "whole numbers"),
        (lambda objects: objects.with_column("label", 1), "use relabel"),
    ],
)
def test_what_would_break_the_table_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        change(Objects.from_labels(LABELS))


def test_found_objects_are_saved_with_their_axes_and_pixel_size(tmp_path):
    image = Image(photograph(MOVIE, 0), "TYX", calibration=Calibration((4, 4), 1, imagej={"unit": "um"}))
    reports = []
    objects = ommatid.load(MODEL).find_objects(image, progress=lambda *report: reports.append(report))
    assert (sorted(reports) == reports, reports[-1][0]) == (True, reports[-1][1])
    np.testing.assert_array_equal(objects.table["area_um2"], objects.table["area"] / 16)
    for name in ("labels.tif", "labels.zarr"):
        objects.save_labels(tmp_path / name)
        saved = read_labels(tmp_path / name)
        np.testing.assert_array_equal(saved.pixels, objects.labels, strict=True)
        assert (saved.axes, saved.calibration.axes()["X"].scale) == ("TYX", 0.25)


def test_lazy_labels_can_go_to_another_process():
    image = photograph(LABELS, 0)
    lazy = ommatid.load(MODEL).find_objects(dask.array.from_array(image, 50)).labels
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy)).compute(), ommatid.load(MODEL).apply(image))


def test_a_pixel_size_on_a_volume_is_used_or_refused():
    with pytest.raises(InputError, match="give spacing"):
        ommatid.measure(BALLS, axes="ZYX", pixel_size=0.5)
    with pytest.raises(InputError, match="give only the spacing"):
        ommatid.measure(BALLS, spacing=(1, 1, 1), pixel_size=0.5)
    with_depth = Image(BALLS, "ZYX", calibration=Calibration(ome={"PhysicalSizeZ": 2.0, "PhysicalSizeX": 7.0}))
    table = ommatid.measure(with_depth, pixel_size=0.5)
    np.testing.assert_allclose(table["volume_um3"], table["volume"] * 0.5)


def test_long_labels_are_written_whole(ommatid_command):
    ommatid.io.write_image("a.tif", np.where(LABELS > 0, LABELS + np.uint64(2**62), np.uint64(0)))
    assert ommatid_command("measure", "a.tif", "-o", "t.csv").status == 0
    assert pd.read_csv("t.csv")["label"].tolist() == [2**62 + label for label in range(1, LABELS.max() + 1)]


@pytest.mark.parametrize(
    "classes", [1 + (LABELS == 1), 1 + (LABELS % 2), 1 + (LABELS % 4 == 1) + 2 * (LABELS % 4 == 3)]
)
def test_a_background_that_is_not_0_is_never_counted(classes):
    with pytest.raises(InputError, match="give --background 1"):
        ommatid.measure(classes)
    assert ommatid.measure(classes, background=1)["area"].sum() == np.count_nonzero(classes != 1)
    assert ommatid.measure(classes, background=0)["area"].sum() == classes.size


def test_labels_that_fill_their_image_and_an_image_of_classes():
    tissue = 1 + np.arange(12).reshape(3, 4).repeat(10, axis=0).repeat(10, axis=1)
    assert ommatid.measure(tissue)["area"].tolist() == [100] * 12
    two_classes = np.where(LABELS > 0, 1 + LABELS % 2, 0)
    assert len(ommatid.measure(two_classes)["label"]) == LABELS.max()


def test_a_label_that_is_alone_in_one_frame_does_not_make_that_frame_a_mask():
    alone = np.where(np.isin(LABELS, (1, 9)), 5, 0)
    table = ommatid.measure(np.array([LABELS, alone]))
    assert table["label"][table["t"] == 1].tolist() == [5]
