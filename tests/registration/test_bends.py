"""The projective and the elastic motion."""

import numpy as np
import pytest
from scenes import clouds
from scipy import ndimage
from skimage import transform

import ommatid
from ommatid.compiled import imaging
from ommatid.registration import read_transforms, write_transforms
from ommatid.registration.elastic.sheet import NodeVotes, Sheet, fit_sheet

SCENE = clouds(0, (160, 160), 1.5) + clouds(1, (160, 160), 5)
POINTS = np.random.default_rng(0).integers(25, 135, (40, 2))


def bent(size, seed=2):
    """A reference, and each of its pixels' (x, y) in the scene."""
    y, x = np.indices(SCENE.shape)
    across, down = (size * (clouds(own, SCENE.shape, 25) - 0.5) / 0.18 for own in (seed, seed + 1))
    places = np.dstack([x + across + 0.05 * y - 3, y + down - 0.05 * x + 5])
    return ndimage.map_coordinates(SCENE, [places[..., 1], places[..., 0]], mode="reflect"), places


def test_a_photographed_page():
    corners = np.array([[0, 0], [159, 0], [159, 159], [0, 159]])
    truth = transform.estimate_transform("projective", corners, [[25, 10], [130, 18], [165, 150], [-5, 158]])
    reference = transform.warp(SCENE, truth, order=3, mode="reflect")
    result = ommatid.register(reference, SCENE, "projective")
    np.testing.assert_allclose(result.transform(corners), truth(corners), atol=0.2)
    assert np.abs(result.apply(SCENE) - reference)[:140, 10:-10].mean() < 0.01


def test_a_bend_moves_points_and_pixels_alike():
    reference, places = bent(3)
    result = ommatid.register(reference, SCENE, "elastic")
    wanted = places[POINTS[:, 1], POINTS[:, 0]]
    assert np.linalg.norm(result.transform(POINTS) - wanted, axis=1).mean() < 0.2
    assert np.linalg.norm(ommatid.register(reference, SCENE, "affine").transform(POINTS) - wanted, axis=1).mean() > 1
    field = result.displacement()
    np.testing.assert_allclose(POINTS + field[POINTS[:, 1], POINTS[:, 0]], result.transform(POINTS), atol=1e-3)
    for aligned in (result.apply(SCENE), transform.warp(SCENE, result.transform, order=3)):
        assert np.abs(aligned - reference)[25:-25, 25:-25].mean() < 0.02


def test_unrelated_pictures_are_not_bent_to_fit():
    assert not ommatid.register(clouds(5, (128, 128), 3), clouds(6, (128, 128), 3), "elastic")


@pytest.mark.parametrize("reference", [None, "previous", "mean"])
def test_a_stack_that_bends(reference):
    frames, places = zip(*map(bent, (0, 1, 2, 3)), strict=True)
    last = ommatid.register_stack(frames, "elastic", reference=reference)[3]
    x, y = last.transform(POINTS).T
    in_scene = [ndimage.map_coordinates(places[3][..., axis], [y, x]) for axis in (0, 1)]
    assert np.abs(np.transpose(in_scene) - places[0][POINTS[:, 1], POINTS[:, 0]]).mean() < 0.2


@pytest.mark.parametrize("motion", ["projective", "elastic"])
def test_saved_equals_loaded(motion, tmp_path):
    result = ommatid.register(bent(1)[0], SCENE, motion)
    write_transforms(tmp_path / "t.csv", [result])
    (loaded,) = read_transforms(tmp_path / "t.csv")
    assert loaded.motion == motion
    np.testing.assert_allclose(loaded.displacement(), result.displacement(), atol=1e-4)


def test_a_sheet_that_folds():
    nodes = np.zeros((2, 5, 5))
    nodes[0, 2, 2] = 9
    assert not Sheet(nodes, (41, 41)).folds
    nodes[0, 2, 2] = 11
    assert Sheet(nodes, (41, 41)).folds


def test_the_sheet_against_dense_least_squares():
    rng = np.random.default_rng(0)
    sheet = Sheet(rng.normal(size=(2, 4, 5)), (31, 41))
    roots = rng.normal(size=(20, 2, 2))
    wanted = rng.normal(size=(20, 2))
    trust = roots.swapaxes(1, 2) @ roots
    votes = NodeVotes(
        trust.reshape(4, 5, 4)[..., [0, 1, 3]].transpose(2, 0, 1), (trust @ wanted[..., None]).T.reshape(2, 4, 5), 0
    )

    def residuals(change):
        nodes = sheet.nodes + change.reshape(2, 4, 5)
        misfit = roots @ (change.reshape(2, 20).T - wanted)[..., None]
        bends = [np.diff(nodes, 2, 1), np.diff(nodes, 2, 2), 2**0.5 * np.diff(np.diff(nodes, 1, 1), 1, 2)]
        return np.concatenate([misfit.ravel(), *((70 / 100) ** 0.5 * own.ravel() for own in bends)])

    at_rest = residuals(np.zeros(40))
    jacobian = np.transpose([residuals(unit) - at_rest for unit in np.eye(40)])
    change = np.linalg.lstsq(jacobian, -at_rest, rcond=None)[0]
    np.testing.assert_allclose(fit_sheet(sheet, votes, 70).nodes - sheet.nodes, change.reshape(2, 4, 5), atol=1e-4)


def test_perspective_and_remapping_against_scipy():
    matrix = np.array([[1.1, 0.1, -3], [0.05, 0.9, 4], [0.002, -0.001, 1.05]])
    y, x = np.indices((30, 40))
    across, down, depth = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)
    wanted = ndimage.map_coordinates(SCENE, [down / depth, across / depth], order=1, mode="nearest")
    (warped,), (inside,) = imaging.warp(SCENE, matrix[None], (30, 40), imaging.LINEAR)
    remapped, also_inside = imaging.remap(SCENE, across / depth, down / depth, imaging.LINEAR)
    np.testing.assert_allclose([warped, remapped], [wanted, wanted], atol=1e-5)
    np.testing.assert_array_equal([inside, also_inside], [across >= -1e-6] * 2)
