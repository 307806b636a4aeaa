"""Objects in three dimensions: joining their slices, and measuring them."""

import numpy as np
import pytest
from scenes import balls, clouds
from skimage.measure import label, regionprops_table

import ommatid
from ommatid.objects.pieces import PieceRule, objects_in
from ommatid.objects.stitching import stitch


def stitched(slices, aspect=1):
    """``slices`` numbers each plane's objects by itself."""
    planes = [objects_in(plane, "a plane", PieceRule(apart=True)) for plane in slices]
    for plane in planes:
        plane.properties["kind"] = 1
    are_specks = np.concatenate([plane.properties["area"] for plane in planes]) < 3
    numbers, _ = stitch(planes, aspect, are_specks)
    return np.stack([plane.renumbered(own)[:, :] for plane, own in zip(planes, numbers, strict=True)])


def test_the_table_is_that_of_regionprops():
    labels = label(clouds(0, (20, 30, 40)) > 0.68, connectivity=1)
    image = np.random.default_rng(0).random((*labels.shape, 2))
    table = ommatid.measure(labels, image, spacing=(2, 0.5, 0.25))
    names = "label", "area", "centroid", "axis_major_length", "intensity_mean", "intensity_min", "intensity_max"
    names += "intensity_median", "intensity_std", "equivalent_diameter_area", "bbox"
    expected = regionprops_table(labels, image, names, spacing=(2, 0.5, 0.25))
    same = {"label": "label", "volume_um3": "area", "axis_major_length_um": "axis_major_length"}
    same |= {f"centroid_{name}_um": f"centroid-{axis}" for axis, name in enumerate("zyx")}
    same |= {f"intensity_{way}_1": f"intensity_{way}-1" for way in ("mean", "min", "max", "median", "std")}
    same |= {"equivalent_diameter_um": "equivalent_diameter_area", "bbox_z": "bbox-0", "bbox_x": "bbox-2"}
    assert len(table["label"]) > 5
    for ours, theirs in same.items():
        np.testing.assert_allclose(table[ours], expected[theirs], atol=1e-6)
    inner = labels[1:-1, 1:-1, 1:-1]
    assert table["touches_border"].tolist() == [(labels == n).sum() > (inner == n).sum() for n in table["label"]]


def test_masks_and_planes_that_were_numbered_one_by_one_give_the_same_objects():
    labels = balls([(8, 10, 10), (14, 10, 30), (26, 10, 10), (28, 30, 30), (8, 30, 30), (24, 30, 10)], (38, 40, 40))
    expected = sorted(np.bincount(labels.ravel())[1:])
    reused = np.where(labels > 0, 1 + labels % 2, 0)
    for form, relabel in ((labels, None), (labels > 0, None), (reused, True)):
        assert sorted(ommatid.measure(form, axes="ZYX", relabel=relabel)["volume"]) == expected
    assert ommatid.measure(reused, axes="ZYX")["label"].tolist() == [1, 2]
    assert "area" in ommatid.measure(labels)
    assert len(ommatid.measure(0 * labels, labels, axes="ZYX")["volume"]) == 0


@pytest.mark.parametrize("aspect", [1, 3])
def test_balls_are_parted_at_their_necks_and_a_leaning_rod_is_not(aspect):
    labels = balls([(12, 14, 14), (30, 14, 14), (14, 14, 44), (28, 24, 50)], (48 // aspect, 70, 70), 10, aspect)
    for depth, plane in enumerate(labels):
        plane[np.hypot(*(np.indices(plane.shape) - np.reshape([55, 10 + aspect * depth], (2, 1, 1)))) < 6] = 5
    found = stitched(labels, aspect)
    assert found.max() == 5
    assert min(np.bincount(found[labels == n]).max() / (labels == n).sum() for n in range(1, 6)) > 0.93


def test_a_plane_that_is_split_too_much_or_too_little_changes_no_count():
    labels = balls([(12, 14, 14), (12, 14, 32), (12, 44, 20)], (25, 60, 50), 10)
    slices = labels.copy()
    slices[12][labels[12] == 2] = 1
    slices[10, :, 20:][labels[10, :, 20:] == 3] = 4
    slices[0, 55, 45] = 9
    found = stitched(slices)
    assert (found.max(), found[0, 55, 45]) == (3, 0)
    assert all(len(np.unique(np.delete(found, 12, 0)[np.delete(labels, 12, 0) == n])) == 1 for n in (1, 2, 3))


def test_a_small_ball_is_kept_beside_large_ones():
    labels = balls([(14, 16, 16), (14, 16, 50)], (30, 60, 70), 13)
    labels += 3 * balls([(14, 48, 30)], labels.shape, 2)
    assert stitched(labels).max() == 3


def test_tiles_change_nothing(monkeypatch):
    slices = np.stack([label(plane) for plane in clouds(1, (12, 70, 70), 3) > 0.55])
    whole = stitched(slices)
    monkeypatch.setattr("ommatid.objects.stitching._TILE", (16, 23))
    np.testing.assert_array_equal(stitched(slices), whole)
