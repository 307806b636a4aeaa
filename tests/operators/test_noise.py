import numpy as np
import pytest
from scenes import as_bytes, clouds
from scipy import ndimage

import ommatid
from ommatid.training.pairs.noise import find_white_noise

CLEAN = [clouds(seed, (128, 128)) for seed in range(3)]


def white(rng, shape=(128, 128)):
    return rng.normal(0, 0.08, shape)


def test_fresh_noise_keeps_its_dependence_on_the_level():
    rng = np.random.default_rng(0)
    noise = find_white_noise([(rng.poisson(50 * clean) / 50, clean) for clean in CLEAN], 1)
    for level in (0.2, 0.8):
        drawn = noise.added(np.full(20_000, level, np.float32), rng)
        assert drawn.mean() == pytest.approx(level, abs=0.02)
        assert drawn.std() == pytest.approx((level / 50) ** 0.5, rel=0.15)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda clean, rng: clean**2,
        lambda clean, rng: clean / 2 + white(rng),
        lambda clean, rng: ndimage.gaussian_filter(clean, 1.5) + white(rng),
        lambda clean, rng: np.roll(clean, 1, 0) + white(rng),
        lambda clean, rng: clean + 3 * ndimage.gaussian_filter(white(rng), 0.7),
        lambda clean, rng: clean + white(rng) + white(rng, (128, 1)) / 2,
        lambda clean, rng: clean + white(rng) * rng.choice([0.3, 1, 3]),
    ],
    ids=["tones", "exposure", "blur", "shift", "grain", "stripes", "uneven"],
)
def test_anything_else_is_not_taken_for_white_noise(spoil):
    rng = np.random.default_rng(0)
    assert find_white_noise([(spoil(clean, rng), clean) for clean in CLEAN], 1) is None


def test_denoising_in_colour(brief):
    rng, clean = np.random.default_rng(0), np.dstack(CLEAN)
    noisy, unseen = (as_bytes(own + white(rng, clean.shape)) for own in (clean, clean[::-1]))
    assert find_white_noise([(noisy, as_bytes(clean))], 3)
    assert ommatid.train(noisy, as_bytes(clean)).score(unseen, as_bytes(clean[::-1]))["psnr"] > 25  # From 22.
