"""Channels, stacks and other forms in which images arrive."""

from pathlib import Path

import dask.array
import numpy as np
import PIL.Image
import pytest
import tifffile
from scenes import as_bytes, clouds, dice, discs, photograph

import ommatid
from ommatid import InputError
from ommatid.io import read_image, read_stack, write_image
from ommatid.network import Cell, Grid, Network

pytestmark = pytest.mark.usefixtures("brief")
SAVED = Path(__file__).parents[1] / "saved"
MASK = discs(0) > 0
IMAGE = photograph(MASK, 0)
STAINS = {"DAPI": photograph(discs(1), 1), "GFP": IMAGE, "640": photograph(discs(2), 2)}
CHANNELS = np.stack(list(STAINS.values()))


def write_stains(path, names, **options):
    metadata = {"axes": "CYX", "Channel": {"Name": list(names)}}
    pixels = np.stack([STAINS.get(name, IMAGE) for name in names])
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata, **options)


@pytest.fixture
def run(ommatid_command):
    write_stains("in.tif", STAINS)
    write_image("mask.png", MASK)
    return lambda command: ommatid_command(*command.split())


@pytest.mark.parametrize("channel", ["gfp", "1"])
def test_a_model_remembers_its_channel(run, channel):
    run(f"train in.tif mask.png -o model --channel {channel}")
    assert "channel 1 (GFP) of 3" in run("info model").out
    expected = ommatid.train(IMAGE, MASK).apply(IMAGE)

    write_stains("reordered.tif", ["GFP", "640", "DAPI"])
    write_stains("tiled.tif", ["640", "GFP"], tile=(32, 32))
    tifffile.imwrite("unnamed.tif", CHANNELS, imagej=True, metadata={"axes": "CYX"})
    write_image("alone.tif", IMAGE)
    for name in ("in", "reordered", "tiled", "unnamed", "alone"):
        assert run(f"apply model {name}.tif -o out.tif").status == 0
        np.testing.assert_array_equal(read_image("out.tif"), expected)
    run("apply model in.tif -o out.tif --channel 640")
    assert dice(read_image("out.tif").pixels, discs(2)) > 90

    run("train in.tif mask.png -o further --from model")
    assert ommatid.load("further").channels == ommatid.load("model").channels


def test_a_channel_that_is_not_there_is_named(run):
    assert "0 (DAPI), 1 (GFP), 2 (640)" in run("train in.tif mask.png -o model --channel RFP").err
    run("train in.tif mask.png -o model --channel GFP")
    write_stains("other.tif", ["DAPI", "RFP", "640"])
    assert "takes channel 1 (GFP) of 3 but other.tif has" in run("apply model other.tif -o out.tif").err


@pytest.mark.parametrize("tile", [None, (32, 32)])
def test_planes_that_may_be_the_channels_need_their_axes_named(run, tile):
    tifffile.imwrite("plain.tif", CHANNELS, photometric="minisblack", tile=tile)
    run("train plain.tif mask.png -o model --axes CYX --channel 1")
    assert "--axes CYX" in run("apply model plain.tif -o out.tif").err
    for axes, shape in (("CYX", IMAGE.shape), ("ZYX", CHANNELS.shape)):
        run(f"apply model plain.tif -o out.tif --axes {axes}")
        assert read_stack("out.tif").pixels.shape == shape


def test_fluorescence_is_never_mixed_as_if_it_were_rgb(run):
    write_stains("alike.tif", ["A", "B", "C"])
    run("train alike.tif mask.png -o model")
    assert ommatid.load("model").standardisation.channels == 3
    write_image("grey.png", IMAGE)
    assert "has 1 channels" in run("apply model grey.png -o out.tif").err

    ommatid.train(IMAGE, MASK).save("grey.model")
    assert "--channel" in run("apply grey.model in.tif -o out.tif").err
    assert run(f"apply {SAVED / 'operator-mask.safetensors'} in.tif -o out.tif").status == 0


def test_channels_follow_their_names_and_stay_channels(run):
    tifffile.imwrite("halved.tif", CHANNELS // 2, imagej=True, metadata={"axes": "CYX"})
    run("train in.tif halved.tif -o model")
    write_stains("reordered.tif", ["GFP", "640", "DAPI"])
    run("apply model reordered.tif -o out.tif")
    assert read_stack("out.tif").axes == "CYX"
    np.testing.assert_allclose(read_stack("out.tif").pixels.astype(int), CHANNELS // 2, atol=2)


def test_three_planes_of_strokes_that_were_saved_as_colours(run):
    tifffile.imwrite("stack.tif", CHANNELS, imagej=True, metadata={"axes": "ZYX"})
    strokes = np.zeros_like(CHANNELS)
    strokes[1, ::8] = 1 + MASK[::8]
    tifffile.imwrite("strokes.tif", strokes, photometric="rgb", planarconfig="separate")
    assert (
        "1 plane of 1 volume. Each target is 2 classes with values 1, 2"
        in run("train stack.tif strokes.tif --scribbles -o m").out
    )


def test_strokes_in_black_count_and_strokes_in_a_jpeg_are_refused(run):
    layer = np.zeros((96, 96, 4), np.uint8)
    layer[10], layer[40], layer[70] = (255, 0, 0, 255), (0, 255, 0, 90), (0, 0, 0, 255)
    PIL.Image.fromarray(layer).save("layer.png")
    assert "3 classes" in run("train in.tif layer.png --scribbles -o model").out
    write_image("strokes.jpg", layer[..., 3] // 100)
    assert "is a JPEG" in run("train in.tif strokes.jpg --scribbles -o model").err


def test_every_layout_trains_the_same_model_and_gets_its_result_in_that_layout():
    last = np.moveaxis(CHANNELS[:2], 0, 2)
    model = ommatid.train(last, MASK)
    expected = model.probabilities(last)
    for order, options in [((2, 0, 1), {"channel_axis": 0}), ((1, 2, 0), {"axes": "xcy"})]:
        truth = MASK.T if "axes" in options else MASK
        np.testing.assert_array_equal(ommatid.train(last.transpose(order), truth, **options).weights, model.weights)
        for array in (last.transpose(order), dask.array.from_array(last.transpose(order))):
            np.testing.assert_array_equal(model.probabilities(array, **options), expected.transpose(order))


def test_apply_and_score_take_what_train_takes():
    masks = np.stack([discs(seed) > 0 for seed in (1, 0, 2)])
    model = ommatid.train(CHANNELS, masks)
    assert model.summary.pairs == 3
    expected = np.stack([model.apply(plane) for plane in CHANNELS])
    np.testing.assert_array_equal(model.apply(CHANNELS), expected)
    np.testing.assert_array_equal(model.apply(list(CHANNELS)), expected)
    np.testing.assert_array_equal(model.apply(CHANNELS[..., None].repeat(3, axis=3)), expected)
    np.testing.assert_array_equal(model.apply(dask.array.from_array(CHANNELS)), expected)
    np.testing.assert_array_equal(model.apply(CHANNELS[None], axes="TZYX"), expected[None])
    np.testing.assert_array_equal(model.apply(CHANNELS, axes="CYX", channel=2), expected[2])
    assert model.score(CHANNELS, masks)["dice"] == pytest.approx(np.mean(list(map(dice, expected, masks))))


def test_many_channels_are_no_stack():
    image = np.dstack([as_bytes(clouds(seed, (64, 64))) for seed in range(5)])
    model = ommatid.train(image, image // 2)
    assert (model.summary.pairs, model.apply(image).shape) == (1, image.shape)


def test_channels_that_come_first_are_refused_without_a_word_on_them():
    with pytest.raises(InputError, match="channel_axis=0"):
        ommatid.train(CHANNELS, MASK)
    with pytest.raises(InputError, match="channel_axis=0"):
        ommatid.train(np.dstack([IMAGE] * 3), MASK).apply(CHANNELS)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_masked_pixels_of_a_target_are_unlabelled(dtype):
    hidden = clouds(5, size=6) > 0.5
    first, second = (np.ma.array(np.where(hidden, junk, MASK).astype(dtype), mask=hidden) for junk in (7, 0))
    model = ommatid.train(IMAGE, first)
    assert model.target.values == [[0], [1]]
    np.testing.assert_array_equal(ommatid.train(IMAGE, second).weights, model.weights)
    result = model.apply(IMAGE)
    assert model.score(IMAGE, first)["dice"] == pytest.approx(dice(result[~hidden], MASK[~hidden]))
    assert dice(result[hidden], MASK[hidden]) > 90
    with pytest.raises(InputError, match="masked pixels"):
        model.apply(np.ma.array(IMAGE, mask=hidden))


@pytest.mark.parametrize("outside", [(0, 0, 0, 255), (255, 255, 255, 0)], ids=["opaque", "transparent"])
@pytest.mark.parametrize("form", [np.asarray, PIL.Image.fromarray])
def test_an_rgba_mask_is_a_mask(outside, form):
    truth = np.where(MASK[..., None], (255, 255, 255, 255), outside).astype(np.uint8)
    model = ommatid.train(IMAGE, form(truth))
    assert model.target.describe() == "a mask with values 0, 255"
    assert ommatid.train(IMAGE, truth > 0).target.describe() == "a mask with values False, True"
    assert dice(model.apply(IMAGE), MASK) > 90


def test_a_picture_with_a_palette_is_taken_as_it_is_shown():
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    picture = PIL.Image.fromarray(np.argsort(order).astype(np.uint8)[IMAGE])
    picture.putpalette(order.repeat(3).tobytes())
    model = ommatid.load(SAVED / "operator-objects.safetensors")
    np.testing.assert_array_equal(model.apply(picture), model.apply(IMAGE))
    assert ommatid.register(IMAGE, picture).summary() == pytest.approx((0, 0, 0, 1), abs=0.01)


def test_the_same_numbers_in_another_type_are_refused():
    blurred = as_bytes(clouds(0))
    with pytest.raises(InputError, match=r"target 1 \(float64.*another scale than target 0 \(uint8"):
        ommatid.train([IMAGE, IMAGE], [blurred, blurred.astype(float)])
    with pytest.raises(InputError, match="another scale"):
        ommatid.train([IMAGE, IMAGE.astype(np.uint16)], [MASK, MASK])
    model = ommatid.train([IMAGE, IMAGE / 255], [blurred, blurred])
    assert model.score(IMAGE, blurred / 255) == pytest.approx(model.score(IMAGE, blurred))
    with pytest.raises(InputError, match="another scale"):
        model.score(IMAGE, blurred.astype(float))
    with pytest.raises(InputError, match="another scale"):
        ommatid.train(IMAGE, blurred.astype(float), start=model)


@pytest.mark.parametrize("number", [np.int64, np.uint8])
def test_numpy_integers_serve_as_options(number, tmp_path):
    def saved(whole):
        design = ommatid.Design(nodes=whole(20), iterations=whole(2), neighbours=whole(8))
        model = ommatid.train(IMAGE, MASK, seed=whole(3), threads=whole(2), channel=whole(0), design=design)
        assert model.apply(IMAGE, tile=whole(200)).shape == IMAGE.shape
        model.save(tmp_path / "operator")
        batch = IMAGE[None, None, :8, :8] / 255
        network = Network(Cell(pixels=whole(1), nodes=whole(3)), Grid(whole(4)), whole(2))
        ommatid.train_network(network, batch, batch, steps=whole(2), seed=whole(1)).save(tmp_path / "network")
        return [(tmp_path / name).read_bytes() for name in ("operator", "network")]

    assert saved(number) == saved(int)
