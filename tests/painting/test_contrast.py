"""The page shows the picture, whatever else the file holds."""

import io

import numpy as np
import PIL.Image
import pytest
from scenes import discs, photograph

from ommatid.io import Image, write_image

MASK = discs(0, (320, 320), 14, 9) > 0
NOISE = np.random.default_rng(0).normal(size=(4, 2, 320, 320))


@pytest.fixture
def shown(serve, tmp_path):
    def show(pixels, axes="YX", queries=({},)):
        write_image("image.tif", Image(pixels, axes))
        client = serve(tmp_path / "image.tif")
        tiles = (client.get("image", image=0, **query).content for query in queries)
        return [np.asarray(PIL.Image.open(io.BytesIO(tile))) for tile in tiles]

    return show


@pytest.mark.parametrize("noise", [0, 2])
def test_a_page_with_hardly_any_ink_is_white(shown, noise):
    page = (245 + noise * NOISE[0, 0]).astype(np.uint8)
    page[100:103, 100:110] = 30
    [picture] = shown(page)
    assert (np.median(picture) > 230, picture[101, 105]) == (True, 0)


def test_missing_data_is_black_and_the_rest_keeps_its_contrast(shown):
    heights = photograph(MASK, 0) / np.float32(255)
    heights[:, :40] = -9999
    [picture] = shown(heights)
    assert picture[:, :40].max() == 0
    assert np.median(picture[:, 40:][MASK[:, 40:]]) - np.median(picture[:, 40:]) > 80


def test_empty_planes_and_channels_are_dark(shown):
    stack = 100 + 5 * NOISE
    stack[2:, 0] += np.array([400, 800])[:, None, None] * MASK
    queries = [{"plane": plane, "channel": channel} for plane, channel in ((0, 0), (2, 0), (3, 0), (3, 1))]
    empty, dim, bright, other = shown(stack.astype(np.uint16), "ZCYX", queries)
    assert max(np.median(empty), np.median(other)) < 50
    assert np.median(dim[MASK]) == pytest.approx(np.median(bright[MASK]) / 2, abs=8)
