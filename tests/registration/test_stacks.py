"""Stacks with no options."""

import numpy as np
import pytest
from scenes import beads, chessboard, clouds, shifted
from scipy import ndimage
from skimage import transform

import ommatid
from ommatid.compiled.imaging import similarity
from ommatid.registration import Registration, common_area
from ommatid.registration.stacks.graph import adjusted, chained
from ommatid.registration.stacks.links import Link

SCENE = clouds(0, (200, 200))
DRIFT = np.array([(0, 0), (2.5, -1.2), (4.1, 1.7), (1.4, 4.6), (-2.2, 3.3), (-4.6, 0.4)])


def filmed(scene, drift=DRIFT, noise=0.02, side=96):
    frames = np.array([shifted(scene, shift, side) for shift in drift])
    return frames + np.random.default_rng(0).normal(0, noise, frames.shape)


def shifts_of(results):
    assert all(results), [result.reason for result in results if not result]
    return np.array([result.summary()[:2] for result in results])


@pytest.mark.parametrize(
    ("motion", "scale", "degrees", "shear"),
    [
        ("translation", 0, 0, 0),
        ("rigid", 0, 0.5, 0),
        ("rigid", 0, 40, 0),
        ("similarity", 0.01, 0.5, 0),
        ("affine", 0, 0, 0.015),
    ],
)
def test_the_simplest_motion_is_chosen(motion, scale, degrees, shear):
    middle = np.full(2, 47.5)
    truths = [similarity(1 + k * scale, np.radians(k * degrees), middle, middle + DRIFT[k]) for k in range(4)]
    truths = [truth @ [[1, k * shear, 0], [0, 1, 0], [0, 0, 1]] for k, truth in enumerate(truths)]
    place = similarity(1, 0, middle, np.full(2, 100))
    frames = [transform.warp(SCENE, place @ np.linalg.inv(truth), output_shape=(96, 96), order=3) for truth in truths]
    results = ommatid.register_stack(frames)
    assert {result.motion for result in results} == {motion}
    np.testing.assert_allclose(
        results[3].transform([[0, 0], [95, 95]]), transform.matrix_transform([[0, 0], [95, 95]], truths[3]), atol=0.1
    )


def test_a_scene_that_changes_is_followed_through_its_neighbours():
    scenes = [clouds(seed, (200, 200)) for seed in range(8)]
    drift = np.outer(np.arange(6), (1.5, -2))
    frames = [shifted(sum(scenes[k : k + 3]), shift, 96) for k, shift in enumerate(drift)]
    np.testing.assert_allclose(shifts_of(ommatid.register_stack(frames)), drift, atol=0.7)
    assert not ommatid.register_stack(frames, reference="first")[5]


def test_cells_that_move_by_themselves_are_no_turn_and_average_out():
    rng = np.random.default_rng(1)
    places = 16 + 32 * np.indices((3, 3)).reshape(2, -1).T + rng.normal(0, 3, (9, 2))
    radii = np.linspace(6, 11, 9)
    frames = []
    for shift in DRIFT:
        own = rng.normal(0, 1.0, (9, 2))
        distances = np.linalg.norm(
            np.indices((96, 96)).T[:, :, None] - (places + own - own.mean(axis=0) + shift), axis=3
        )
        frames.append((radii - distances).clip(0, 1).max(axis=2) + rng.normal(0, 0.02, (96, 96)))
    results = ommatid.register_stack(frames)
    assert results[1].motion == "translation"
    assert np.abs(shifts_of(results) - DRIFT).mean() < 0.15


def test_one_moving_object_does_not_pull_a_still_scene():
    frames = filmed(SCENE)
    for number, frame in enumerate(frames):
        frame[30:60, 10 + 2 * number : 40 + 2 * number] = SCENE[:30, :30]
    np.testing.assert_allclose(shifts_of(ommatid.register_stack(frames)), DRIFT, atol=0.1)


def test_far_links_stop_the_drift_of_a_chain():
    drift = np.outer(np.arange(40), (0.2, 0.1))
    frames = filmed(SCENE, drift, 0.15, 64)
    linked, chain = (
        np.abs(shifts_of(ommatid.register_stack(frames, reference=own)) - drift).max() for own in (None, "previous")
    )
    assert linked < 0.6 * chain


@pytest.mark.parametrize("motion", [None, "similarity"])
def test_a_grid_takes_the_smallest_motion(motion):
    np.testing.assert_allclose(shifts_of(ommatid.register_stack(filmed(chessboard()), motion)), DRIFT, atol=0.1)


def test_two_beads_in_noise():
    results = ommatid.register_stack(filmed(beads(), noise=0.06, side=128))
    np.testing.assert_allclose(shifts_of(results), DRIFT, atol=0.3)


def test_the_cameras_columns_do_not_hold_the_scene_still():
    frames = filmed(clouds(0, (200, 200), 4)) + np.random.default_rng(1).normal(0, 0.5, 96)
    np.testing.assert_allclose(shifts_of(ommatid.register_stack(frames)), DRIFT, atol=0.15)


def test_a_field_stop_does_not_either():
    inside = np.hypot(*(np.indices((128, 128)) - 64)) < 56
    frames = (3 + filmed(clouds(0, (200, 200), 4), noise=0.1, side=128)) * inside
    np.testing.assert_allclose(shifts_of(ommatid.register_stack(frames)), DRIFT, atol=0.4)


@pytest.mark.parametrize("bad", [[0], [2, 3]])
def test_frames_of_another_scene_fail_by_themselves(bad):
    frames = filmed(SCENE)
    frames[bad] = filmed(clouds(9, (200, 200)))[bad]
    results = ommatid.register_stack(frames)
    good = [number for number in range(6) if number not in bad]
    assert np.flatnonzero(list(map(bool, results))).tolist() == good
    np.testing.assert_allclose(shifts_of([results[number] for number in good]), DRIFT[good] - DRIFT[good[0]], atol=0.05)


def test_threads_change_nothing():
    one, many = (ommatid.register_stack(filmed(SCENE), threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal([own.matrix for own in one], [own.matrix for own in many])


def test_a_wrong_link_is_outvoted():
    def link(source, target, shift):
        return Link(
            source, target, similarity(1, 0, np.zeros(2), np.array([shift, 0])), "translation", 2, 0.1, 0, (50, 50)
        )

    links = [link(a, b, b - a) for a in range(5) for b in range(a + 1, 5)]
    links[-1] = link(3, 4, 20)
    places = adjusted(chained(links, 0), links, (50, 50), "translation")
    np.testing.assert_allclose([places[frame].matrix[0, 2] for frame in range(5)], range(5), atol=0.05)


@pytest.mark.parametrize("reference", [None, "mean"])
def test_drift_in_depth(reference):
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(24, 84, 84)), (1.5, 2, 2))
    drift = [(0, 0, 0), (1.4, 2, -1), (2.7, 3, -3), (-1, 1, 2)]
    volumes = [ndimage.shift(scene, shift)[6:18, 10:74, 10:74] for shift in drift]
    results = ommatid.register_stack(volumes, volumes=True, reference=reference)
    np.testing.assert_allclose([result.depth_shift for result in results], np.array(drift)[:, 0], atol=0.15)
    aligned = results[2].apply_to_volume(volumes[2])
    assert np.abs(aligned - volumes[0])[:8, 5:-5, 5:-5].mean() < 0.15 * scene.std()
    assert not aligned[-2:].any()


def test_planes_that_are_all_alike_have_no_drift_in_depth():
    volumes = filmed(SCENE)[:, None] + np.random.default_rng(1).normal(0, 0.05, (6, 5, 96, 96))
    assert [result.depth_shift for result in ommatid.register_stack(volumes, volumes=True)] == [0] * 6


def test_a_maps_marker_for_no_data_is_missing_too():
    frames = filmed(SCENE).astype(np.float32)
    frames[:, :20] = -3.4e38
    results = ommatid.register_stack(frames)
    np.testing.assert_allclose(shifts_of(results), DRIFT, atol=0.05)
    aligned = results[1].apply(frames[1])
    assert np.unique(aligned[aligned < -1]).tolist() == [frames.min()]


def test_the_common_area_is_covered_and_cannot_grow():
    middle = np.array([39.5, 29.5])
    results = [Registration(similarity(1, angle, middle, middle + 20 * angle), 1, (60, 80)) for angle in (0, 0.2, -0.1)]
    covered = np.all([~result.apply(np.ma.ones((60, 80))).mask for result in results], axis=0)
    rows, columns = common_area(results)
    assert covered[rows, columns].all()
    assert not covered[rows.start - 1 : rows.stop, columns].all()
    assert not covered[rows, columns.start : columns.stop + 1].all()
    assert covered[rows, columns].size > 0.75 * covered.sum()


@pytest.mark.parametrize("mark", ["nan", "masked"])
def test_a_missing_pixel_moves_and_does_not_spread(mark):
    result = Registration(similarity(1, 0, np.zeros(2), np.array([2.3, 1.2])), 1, SCENE.shape)
    spoilt = SCENE.copy()
    spoilt[50, 60] = np.nan if mark == "nan" else 1e6
    aligned = np.ma.filled(result.apply(spoilt if mark == "nan" else np.ma.masked_greater(spoilt, 2)), np.nan)[
        :190, :190
    ]
    assert np.argwhere(np.isnan(aligned)).tolist() == [[49, 58]]
    assert np.nanmax(np.abs(aligned - result.apply(SCENE)[:190, :190])) < 0.05
