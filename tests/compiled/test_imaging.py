"""The compiled image kernels against SciPy, Pillow and scikit-image."""

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import transform

from ommatid.compiled import imaging


@settings(max_examples=40, deadline=None, derandomize=True)
@given(rows=st.integers(1, 40), columns=st.integers(1, 90), sigma=st.sampled_from([0.7, 2.0, 3.0]))
def test_blur_and_halve(rows, columns, sigma):
    images = np.random.default_rng(0).random((2, rows, columns), np.float32)
    expected = ndimage.gaussian_filter(images, sigma, mode="constant", radius=round(2.5 * sigma), axes=(1, 2))
    np.testing.assert_allclose(imaging.blur(images, sigma), expected, atol=1e-6)
    taps = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
    np.testing.assert_allclose(
        imaging.halve(images[0]), ndimage.convolve(images[0], taps, mode="nearest")[::2, ::2], atol=1e-6
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(old=st.tuples(st.integers(1, 70), st.integers(1, 70)), new=st.tuples(st.integers(1, 70), st.integers(1, 70)))
def test_resize(old, new):
    planes = np.random.default_rng(0).random((2, *old), np.float32)
    expected = [PIL.Image.fromarray(plane).resize(new[::-1], PIL.Image.Resampling.BILINEAR) for plane in planes]
    np.testing.assert_allclose(imaging.resize(planes, new), np.array(expected), atol=1e-5)


@pytest.mark.parametrize("order", [imaging.NEAREST, imaging.LINEAR, imaging.CUBIC])
def test_warp(order):
    image = np.random.default_rng(0).random((20, 30))
    matrix = imaging.similarity(0.93, 0.4, np.array([9, 7]), np.array([12.3, 8.1]))
    (samples,), (inside,) = imaging.warp(image, matrix[None], (25, 22), order)
    expected = transform.warp(image, matrix, output_shape=(25, 22), order=order, mode="edge", clip=False)
    np.testing.assert_allclose(samples[inside], expected[inside], atol=1e-5)
    covered = transform.warp(np.ones_like(image), matrix, output_shape=(25, 22), order=1, clip=False)
    np.testing.assert_array_equal(inside, covered > 1 - 1e-9)
