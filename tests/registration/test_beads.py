"""A few beads on a ground of noise, and faint scenes that must not be taken for that."""

import numpy as np
import pytest
from scipy import ndimage

import ommatid
from ommatid.registration.pairs.spots import has_only_spots


def views_of(places, seed):
    rng, scene = np.random.default_rng(seed), np.zeros((280, 280))
    scene[tuple(np.transpose(places))] = 40000
    scene = ndimage.gaussian_filter(scene, 3) + 300
    return [rng.normal(view, 5) for view in (scene[:256, :256], scene[5:261, 6:262])]


@pytest.mark.parametrize("seed", range(6))
def test_two_beads_are_never_aligned_by_a_half_turn(seed):
    views = views_of(np.random.default_rng(seed).integers(60, 220, (2, 2)), seed)
    result = ommatid.register(*views)
    assert not result or abs(result.summary()[2]) < 1
    assert np.abs(ommatid.register(*views, motion="translation").summary()[:2]) == pytest.approx([6, 5], abs=0.3)


def faint_scene():
    """Broad clouds and one speck. In noise of deviation 1, only the speck stands out at the size of a spot."""
    clouds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 14)
    speck = np.zeros_like(clouds)
    speck[180, 230] = 120
    return clouds / clouds.std() + ndimage.gaussian_filter(speck, 2)


def test_a_faint_scene_is_aligned_under_a_large_turn():
    rng, scene = np.random.default_rng(1), faint_scene()
    views = [rng.normal(view[40:-40, 40:-40]) for view in (scene, ndimage.rotate(scene, 16, reshape=False))]
    result = ommatid.register(*views)
    assert result
    assert abs(result.summary()[2]) == pytest.approx(16, abs=1)


def test_a_movie_of_a_faint_scene_is_aligned_by_all_of_it():
    rng, scene = np.random.default_rng(1), faint_scene()
    shifts = [0, 3, 7, 12]
    frames = np.stack([rng.normal(scene[:360, shift : shift + 360]) for shift in shifts])
    corners = np.array([[0.0, 0.0], [359.0, 359.0]])
    for shift, result in zip(shifts, ommatid.register_stack(frames), strict=True):
        assert result
        np.testing.assert_allclose(result.transform(corners), corners - [shift, 0], atol=2)


def test_beads_are_spots_under_uneven_light_and_stripes():
    rng = np.random.default_rng(0)
    down, across = np.mgrid[-1:1:256j, -1:1:256j]
    light = 60 * np.exp(-(down**2 + across**2) / 2)
    stripes = rng.normal(0, 1.5, (256, 1))
    view = views_of([(70, 90), (180, 150), (120, 200)], 0)[0]
    assert has_only_spots((view + light + stripes).astype(np.float32))
