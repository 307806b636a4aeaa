"""Telling a mishap from what the training images had too."""

import numpy as np
import pytest
from scenes import nuclei, page
from scipy import ndimage

from ommatid.images.frame import frame_of_array
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.standardisation import LEAST_LIMIT, Standardisation
from ommatid.intensity.survey import survey


def fitted(*images):
    measurements = [Measurement.of(survey(frame_of_array(image), 1), LEAST_LIMIT) for image in images]
    return Standardisation.fit(measurements, {images[0].dtype.name}, relative=True, limit=LEAST_LIMIT)


def scale(standardisation, image):
    return standardisation.measure(frame_of_array(image)).scale.item()


@pytest.mark.parametrize("divisor", [4, 16])
def test_a_faint_copy_of_a_page_is_stretched_even_if_it_is_grainier(divisor):
    standardisation = fitted(page(0)[0] / 255)
    grainy = page(0)[0] / 255 + np.random.default_rng(0).normal(0, 0.06, (128, 128))
    assert scale(standardisation, grainy / divisor) == pytest.approx(grainy.std() / divisor, rel=0.01)


def test_a_dark_field_without_objects_is_no_faint_copy():
    standardisation = fitted(nuclei(0, gain=10)[0])
    empty, _ = nuclei(1, count=0)
    assert scale(standardisation, empty) == pytest.approx(standardisation.deviation[0])


def test_a_background_that_is_cut_off_at_white_is_no_canvas():
    def cell(light):
        disc = np.hypot(*np.mgrid[-40:40, -40:40]) < 28
        texture = np.random.default_rng(0).normal(0, 0.1, disc.shape) * disc
        return (light - ndimage.gaussian_filter(0.5 * disc + texture, 2)).clip(0, 1)

    standardisation = fitted(cell(0.9) + np.random.default_rng(1).normal(0, 0.01, (80, 80)))
    bright = cell(1.01)
    assert survey(frame_of_array(bright), 1).canvas is not None
    assert standardisation.measure(frame_of_array(bright)).offset.item() == pytest.approx(bright.mean())
    assert standardisation.measure(frame_of_array(np.pad(bright, 20))).canvas is not None
