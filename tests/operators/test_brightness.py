"""What real images bring that the training images did not have."""

from functools import cache
from pathlib import Path

import cv2
import dask.array
import numpy as np
import pytest
import tifffile
from scenes import dice, discs, nuclei, photograph
from scipy import ndimage

import ommatid
from ommatid.images.frame import frame_of_array
from ommatid.images.tiles import tile_around
from ommatid.io import read_image
from ommatid.operators.model import make_predictor
from ommatid.threads import Workers

SAVED = Path(__file__).parents[1] / "saved"
IMAGE, MASK = nuclei(9, 160, 20)


def with_hot_pixels(image, value=65535):
    return np.where(np.random.default_rng(0).random(image.shape) < 0.0005, value, image).astype(image.dtype)


def with_speck(image):
    specked = image.copy()
    specked[2:8, 2:8] = 65535
    return specked


def turned(image):
    return ndimage.rotate(image, 25, order=0)


MISHAPS = {
    "hot pixels": (with_hot_pixels(IMAGE), MASK),
    "speck": (with_speck(IMAGE), MASK),
    "black canvas": (np.pad(IMAGE, 70), np.pad(MASK, 70)),
    "white canvas": (np.pad(IMAGE, (0, 90), constant_values=65535), np.pad(MASK, (0, 90))),
    "turned": (turned(IMAGE), turned(MASK)),
    "crowded": nuclei(5, 160, 350),
    "a sixteenth": (IMAGE // 16, MASK),
}


@pytest.mark.slow
def test_a_new_model_takes_them_all():
    images, masks = zip(*(nuclei(seed, gain=1 + seed / 4) for seed in range(3)), strict=True)
    exposures = [image * np.uint16(1 + number) for number, image in enumerate(images)]
    model = ommatid.train(exposures, masks, effort="quick")
    assert model.standardisation.relative
    plain = dice(model.apply(IMAGE), MASK)
    assert plain > 95
    for name, (image, mask) in MISHAPS.items():
        assert dice(model.apply(image), mask) > plain - 3, name
    empty, _ = nuclei(0, count=0)
    assert np.count_nonzero(model.apply(empty)) <= 3


@cache
def saved_model():
    """One of format 2, trained as in the test above."""
    return ommatid.load(SAVED / "operator-nuclei.safetensors")


@pytest.mark.parametrize("name", MISHAPS)
def test_every_way_to_apply_uses_the_same_statistics(name, ommatid_command, monkeypatch):
    monkeypatch.setattr("ommatid.intensity.survey.MOST_VALUES", 9000)
    monkeypatch.setattr("ommatid.operators.export_statistics.MOST_VALUES", 9000)
    model = saved_model()
    image, mask = MISHAPS[name]
    whole = model.probabilities(image)
    assert dice(whole.argmax(axis=2), mask) > 92

    lazy = model.probabilities(dask.array.from_array(image, chunks=70), tile=128)
    np.testing.assert_array_equal(lazy.compute(), whole)
    tifffile.imwrite("in.tif", image, tile=(32, 32))
    ommatid_command("apply", SAVED / "operator-nuclei.safetensors", "in.tif", "-o", "out.tif", "--probabilities")
    np.testing.assert_array_equal(read_image("out.tif").planes()[0], whole)

    model.export("model.onnx")
    planes = image[None, None] / np.float32(65535)
    (in_runtime,) = (
        pytest.importorskip("onnxruntime").InferenceSession("model.onnx").run(["probabilities"], {"image": planes})
    )
    network = cv2.dnn.readNetFromONNX("model.onnx")
    network.setInput(planes)
    for exported in (in_runtime, network.forward("probabilities")):
        np.testing.assert_allclose(np.moveaxis(exported[0], 0, 2), whole, atol=2e-3)


def test_a_model_of_format_1_gets_them_too():
    model = ommatid.load(SAVED / "operator-objects.safetensors")
    image = photograph(discs(3, (150, 150), 20), 3).astype(np.float32) / 255
    plain = model.apply(image)
    assert dice(plain, discs(3, (150, 150), 20)) > 90
    assert dice(model.apply(with_hot_pixels(image, 50)), plain) > 97
    assert dice(model.apply(np.pad(image, 80)), np.pad(plain, 80)) > 97


@pytest.mark.slow
def test_a_denoiser_keeps_a_brighter_sample_as_bright():
    def pair(seed, gain=1):
        clean = 5 + 600 * gain * ndimage.gaussian_filter(1.0 * (discs(seed) > 0), 1.5)
        noisy = np.random.default_rng(seed).normal(clean, 40).clip(0)
        return noisy.astype(np.uint16), clean.astype(np.uint16)

    model = ommatid.train(*zip(*map(pair, range(3)), strict=True), effort="quick")
    noisy, clean = pair(7, gain=3)
    bright = clean > 0.9 * clean.max()
    assert model.apply(noisy)[bright].mean() == pytest.approx(clean[bright].mean(), rel=0.02)


def test_a_detector_takes_them_too():
    def scene(seed):
        corners = np.array([(20 + 40 * row, 20 + 40 * column) for row in range(3) for column in range(3)])
        corners += np.random.default_rng(seed).integers(-8, 8, corners.shape)
        light = np.full((140, 140), 1000.0)
        for x, y in corners:
            light[y : y + 14, x : x + 14] = 2500
        boxes = np.hstack([corners, np.full_like(corners, 14)])
        return np.random.default_rng(seed).normal(light, 100).astype(np.uint16), boxes

    detector = ommatid.train_detector(*scene(0), all_marked=True)
    image, boxes = scene(1)
    on_canvas = np.pad(image, (0, 60), constant_values=65535)
    for changed in (image, with_hot_pixels(image), on_canvas, image // 16, image * np.uint16(16)):
        assert detector.score(changed, boxes)["f1"] == 1


@pytest.mark.parametrize("centre", [(0, 0), (140, 90), (300, 300)])
def test_a_part_of_an_image_on_a_canvas_gets_the_result_of_the_whole(centre, monkeypatch):
    monkeypatch.setattr("ommatid.images.blocks._STRIP_ROWS", 40)
    image = np.pad(IMAGE, (70, 73))
    part = tile_around(image.shape, centre, 100)
    result = make_predictor(saved_model()).result_on(frame_of_array(image), part, Workers())
    assert min(result.shape) > 90
    np.testing.assert_array_equal(result, saved_model().apply(image)[part])
