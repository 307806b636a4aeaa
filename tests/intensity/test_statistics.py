"""The pass over an image, against slow and obvious twins."""

import numpy as np
import pytest
from scenes import clouds
from scipy import ndimage, stats

from ommatid.images.frame import frame_of_array
from ommatid.intensity import survey as surveys
from ommatid.intensity.moments import robust_moments
from ommatid.intensity.survey import Surveyor, survey


def test_moments_are_those_without_the_outliers():
    rng = np.random.default_rng(0)
    plane = rng.gamma(4, 0.01, (1, 100, 100)).astype(np.float32)
    spoilt = plane.copy()
    # The greatest hides the next, which hides the least.
    spoilt[0, 0, :3] = 1000, 30, 1
    moments = robust_moments(spoilt, 8)
    kept = plane.ravel()[3:]
    np.testing.assert_allclose(np.ravel(moments[:3]), [kept.mean(), kept.std(), stats.skew(kept)], rtol=1e-4)


@pytest.mark.parametrize("cover", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("polarity", [1, -1])
def test_the_background_of_two_levels_is_found_however_crowded(cover, polarity):
    objects = np.arange(10_000).reshape(1, 100, 100) < cover * 10_000
    moments = robust_moments(np.float32(0.5 + 0.3 * polarity * objects), 8)
    background = moments.mean - polarity * moments.background_distance(np.array([polarity]))
    assert background == pytest.approx(0.5, abs=1e-4)


def turned_picture():
    """As alignment leaves it, with a few pixels of the canvas's value inside."""
    picture = 0.2 + clouds(0, (90, 70))
    inside = ndimage.rotate(np.ones_like(picture), 20, order=0) > 0
    image = ndimage.rotate(picture, 20, order=0)
    image[50:53, 40:44] = 0
    return image, inside


@pytest.mark.parametrize("side", [1024, 32, 7])
def test_tiles_give_the_canvas_and_the_sample_of_the_whole(side, monkeypatch):
    monkeypatch.setattr(surveys, "MOST_VALUES", 2000)
    image, inside = turned_picture()
    surveyor = Surveyor(image.shape, 1, "", [image[[row]][:, [column]] for row in (0, -1) for column in (0, -1)])
    surveyor.side = side
    found = surveyor.combine(surveyor.look(image[tile], tile) for tile in surveyor.tiles())

    np.testing.assert_array_equal(found.canvas.covers(slice(None), slice(None)), ~inside)
    pairs_of_columns = [column for column in range(image.shape[1]) if column % 6 < 2]
    np.testing.assert_array_equal(found.sample[0], np.float32(image[::3, pairs_of_columns]))
    np.testing.assert_array_equal(found.on_canvas, ~inside[::3, pairs_of_columns])


def test_what_is_no_canvas():
    saturated_corner = clouds(0)
    saturated_corner[:30, :30] = 1
    objects_on_black = np.where(clouds(1) > 0.6, clouds(2), 0)
    for image in (clouds(0), saturated_corner, objects_on_black, np.zeros((20, 20))):
        assert survey(frame_of_array(image), 1).canvas is None
