"""Denoising without clean images."""

from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from scenes import as_bytes, clouds, discs
from scipy import ndimage

import ommatid
from ommatid.io import read_stack, write_image
from ommatid.training.denoising.noise import Noise
from ommatid.training.denoising.problem import RenoisedProblem
from ommatid.training.denoising.shrinkage import SIDE, shrunk

SHAPE = (192, 192)
CLEAN = 0.25 + 0.2 * clouds(0, SHAPE, 8) + 0.3 * ndimage.gaussian_filter(1.0 * (discs(0, SHAPE, 14, 9) > 0), 0.8)


def noise_of(kind, seed=0):
    """With a deviation of 1."""
    rng = np.random.default_rng(seed)
    white = rng.normal(size=SHAPE)
    if kind == "correlated":
        white = ndimage.gaussian_filter(white, 0.8)
    if kind == "rows":
        white = white + 0.7 * rng.normal(size=(SHAPE[0], 1))
    return white / white.std()


def error(image, clean=CLEAN):
    return np.sqrt(np.mean((image - clean) ** 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "words", "share"),
    [("white", "white", 0.3), ("correlated", "correlated", 0.55), ("rows", "along rows", 0.55)],
)
def test_each_kind_of_noise_is_named_measured_and_removed(kind, words, share):
    noisy = CLEAN + 0.06 * noise_of(kind)
    model = ommatid.train_denoiser(noisy, effort="instant")
    assert words in model.summary.noise
    assert Noise.of([noisy[None].astype(np.float32)]).deviations.item() == pytest.approx(0.06, rel=0.15)
    assert error(model.apply(CLEAN + 0.06 * noise_of(kind, 1))) < share * 0.06


def test_shot_noise_is_measured_by_level():
    counts = np.random.default_rng(0).poisson(200 * clouds(0, (256, 256), 20) + 5).astype(np.float32)
    noise = Noise.of([counts[None]])
    np.testing.assert_allclose(noise.strengths[0][0].variance(np.array([60, 150, 400])), [60, 150, 400], rtol=0.15)
    assert "growing with brightness" in noise.describe(1)


def test_a_ground_of_less_than_one_photon_keeps_its_mean_whatever_the_tiles():
    counts = np.random.default_rng(0).poisson(0.3 + 3 * (CLEAN > 0.6)).astype(np.uint16)
    model = ommatid.train_denoiser(counts, effort="instant", dtype="uint16")
    result = model.apply(counts)
    assert (result.dtype, result.mean()) == (np.uint16, pytest.approx(counts.mean(), rel=0.01))
    np.testing.assert_array_equal(model.apply(counts, tile=50, threads=2), result)


def test_bright_spots_keep_their_light():
    rng = np.random.default_rng(0)
    spots = np.zeros(SHAPE)
    spots[16::32, 16::32] = rng.uniform(2e4, 2e5, (6, 6))
    noisy = rng.poisson(500 + ndimage.gaussian_filter(spots, 1.2)).astype(np.uint16)
    result = ommatid.train_denoiser(noisy, effort="instant").apply(noisy)
    before, after = (ndimage.uniform_filter(image - 500.0, 7)[spots > 0] for image in (noisy, result))
    # The faintest spot's own noise is 1% of its light.
    np.testing.assert_allclose(after, before, rtol=0.025)
    assert np.mean(after / before) == pytest.approx(1, abs=0.01)
    assert result[:8].std() < 0.5 * noisy[:8].std()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["camera", "brick", "page", "drawing", "flat"])
def test_an_image_without_noise_stays_nearly_as_it_is(name):
    own = {"drawing": as_bytes(CLEAN), "flat": np.full(SHAPE, 7, np.uint8)}
    image = own[name] if name in own else getattr(skimage.data, name)()[:256, :384]
    assert error(ommatid.train_denoiser(image, effort="instant").apply(image), image.astype(float)) < 1.5


def test_texture_that_comes_and_goes_is_mostly_not_taken_for_noise():
    """Its finest detail alone would pass for a deviation of 10."""
    assert Noise.of([skimage.data.grass()[None].astype(np.float32)]).deviations.item() < 8


def test_a_faint_channel_and_noise_that_colours_share_are_both_removed():
    shared = 0.05 * noise_of("white")
    noisy = np.dstack([CLEAN + shared, CLEAN[::-1] + shared, (CLEAN.T + 0.05 * noise_of("white", 1)) / 300])
    result = ommatid.train_denoiser(noisy, effort="instant").apply(noisy)
    assert max(error(result[..., 0]), error(300 * result[..., 2], CLEAN.T)) < 0.4 * 0.05


@pytest.mark.usefixtures("brief")
def test_threads_change_nothing_and_small_images_are_pooled():
    images = [(CLEAN + 0.06 * noise_of("white", seed))[:40, 30 * seed :][:, :50] for seed in range(4)]
    one, many = (ommatid.train_denoiser(images, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.weights, many.weights)
    assert error(one.apply(images[0]), CLEAN[:40, :50]) < 0.04


def test_shrinking_leaves_a_plane_without_noise_as_it_is():
    plane = CLEAN[:37, :50].astype(np.float32)
    np.testing.assert_allclose(shrunk(plane, 0 * plane, np.ones((SIDE, SIDE), np.float32)), plane, atol=1e-5)


@pytest.mark.usefixtures("brief")
def test_the_gradient_is_that_of_the_loss():
    patches = [(CLEAN + 0.06 * noise_of("white"))[None].astype(np.float32)]
    model = ommatid.train_denoiser(patches[0][0])
    problem = RenoisedProblem(model, patches, patches, Noise.of(patches), np.random.default_rng(0))
    problem.next_batch()
    weights = model.weights + 0.05
    _, gradient = problem.loss_and_gradient(weights)
    step = 1e-3 * gradient / np.linalg.norm(gradient)
    assert problem.loss(weights + step) - problem.loss(weights - step) == pytest.approx(2 * step @ gradient, rel=0.02)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ([], "no images"),
        (CLEAN[:10], "too small"),
        (CLEAN > 0.5, "black and white"),
        (np.where(CLEAN > 0.6, np.nan, CLEAN), "NaN"),
        ([CLEAN, as_bytes(CLEAN)], "a denoiser for each"),
    ],
)
def test_refusals(images, cause):
    with pytest.raises(ommatid.InputError, match=cause):
        ommatid.train_denoiser(images, effort="instant")


@pytest.mark.usefixtures("brief")
def test_the_command_keeps_each_file_in_its_form(ommatid_command):
    noisy = CLEAN + 0.06 * noise_of("white")
    stack = np.rint(4000 * np.stack([[noisy, noisy.T]] * 2)).clip(0).astype(np.uint16)
    write_image("noisy/a.png", as_bytes(noisy))
    metadata = {"axes": "TCYX", "Labels": ["DAPI", "GFP"] * 2, "unit": "um"}
    tifffile.imwrite("noisy/b.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)
    Path("noisy/broken.png").write_bytes(b"no image")

    refused = ommatid_command("denoise", "noisy", "-o", "clean", "--model-out", "m")
    assert (refused.status, "two folders" in refused.err, Path("clean").exists()) == (1, True, False)
    done = ommatid_command("denoise", "noisy", "-o", "clean", "--picture", "p.png")
    assert (done.status, done.out.count("found white noise"), done.err.count("broken.png")) == (1, 2, 1)
    result = read_stack("clean/b.tif")
    assert (result.axes, result.pixels.dtype, result.channel_names) == ("TCYX", np.uint16, ("DAPI", "GFP"))
    assert result.calibration.resolution == (4, 4)
    assert error(result.pixels[0, 0] / 4000) < 0.04
    assert Path("p.png").exists()

    assert ommatid_command("denoise", "noisy/a.png", "-o", "one.png", "--model-out", "m").status == 0
    ommatid_command("apply", "m", "noisy/a.png", "-o", "again.png")
    assert Path("one.png").read_bytes() == Path("again.png").read_bytes()
    assert "white noise" in ommatid_command("info", "m").out
    assert "overwritten" in ommatid_command("denoise", "noisy", "-o", "noisy").err


@pytest.mark.parametrize("size", [4, 6, 12])
def test_white_noise_on_shading_is_not_taken_for_correlated(size):
    noisy = clouds(0, SHAPE, size) + 0.05 * noise_of("white")
    assert Noise.of([noisy[None].astype(np.float32)]).correlations == [None]


def test_white_noise_on_a_crowded_image_is_not_taken_for_correlated():
    """Few windows are free of an edge, and the ground is hazy."""
    rng = np.random.default_rng(0)
    frames = []
    for seed in range(6):
        inside = ndimage.gaussian_filter(1.0 * (discs(seed, (130, 130), 9, 14) > 0), 2)
        frames.append(0.03 * clouds(seed, (130, 130), 10) + inside * (0.5 + 0.3 * clouds(seed, (130, 130), 1.5)))
    noise = Noise.of([(frame + rng.normal(0, 0.01, frame.shape))[None].astype(np.float32) for frame in frames])
    assert noise.correlations == [None]


@pytest.mark.usefixtures("brief")
def test_ctrl_c_gives_the_model_so_far():
    def interrupt(done, total):
        if done == 40:
            raise KeyboardInterrupt

    noisy = CLEAN + 0.06 * noise_of("white")
    model = ommatid.train_denoiser(noisy, progress=interrupt)
    assert (model.summary.stop, model.summary.steps) == ("interrupted", 40)
    assert error(model.apply(noisy)) < 0.04


def test_each_channel_has_its_own_kind_of_noise():
    patch = np.float32([CLEAN + 0.05 * noise_of("correlated"), CLEAN + 0.02 * noise_of("white", 1)])
    noise = Noise.of([patch])
    assert [correlation is not None for correlation in noise.correlations] == [True, False]
    np.testing.assert_allclose(noise.deviations[0], [0.05, 0.02], rtol=0.2)
    assert "in channel 1, white noise" in noise.describe(255)


def test_a_few_photons_give_floats_in_the_same_units(ommatid_command):
    rate = 0.4 * CLEAN / CLEAN.mean()
    tifffile.imwrite("in.tif", np.random.default_rng(0).poisson(rate).astype(np.uint16))
    assert "floats" in ommatid_command("denoise", "in.tif", "-o", "out.tif", "--effort", "instant").out
    result = tifffile.imread("out.tif")
    assert result.dtype == np.float32
    assert np.sqrt(np.mean((result - rate) ** 2)) < 0.15


def test_the_noise_can_be_stated(ommatid_command):
    textured = as_bytes(CLEAN + 0.05 * noise_of("correlated") + 0.01 * noise_of("white", 1))
    model = ommatid.train_denoiser(textured, effort="instant", noise=("white", 2.5))
    assert model.summary.noise == "white noise with a standard deviation of 2.5"
    assert np.std(model.apply(textured) - textured.astype(float)) < 3.5
    assert Noise.of([np.float32([CLEAN + 0.05 * noise_of("white")])], "correlated").correlations[0]
    tifffile.imwrite("in.tif", textured)
    for stated in ("pink", "0", "white,correlated"):
        assert "give white, correlated" in ommatid_command("denoise", "in.tif", "-o", "out.tif", "--noise", stated).err
