import numpy as np
import pytest
from scenes import as_bytes, clouds, discs
from scipy import ndimage
from skimage import transform

import ommatid
from ommatid.compiled import imaging
from ommatid.registration import Registration
from ommatid.registration.pairs import fit, votes
from ommatid.registration.pairs.comparison import ViewPairs, gradients

SCENE = sum(clouds(size, (700, 700), size) * size**0.5 for size in (1, 3, 9)) / 5.7


def views(scale=1.0, degrees=0.0, shift=(0, 0), shape=(128, 128), moving_shape=None, scene=SCENE):
    """Two views from inside a scene, and the true matrix."""
    moving_shape, middle = moving_shape or shape, imaging.centre_of(shape)
    truth = imaging.similarity(scale, np.radians(degrees), middle, imaging.centre_of(moving_shape) + shift)
    place = imaging.similarity(min(1, scale), 0, middle, imaging.centre_of(scene.shape))
    pair = [
        transform.warp(scene, m, output_shape=own, order=3)
        for m, own in ((place, shape), (place @ np.linalg.inv(truth), moving_shape))
    ]
    return *pair, truth


def error(result, truth, shape=(128, 128)):
    assert result, result.reason
    corners = np.array([[0, 0], [shape[1], 0], [0, shape[0]], shape[::-1]])
    return np.linalg.norm(result.transform(corners) - transform.AffineTransform(truth)(corners), axis=1).max()


@pytest.mark.parametrize("voter", ["cell", "lucas-kanade"])
@pytest.mark.parametrize(
    ("motion", "change"),
    [
        ("translation", {"shift": (40.3, -31.6)}),
        ("rigid", {"degrees": 90}),
        ("rigid", {"degrees": -140, "shift": (9, 20)}),
        ("similarity", {"degrees": 200, "scale": 1.3, "shift": (5, 3)}),
        ("similarity", {"moving_shape": (300, 420), "shift": (110, -60)}),
        ("affine", {"degrees": 12, "scale": 0.9}),
    ],
)
def test_motions(motion, change, voter):
    reference, moving, truth = views(**change)
    result = ommatid.register(reference, moving, motion, votes=voter)
    assert error(result, truth) < 0.06
    assert (
        np.abs(transform.warp(moving, result.transform, output_shape=reference.shape) - reference)[50:80, 50:80].mean()
        < 0.01
    )


@pytest.mark.parametrize("scale", [2.9, 1 / 2.9])
def test_threefold_zoom(scale):
    reference, moving, truth = views(scale, 50, shape=(256, 256))
    assert error(ommatid.register(reference, moving), truth, (256, 256)) < 0.4 * max(1, scale)


def test_shear_needs_affine():
    truth = np.array([[1.05, 0.08, -9], [0.02, 0.94, 4], [0, 0, 1]])
    moving = transform.warp(SCENE, np.linalg.inv(truth), output_shape=(128, 128), order=3, mode="reflect")
    assert error(ommatid.register(SCENE[:128, :128], moving, "affine"), truth) < 0.1


def test_noise_inverted_contrast_and_occlusion():
    reference, moving, truth = views(1.05, 15, (4, -6))
    moving = 1 - moving + np.random.default_rng(0).normal(0, 0.03, moving.shape)
    moving[:50, :60] = SCENE[:50, :60]
    assert error(ommatid.register(as_bytes(reference), np.dstack([moving * 1e6] * 3)), truth) < 0.3


def test_a_large_image_is_finished_on_patches():
    reference, moving, truth = views(1.02, 3, (7.3, 2.1), shape=(600, 600))
    assert error(ommatid.register(reference, moving), truth, (600, 600)) < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_smooth_content_and_sparse_objects(seed):
    smooth = (clouds(seed, (90, 90), 5) * 60000).astype(np.uint16)
    result = ommatid.register(smooth[10:58, 10:74], smooth[7:55, 14:78])
    assert error(result, imaging.similarity(1, 0, np.zeros(2), np.array([-4, 3])), (48, 64)) < 0.1
    sparse = np.pad(discs(seed, (50, 60), 3, 4) > 0, 20)
    result = ommatid.register(sparse, np.roll(sparse, (17, -15), (0, 1)))
    assert error(result, imaging.similarity(1, 0, np.zeros(2), np.array([-15, 17])), sparse.shape) < 0.1


@pytest.mark.parametrize(
    "pair",
    [
        (np.ones((64, 64)), SCENE[:64, :64]),
        np.random.default_rng(0).random((2, 64, 64)),
        (SCENE[:128, :128], SCENE[300:428, 300:428]),
        (clouds(0, (48, 64), 4), clouds(1, (48, 64), 4)),
        (np.indices((64, 64))[0], np.indices((64, 64))[1]),
    ],
    ids=["flat", "noise", "unrelated", "smooth", "ramps"],
)
def test_a_failure_is_falsy_and_has_no_transform(pair):
    result = ommatid.register(*pair)
    assert not result
    assert result.reason
    assert not hasattr(result, "transform")


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float32", "float64", "bool"])
def test_results_keep_the_type_and_the_range(dtype):
    sharp = ((discs(0) > 0) * 255).astype(dtype)
    result = Registration(imaging.similarity(1, 0, np.zeros(2), np.array([1.5, 2.5])), 1, sharp.shape).apply(sharp)
    assert (result.dtype, result.min(), result.max()) == (sharp.dtype, 0, sharp.max())
    assert np.abs(result - ndimage.shift(sharp.astype(float), (-2.5, -1.5), order=1)).mean() < 0.03 * sharp.max()


def test_labels_keep_their_values():
    labels = discs(0).astype(np.int64) * (2**40 + 1)
    moved = Registration(imaging.similarity(1, 0.1, np.zeros(2), np.ones(2)), 1, labels.shape).apply(
        labels, nearest=True
    )
    assert set(np.unique(moved)) <= set(np.unique(labels))


@pytest.mark.parametrize("reference", ["first", "previous", "mean", 3])
def test_stacks_step_over_a_bad_frame(reference):
    frames = [SCENE[2 * k : 2 * k + 64, 3 * k : 3 * k + 64] for k in range(5)]
    frames[2] = np.zeros((64, 64))
    outcomes = ommatid.register_stack(frames, "translation", reference=reference, threads=2)
    assert list(map(bool, outcomes)) == [True, True, False, True, True]
    np.testing.assert_allclose(outcomes[4].transform.translation, [-3, -2] if reference == 3 else [-12, -8], atol=0.03)


def test_vote_kernels_against_numpy():
    rng = np.random.default_rng(0)
    own = ViewPairs.of(*rng.random((2, 2, 12, 15), np.float32), np.ones((2, 12, 15), bool))
    sign = np.sign(own.correlation)
    (x, y), e = (gradients(own.a) + sign * gradients(own.b)) / 2, own.a - sign * own.b
    products = np.abs(own.correlation) * np.array([x * x, x * y, y * y, x * e, y * e, e * e])
    np.testing.assert_allclose(own.products(), products, atol=1e-5)

    xx, xy, yy, xe, ye, ee = imaging.blur(products, 2.0)[:, 1, 5, 6]
    tensor = np.array([[xx, xy], [xy, yy]]) + 0.001 * np.eye(2)
    vote, found = np.linalg.solve(tensor, [xe, ye]), votes.lucas_kanade(own)
    np.testing.assert_allclose(
        found[:, 1, 5, 6], [*vote, *(tensor / (ee - vote @ [xe, ye] + 0.1)).flat[[0, 1, 3]]], rtol=1e-3
    )

    normal, pull = np.zeros((8, 8)), np.zeros(8)
    for row, column in np.ndindex(12, 15):
        vx, vy, pxx, pxy, pyy = found[:, 1, row, column]
        px, py = (column - 7) / 8, (row - 5) / 8
        jacobian = np.array([[px, py, 1, 0, 0, 0, -px * px, -px * py], [0, 0, 0, px, py, 1, -px * py, -py * py]])
        trust = np.array([[pxx, pxy], [pxy, pyy]])
        normal = normal + jacobian.T @ trust @ jacobian
        pull = pull + jacobian.T @ trust @ [vx, vy]
    for motion, count in (("affine", 6), ("projective", 8)):
        step = fit.fit_votes(found, np.array([[-7.0, -5.0]] * 2), 8.0, motion, robust=False).displacements[1]
        own = normal[:count, :count]
        wanted = np.linalg.solve(own + 1e-3 * own.trace() / count * np.eye(count), pull[:count])
        np.testing.assert_allclose(step[:count], wanted, rtol=1e-4)
