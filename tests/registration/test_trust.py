"""An accepted pair is a right one."""

import numpy as np
import pytest
from scenes import beads, chessboard, clouds, nuclei, shifted
from scipy import ndimage

import ommatid
from ommatid.registration.cleaning import without_outliers


def noisy(image, seed, deviation=0.03):
    return image + np.random.default_rng(seed).normal(0, deviation, image.shape)


def shift_of(result):
    assert result, result.reason
    return result.summary()[:2]


@pytest.mark.parametrize("motion", ["translation", "similarity", "elastic"])
def test_a_regular_grid_is_refused_with_the_reason(motion):
    views = [noisy(shifted(chessboard(), shift, 128), seed) for seed, shift in enumerate([(0, 0), (3, 2)])]
    assert "about equally" in ommatid.register(*views, motion).reason


@pytest.mark.parametrize("seed", range(3))
def test_blemishes_tell_the_periods_of_a_grid_apart(seed):
    board = chessboard(blemishes=14, seed=seed)
    views = [noisy(shifted(board, shift, 192), seed) for seed, shift in enumerate([(0, 0), (35, -30)])]
    np.testing.assert_allclose(shift_of(ommatid.register(*views, "translation")), (35, -30), atol=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_mirrored_grid_is_refused_though_some_blemishes_can_be_matched(seed):
    view = shifted(chessboard(blemishes=14, seed=seed), (0, 0), 192)
    assert not ommatid.register(noisy(view, 0), noisy(view[:, ::-1], 1))


def test_the_mirror_image_of_a_nearly_symmetric_picture():
    half = clouds(0, (128, 64))
    face = np.hstack([half, half[:, ::-1]]) + 0.5 * clouds(1, (128, 128))
    assert "mirror" in ommatid.register(face, face[:, ::-1]).reason
    np.testing.assert_allclose(shift_of(ommatid.register(face[3:], face[:-3])), (0, 3), atol=0.05)


@pytest.mark.parametrize("seed", range(15, 23))
def test_unrelated_fields_of_a_few_round_cells(seed):
    assert not ommatid.register(nuclei(seed, count=7)[0], nuclei(seed + 500, count=7)[0])


@pytest.mark.parametrize("seed", range(3))
def test_two_beads_fit_both_ways_round_unless_nothing_may_turn(seed):
    views = [
        noisy(shifted(beads(), shift, 128), 2 * seed + own, 0.06) for own, shift in enumerate([(0, 0), (2.4, -3.6)])
    ]
    assert "about equally" in ommatid.register(*views).reason
    np.testing.assert_allclose(shift_of(ommatid.register(*views, "translation")), (2.4, -3.6), atol=0.25)


def test_hot_pixels_neither_hold_a_scene_still_nor_join_unrelated_ones():
    hot = np.random.default_rng(0).random((128, 128)) < 0.003
    faint = clouds(0, (200, 200), 4)
    first, second, unrelated = (
        np.where(hot, 500, view)
        for view in (shifted(faint, (0, 0), 128), shifted(faint, (7, -4), 128), clouds(1, hot.shape, 4))
    )
    np.testing.assert_allclose(shift_of(ommatid.register(first, second)), (7, -4), atol=0.05)
    assert not ommatid.register(first, unrelated)


@pytest.mark.parametrize("noise_outside", [0, 0.01])
def test_a_round_field_of_view_is_left_out(noise_outside):
    inside = np.hypot(*(np.indices((128, 128)) - 64)) < 56

    def seen(view, seed):
        return noisy(noisy(3 + view, seed, 0.1) * inside, seed + 9, noise_outside)

    scene = clouds(0, (200, 200), 4)
    first = seen(shifted(scene, (0, 0), 128), 0)
    np.testing.assert_allclose(
        shift_of(ommatid.register(first, seen(shifted(scene, (5, 3), 128), 1))), (5, 3), atol=0.4
    )
    assert not ommatid.register(first, seen(clouds(1, (128, 128), 4), 2), "translation")


def test_a_plain_shape_is_aligned_by_its_outline():
    shape = np.zeros((100, 100))
    shape[20:80, 25:70] = 1
    for shift in (0, 2):
        result = ommatid.register(shape, np.roll(shape, shift, axis=1), "translation")
        np.testing.assert_allclose(shift_of(result), (shift, 0), atol=0.05)


@pytest.mark.parametrize("mark", ["nan", "masked"])
def test_missing_pixels_are_not_measured(mark):
    scene = clouds(0, (200, 200))
    views = [shifted(scene, shift, 128) for shift in [(0, 0), (4.5, -2)]]
    missing = np.random.default_rng(0).random((128, 128)) < 0.02
    missing[:, :85] = True
    # What lies under the mask stays still, and would win.
    still = clouds(1, (128, 128))
    views = [
        np.where(missing, np.nan, view) if mark == "nan" else np.ma.array(np.where(missing, still, view), mask=missing)
        for view in views
    ]
    np.testing.assert_allclose(shift_of(ommatid.register(*views, "translation")), (4.5, -2), atol=0.05)
    assert "flat" in ommatid.register(np.full((32, 32), np.nan), scene).reason


def test_outliers_against_numpy():
    rng = np.random.default_rng(0)
    image = (rng.normal(size=(20, 23)) * np.where(rng.random((20, 23)) < 0.05, 30, 1)).astype(np.float32)
    around = np.ones((3, 3), bool)
    around[1, 1] = False
    low, high = (ndimage.rank_filter(image, rank, footprint=around, mode="mirror") for rank in (1, 6))
    is_outlier = (image > high + 3 * (high - low)) | (image < low - 3 * (high - low))
    assert is_outlier.sum() > 5
    np.testing.assert_allclose(without_outliers(image), np.where(is_outlier, (low + high) / 2, image), atol=1e-6)
