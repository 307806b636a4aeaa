"""An object's class depends neither on the rest of the field, nor on the pixel size, nor on which class came first."""

from functools import cache

import numpy as np
import pytest
import tifffile
from scenes import dice, discs, nuclei, strokes_on
from scipy import ndimage

import ommatid
from ommatid.images.calibration import Calibration
from ommatid.images.frame import frame_of_array
from ommatid.intensity.background import BackgroundParts, part_places
from ommatid.io import Image

KINDS = {"strokes": "scribbles", "classes": "classes", "mask": "mask", "objects": "objects"}


def well(positive_share, seed, exposure=1.0):
    """49 nuclei, of which the positive ones are three times as bright: the image, their numbers, and those of these."""
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((196, 196))
    labels = np.zeros(rows.shape, np.uint16)
    for number, centre in enumerate(14 + 28 * np.array(list(np.ndindex(7, 7))) + rng.uniform(-3, 3, (49, 2)), 1):
        labels[np.hypot(rows - centre[0], columns - centre[1]) < 7.5] = number
    is_positive = np.append(False, rng.permutation(49) < positive_share * 49)
    heights = np.append(0, rng.uniform(270, 330, 49)) * np.where(is_positive, 3, 1)
    image = rng.poisson(exposure * (150 + ndimage.gaussian_filter(heights[labels], 1)))
    return image.astype(np.uint16), labels, labels * is_positive[labels]


@cache
def well_model(labelling):
    image, labels, positives = well(0.5, 0)
    classes = (1 + (labels > 0) + (positives > 0)).astype(np.uint8)
    truth = {"strokes": strokes_on(classes), "classes": classes, "mask": positives > 0, "objects": positives}
    return ommatid.train(image, truth[labelling], kind=KINDS[labelling], effort="instant")


@pytest.mark.parametrize("labelling", KINDS)
def test_control_wells_read_true_and_another_exposure_is_refused(labelling):
    model = well_model(labelling)
    assert model.describe()["Brightness"].startswith("fixed")
    for share, exposure in [(0, 1.0), (0, 1.15), (1, 1.0), (1, 0.85)]:
        image, labels, _ = well(share, 1, exposure)
        result = model.apply(image)
        is_positive = result == 3 if labelling in ("strokes", "classes") else result > 0
        assert np.mean(ndimage.mean(is_positive, labels, range(1, 50)) > 0.5) == pytest.approx(share, abs=0.05)
    with pytest.raises(ommatid.InputError, match=r"another background.*--brightness fixed"):
        model.apply(well(0, 1, exposure=2)[0])


def test_the_rule_can_be_overruled(ommatid_command):
    well_model("mask").save("model")
    image, labels, _ = well(0, 1, exposure=0.5)
    tifffile.imwrite("dim.tif", image)
    assert "another background" in ommatid_command("apply", "model", "dim.tif", "-o", "out.tif").err
    assert ommatid_command("apply", "model", "dim.tif", "-o", "out.tif", "--brightness", "fixed").status == 0
    assert not tifffile.imread("out.tif").any()
    assert dice(well_model("mask").apply(well(0, 1)[0], brightness="relative"), labels) > 30
    with pytest.raises(ommatid.InputError, match="has not learned the other"):
        well_model("mask").apply(image, brightness="matched")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"brightness": "relative"}, "the targets are images"),
        ({"brightness": "dim"}, "brightness"),
        ({"background": 0}, "background is for masks and classes"),
        ({"reduction": 0.5}, "a factor from 1"),
    ],
)
def test_a_choice_that_cannot_take_effect_is_refused(options, message):
    image = nuclei(0)[0]
    with pytest.raises(ommatid.InputError, match=message):
        ommatid.train(image, image, effort="instant", **options)


def with_size(pixels, microns):
    return Image(pixels, "YX", calibration=Calibration().with_microns({"X": microns, "Y": microns}))


@pytest.fixture(scope="module")
def model():
    image, mask = nuclei(0, 256, 40)
    return ommatid.train(
        with_size(image, 0.5), strokes_on(1 + mask.astype(np.uint8)), kind="scribbles", effort="instant"
    )


def test_a_part_alone_gets_what_it_gets_in_the_whole(model):
    assert model.describe()["Brightness"].startswith("matched")
    image = np.hstack([nuclei(1, 256, 90)[0], nuclei(2, 256, 0)[0]])
    whole = model.probabilities(image)
    for columns in (np.s_[:256], np.s_[256:]):
        np.testing.assert_allclose(
            model.probabilities(image[:, columns])[:, 64:-64], whole[:, columns][:, 64:-64], atol=1e-5
        )


def test_faint_objects_on_the_same_background_are_found_and_the_image_is_named(model, caplog):
    image, mask = nuclei(1, 256, 40, gain=0.45)
    with caplog.at_level("INFO", "ommatid"):
        assert dice(model.apply(image) == 2, mask) > 85
    assert "standardised by itself" in caplog.text


def glowing(image, shape):
    down, across = np.indices(image.shape) / len(image)
    glow = {"ramp": 1500 * across, "dome": 600 - 1200 * ((down - 0.5) ** 2 + (across - 0.5) ** 2)}[shape]
    return (image + glow).astype(np.uint16)


@pytest.mark.parametrize("shape", ["ramp", "dome"])
def test_a_glow_is_taken_off_in_any_tiles(model, shape):
    image, mask = nuclei(1, 320, 60)
    result = model.apply(glowing(image, shape))
    statistics = model.standardisation.measure(frame_of_array(glowing(image, shape)))
    assert 65535 * statistics.scale.item() == pytest.approx(image.std(), rel=0.06)
    assert dice(result == 2, mask) > dice(model.apply(image) == 2, mask) - 3
    np.testing.assert_array_equal(model.apply(glowing(image, shape), tile=96), result)


@pytest.mark.parametrize("shape", [(40, 30), (130, 200), (700, 64)])
def test_the_parts_against_plain_loops(shape):
    planes = np.random.default_rng(0).random((2, *shape), np.float32)
    rows, columns = (part_places(length).reshape(-1, 64) for length in shape)
    parts = BackgroundParts.of(planes[:, rows.ravel()][:, :, columns.ravel()])
    for number, (row, column) in enumerate(np.ndindex(len(rows), len(columns))):
        part = planes[:, rows[row]][:, :, columns[column]]
        blocks = [part[:, 8 * y : 8 * y + 8, 8 * x : 8 * x + 8] for y, x in np.ndindex(8, 8)]
        means = [block.mean(axis=(1, 2)) for block in blocks]
        noise = min(np.abs(block[..., ::2] - block[..., 1::2]).mean() for block in blocks)
        np.testing.assert_allclose(
            np.hstack([values[number] for values in parts]), [*np.min(means, 0), *np.max(means, 0), noise], rtol=1e-5
        )


def test_the_onnx_file_follows_the_same_rules(model, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    images = [nuclei(1, 200, 9)[0], nuclei(1, 200, 20, 0.45)[0], nuclei(1, 600, 0)[0][:250], nuclei(1)[0][:30]]
    images += [2 * images[0], glowing(nuclei(1, 300, 50)[0], "ramp"), glowing(nuclei(1, 300, 50)[0], "dome")]
    for operator, inputs in ((model, images), (well_model("mask"), [well(0, 1)[0]])):
        operator.export(tmp_path / "model.onnx")
        session = runtime.InferenceSession(tmp_path / "model.onnx")
        for image in inputs:
            _, probabilities = session.run(None, {"image": image[None, None] / np.float32(65535)})
            np.testing.assert_allclose(np.moveaxis(probabilities[0], 0, 2), operator.probabilities(image), atol=2e-3)


def test_another_pixel_size_is_resampled_unless_a_scale_is_given(model, tmp_path):
    model.save(tmp_path / "model")
    model = ommatid.load(tmp_path / "model")
    assert "0.5 µm" in model.describe()["Magnification"]
    image = nuclei(1)[0]
    finer = image.repeat(3, 0).repeat(3, 1)
    result = model.apply(with_size(finer, 0.5 / 3))
    assert np.mean(result[1::3, 1::3] == model.apply(image)) > 0.99
    np.testing.assert_array_equal(result, model.apply(finer, scale=3))
    np.testing.assert_array_equal(result, model.apply(finer, scale=3, tile=80))
    np.testing.assert_array_equal(model.apply(with_size(finer, 0.5 / 3), scale=1), model.apply(finer))
    assert np.mean(result != model.apply(finer)) > 0.001
    with pytest.raises(ommatid.InputError, match=r"pixels of 50 µm.*--scale"):
        model.apply(with_size(image, 50))


@pytest.mark.parametrize("kind", ["mask", "scribbles"])
def test_training_images_of_two_pixel_sizes_are_brought_to_one(kind):
    (image, mask), (other, other_mask) = nuclei(0), nuclei(1)
    truths = [mask, other_mask[::2, ::2]]
    truths = truths if kind == "mask" else [strokes_on(1 + truth.astype(np.uint8), 8) for truth in truths]
    images = [with_size(image, 0.25), with_size(ndimage.uniform_filter(other, 2)[::2, ::2], 0.5)]
    trained = ommatid.train(images, truths, kind=kind, effort="instant")
    assert trained.magnification.pixel_size == 0.25
    result = trained.apply(images[1])
    assert dice(result == result.max(), other_mask[::2, ::2]) > 80


def cysts(seed):
    """Dark rims around insides that look like the ground."""
    rows, columns = np.indices((448, 448))
    centres = np.array([[115, 125], [330, 320]]) + np.random.default_rng(seed).integers(-10, 10, (2, 2))
    depth = np.max([95 - np.hypot(rows - y, columns - x) for y, x in centres], axis=0)
    return np.random.default_rng(seed).normal(0.7 - 0.3 * (np.abs(depth - 4) < 4), 0.02), depth > 0


@pytest.mark.parametrize("kind", ["mask", "scribbles"])
def test_large_structures_are_learned_at_a_reduced_size(kind):
    image, mask = cysts(0)
    truth = mask if kind == "mask" else strokes_on(1 + mask.astype(np.uint8), 24)
    trained = ommatid.train(image, truth, kind=kind, effort="instant")
    assert trained.magnification.zoom <= 0.25
    image, mask = cysts(1)
    result = trained.apply(image)
    assert dice(result == result.max(), mask) > 72


def packed(seed):
    """64 cells that fill 60% of the field."""
    rows, columns = np.indices((192, 192)) % 24 - 11.5
    mask = np.hypot(rows, columns) < 10.5
    return np.random.default_rng(seed).normal(0.2 + 0.5 * mask, 0.05), mask


@pytest.mark.parametrize("cells", ["mask", 1, 2])
def test_the_background_is_what_surrounds_the_cells_however_crowded_and_whichever_came_first(cells):
    image, mask = packed(0)
    truth = mask if cells == "mask" else strokes_on(np.where(mask, cells, 3 - cells).astype(np.uint8), 7)
    trained = ommatid.train(image, truth, kind="auto" if cells == "mask" else "scribbles", effort="instant")
    assert trained.describe()["Background"].endswith("0" if cells == "mask" else str(3 - cells))
    labels = trained.apply(packed(1)[0], split=True)
    assert labels.max() == 64
    assert dice(labels, mask) > 90


@pytest.mark.parametrize("is_filled", [True, False])
def test_large_objects_are_not_taken_for_the_background(is_filled):
    rows, columns = np.mgrid[-130:130, -220:220]
    mask = np.hypot(rows, np.abs(columns) - 85) < 100
    image = np.random.default_rng(0).normal(0.2 + 0.5 * mask, 0.05)
    strokes = np.uint8(2 - mask) if is_filled else strokes_on(2 - mask)
    trained = ommatid.train(image, strokes, kind="scribbles", effort="instant")
    assert trained.describe()["Background"].endswith("2")
    assert trained.apply(image, split=True).max() == 2


def test_the_background_can_be_overruled(ommatid_command):
    mask = discs(0) > 0
    tifffile.imwrite("page.tif", np.random.default_rng(0).normal(0.8 - 0.5 * mask, 0.05).astype(np.float32))
    tifffile.imwrite("ink.tif", np.where(mask, 0, 255).astype(np.uint8))
    train = "train", "page.tif", "ink.tif", "-o", "model", "--effort", "instant", "--background"
    assert "none of the classes" in ommatid_command(*train, "7").err
    assert "give a class's value" in ommatid_command(*train, "white").err
    assert "background is the class with the value 255" in ommatid_command(*train, "255").out
    apply = "apply", "model", "page.tif", "-o", "out.tif"
    ommatid_command(*apply, "--split")
    assert dice(tifffile.imread("out.tif"), mask) > 90
    ommatid_command(*apply, "--split", "--background", "0")
    assert dice(tifffile.imread("out.tif"), ~mask) > 90
    assert "add --split" in ommatid_command(*apply, "--background", "0").err
