"""The detector, the denoiser and registration take the stacks and the options that operators take."""

import json
from pathlib import Path

import dask.array
import mrcfile
import nibabel
import numpy as np
import pandas as pd
import pytest
import roifile
import tifffile
from scenes import as_bytes, clouds, shifted

import ommatid
from ommatid.experiments.chips import chip_picture
from ommatid.io import Boxes, Image, read_stack, write_image

SCENE = clouds(0, (120, 120))
FRAMES = np.array([as_bytes(shifted(SCENE, (2 * number, -number), 64)) for number in range(4)])
SHIFTS = [(2 * number, -number) for number in range(4)]


def with_a_blind_channel(planes, axis):
    """Strong noise as channel 0, and the planes as channel 1."""
    return np.stack([np.random.default_rng(0).integers(0, 256, planes.shape, np.uint8), planes], axis)


def shifts_of(outcomes):
    return [outcome.summary()[:2] for outcome in outcomes]


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (Image(FRAMES, "TYX"), {}),
        (Image(FRAMES, "ZYX"), {}),
        (Image(with_a_blind_channel(FRAMES, 1), "TCYX", channel_names=["noise", "DAPI"]), {"channel": "dapi"}),
        (with_a_blind_channel(FRAMES, 0), {"axes": "CTYX", "channel": 1}),
        (with_a_blind_channel(FRAMES, 1), {"channel_axis": 1, "channel": 1}),
        (list(with_a_blind_channel(FRAMES, 1)), {"channel_axis": 0, "channel": 1}),
        (dask.array.from_array(FRAMES, 30), {"axes": "TYX"}),
        (FRAMES, {"spacing": (2, 1, 1)}),
        (Image(FRAMES[:, None].repeat(2, axis=1), "TZYX"), {}),
        ([[frame, frame] for frame in FRAMES], {"volumes": True, "spacing": (2, 1, 1)}),
    ],
)
def test_registering_stacks_in_python(frames, options):
    np.testing.assert_allclose(shifts_of(ommatid.register_stack(frames, "translation", **options)), SHIFTS, atol=0.1)


def test_registering_pairs_and_several_movies():
    reference, moving = with_a_blind_channel(FRAMES, 1)[[0, 3]]
    reports = []
    found = ommatid.register(reference, moving, axes="CYX", channel=1, progress=lambda *both: reports.append(both))
    np.testing.assert_allclose(shifts_of([found]), SHIFTS[3:], atol=0.1)
    assert reports == [(1, 1)]
    two_positions = ommatid.register_stack(np.array([FRAMES, FRAMES.swapaxes(1, 2)]), "translation", axes="ITYX")
    np.testing.assert_allclose(shifts_of(two_positions), SHIFTS + [shift[::-1] for shift in SHIFTS], atol=0.1)
    with pytest.raises(ommatid.InputError, match="only channel 0"):
        ommatid.register_stack(list(FRAMES), channel=2)


@pytest.mark.parametrize("first", [np.zeros((64, 64), np.uint8), as_bytes(clouds(7, (64, 64), 0.5))])
def test_an_elastic_stack_survives_a_bad_first_frame(first):
    outcomes = ommatid.register_stack([first, *FRAMES], "elastic")
    assert [bool(outcome) for outcome in outcomes] == [False, True, True, True, True]
    np.testing.assert_allclose(shifts_of(outcomes[1:]), SHIFTS, atol=0.3)


@pytest.mark.parametrize("crop", [[], ["--crop"]])
@pytest.mark.parametrize("suffix", ["mrc", "nii.gz", "zarr"])
def test_register_writes_the_format_that_the_name_says(suffix, crop, ommatid_command):
    write_image("in.tif", FRAMES)
    options = "--motion", "translation", "--spacing", "2,0.5,0.5", *crop
    for output in ("out.tif", f"out.{suffix}"):
        assert ommatid_command("register", "in.tif", "-o", output, *options).status == 0
    aligned = read_stack(f"out.{suffix}")
    np.testing.assert_array_equal(aligned.pixels, tifffile.imread("out.tif"))
    np.testing.assert_allclose(aligned.calibration.spacing[:3], (2, 0.5, 0.5), rtol=1e-5)
    is_of_format = {"mrc": mrcfile.validate, "nii.gz": nibabel.load, "zarr": Path.is_dir}[suffix]
    assert is_of_format(Path(f"out.{suffix}"))
    assert ommatid_command("register", f"out.{suffix}", "-o", "again", "--motion", "translation").status == 0
    assert read_stack(f"again/out.{suffix}").format == aligned.format != "TIFF"


@pytest.fixture(scope="module")
def chips():
    """A movie of three pictures in channel 1, and each one's boxes."""
    pictures, boxes = zip(*(chip_picture(np.random.default_rng(seed), 9) for seed in range(3)), strict=True)
    return Image(with_a_blind_channel(np.array(pictures), 1), "TCYX", channel_names=["noise", "pads"]), list(boxes)


def test_a_detector_on_a_stack_with_channels(chips, tmp_path):
    movie, boxes = chips
    reports = []
    marks = [boxes[0], Boxes([]), Boxes([])]
    detector = ommatid.train_detector(movie, marks, channel="pads", progress=lambda *both: reports.append(both))
    assert reports == [(1, 2), (2, 2)]
    detector.save(tmp_path / "model")
    detector = ommatid.load(tmp_path / "model")
    alone = ommatid.train_detector(movie.pixels[0, 1], boxes[0])

    swapped = Image(movie.pixels[:, ::-1], "TCYX", channel_names=["pads", "noise"])
    lazy = dask.array.from_array(movie.pixels[:, ::-1], 100)
    for found in (detector.apply(movie), detector.apply(swapped), detector.apply(lazy, axes="TCYX", channel=0)):
        for of_plane, plane in zip(found, movie.pixels[:, 1], strict=True):
            np.testing.assert_array_equal(of_plane.boxes, alone.apply(plane).boxes)
    assert detector.score(movie, boxes)["f1"] > 0.85
    with pytest.raises(ommatid.InputError, match="boxes of each plane"):
        detector.score(movie, boxes[0])


def test_the_detectors_commands_on_a_stack(chips, ommatid_command):
    movie, boxes = chips
    write_image("movie.tif", movie)
    marks = pd.DataFrame(boxes[1].boxes, columns=["x", "y", "width", "height"]).assign(label=boxes[1].labels)
    marks.to_csv("marks.csv", index=False)
    train = "detect", "train", "movie.tif", "marks.csv", "-o", "model", "--channel", "pads"
    assert "give the table a column plane" in ommatid_command(*train).err
    marks.assign(plane=1).to_csv("marks.csv", index=False)
    assert "Learned from 1 image" in ommatid_command(*train).out

    options = "--counts", "c.csv", "--outlines", "out", "--pictures", "out", "--coco", "found.json"
    assert ommatid_command("detect", "apply", "model", "movie.tif", "-o", "found.csv", *options).status == 0
    found, counts = pd.read_csv("found.csv"), pd.read_csv("c.csv")
    in_python = [len(of_plane) for of_plane in ommatid.load("model").apply(movie)]
    assert np.bincount(found["plane"]).tolist() == (counts["up"] + counts["down"]).tolist() == in_python
    assert np.bincount([region.position for region in roifile.roiread("out/movie.zip")]).tolist() == [0, *in_python]
    assert [image["plane"] for image in json.loads(Path("found.json").read_text())["images"]] == [0, 1, 2]
    for written in ("found.csv", "out/movie.zip"):
        assert json.loads(ommatid_command("detect", "score", "model", "movie.tif", written, "--json").out)["f1"] == 1


@pytest.mark.usefixtures("brief")
def test_a_denoiser_is_the_same_from_each_source(ommatid_command):
    noisy = as_bytes(FRAMES / 255 + np.random.default_rng(0).normal(0, 0.05, FRAMES.shape))
    both = with_a_blind_channel(noisy, 1)
    write_image("in.tif", Image(both, "ICYX"))
    options = "--channel", "1", "--spacing", "2,1,1", "--effort", "instant", "--model-out", "model"
    assert ommatid_command("denoise", "in.tif", "-o", "out.tif", *options).status == 0
    assert read_stack("out.tif").calibration.spacing.aspect == 2
    for images in (both, dask.array.from_array(both, 40)):
        model = ommatid.train_denoiser(images, channel_axis=1, channel=1, spacing=(2, 1, 1), effort="instant")
        np.testing.assert_array_equal(model.weights, ommatid.load("model").weights)
    np.testing.assert_array_equal(model.apply(both, channel_axis=1), read_stack("out.tif").pixels)


def test_a_grey_picture_that_is_stored_as_colour_is_grey_whether_or_not_it_is_streamed(ommatid_command):
    write_image("labels.tif", (FRAMES[0] > 150).astype(np.uint8))
    for name, options in (("whole", {}), ("tiled", {"tile": (16, 16)})):
        tifffile.imwrite(f"{name}.tif", FRAMES[0][..., None].repeat(3, axis=2), **options)
        ommatid_command("measure", "labels.tif", "--images", f"{name}.tif", "-o", f"{name}.csv")
    assert Path("tiled.csv").read_text().replace("tiled", "whole") == Path("whole.csv").read_text()


@pytest.mark.parametrize("spacing", ["2", "2,1", "a,b,c", "2,0,1"])
def test_a_bad_spacing_is_refused(spacing, ommatid_command):
    write_image("in.tif", FRAMES)
    assert "spacing is" in ommatid_command("measure", "in.tif", "-o", "t.csv", "--spacing", spacing).err
