"""Every saved model gives the same pixels and the same table, from any source to any output, fresh and resumed."""

from functools import cache
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr

import ommatid
from ommatid.io import Image, read_labels, read_stack, write_image
from ommatid.operators.engine import Engine
from ommatid.operators.predict import Prediction

SAVED = Path(__file__).parents[1] / "saved"
MODELS = sorted(path.stem.removeprefix("operator-") for path in SAVED.glob("operator-*.safetensors"))
OF_IMAGES = ("image", "denoiser", "channels")
# A model of objects always gives those, and a model of images never does.
CASES = [(name, False) for name in MODELS if name != "instances"]
CASES += [(name, True) for name in MODELS if name not in OF_IMAGES]
STACK_AXES = {"plane": "", "pages": "I", "movie": "T", "volume": "Z"}
SIZE = (45, 70)


@pytest.fixture(autouse=True)
def two_tiles_a_plane(monkeypatch):
    tile_side = Engine.tile_side
    monkeypatch.setattr(Engine, "tile_side", lambda self, threads, wanted=None: tile_side(self, threads, wanted or 48))
    monkeypatch.setattr("ommatid.operators.instances._SMALLEST_SIDE", 48)


@cache
def image_for(name, shape):
    """The input that was saved with a model, as a plane or as a stack of planes that differ."""
    pixels = np.load(SAVED / f"operator-{name}.npz")["input"]
    plane = pixels[len(pixels) // 2] if name == "volume" else pixels
    plane = np.pad(plane, [(0, side) for side in SIZE] + [(0, 0)] * (plane.ndim - 2), "symmetric")
    # Only so deep a volume is looked at along three axes.
    depth = 1 if shape == "plane" else 24 if name == shape == "volume" else 2
    planes = np.array([plane[number % 5 :, number % 7 :][: SIZE[0], : SIZE[1]] for number in range(depth)])
    plane_axes = "YX"
    if planes.ndim == 4:
        plane_axes = "YXS" if planes.shape[3] == 3 and name != "channels" else "CYX"
    planes = np.moveaxis(planes, 3, 1) if plane_axes == "CYX" else planes
    return Image(planes[0] if shape == "plane" else planes, STACK_AXES[shape] + plane_axes)


def write_sources(image):
    """Write the image in each way that is opened differently, and return the files with the options they need."""
    write_image("whole.tif", image)
    photometric = "rgb" if "S" in image.axes else "minisblack"
    tifffile.imwrite("tiled.tif", image.pixels, tile=(32, 32), photometric=photometric, metadata={"axes": image.axes})
    zarr.create_array(
        "chunked.zarr",
        data=image.pixels,
        chunks=(2,) * len(image.stack_axes) + image.pixels.shape[len(image.stack_axes) :],
    )
    return {"whole.tif": (), "tiled.tif": (), "chunked.zarr": ("--axes", image.axes)}


def outputs_for(result):
    suffixes = ["tif", "zarr", "nii.gz"]
    if result.ndim == 2:
        suffixes += ["mrc"] + ["png"] * (result.dtype.kind != "f")
    return suffixes


def planes_of(image):
    return np.array([np.atleast_3d(plane) for plane in image.planes()])


@pytest.mark.parametrize("shape", STACK_AXES)
@pytest.mark.parametrize(("name", "split"), CASES)
def test_arrays_images_and_dask_arrays(name, split, shape):
    model, image = ommatid.load(SAVED / f"operator-{name}.safetensors"), image_for(name, shape)
    whole = model.apply(image, split=split, tile=1024, threads=1)
    assert len(np.unique(whole)) > 1
    np.testing.assert_array_equal(model.apply(image.pixels, axes=image.axes, split=split), whole, strict=True)
    lazy = model.apply(dask.array.from_array(image.pixels, chunks=29), axes=image.axes, split=split)
    assert isinstance(lazy, dask.array.Array)
    np.testing.assert_array_equal(lazy.compute(), whole, strict=True)
    if shape in ("pages", "movie"):
        plane_axes = image.axes[1:]
        np.testing.assert_array_equal(
            [model.apply(plane, axes=plane_axes, split=split) for plane in image.pixels], whole
        )
    if split:
        objects = model.find_objects(image)
        np.testing.assert_array_equal(objects.labels, whole, strict=True)
        assert sum(objects.table["volume" if shape == "volume" else "area"]) == np.count_nonzero(whole)
        lazily = model.find_objects(dask.array.from_array(image.pixels, chunks=29), axes=image.axes)
        pd.testing.assert_frame_equal(pd.DataFrame(lazily.table), pd.DataFrame(objects.table))


@pytest.mark.slow
@pytest.mark.parametrize("shape", STACK_AXES)
@pytest.mark.parametrize(("name", "split"), CASES)
def test_files(name, split, shape, ommatid_command, monkeypatch):
    path = SAVED / f"operator-{name}.safetensors"
    model, image = ommatid.load(path), image_for(name, shape)
    in_memory = model.apply(image, split=split, tile=1024)
    if in_memory.ndim > len(image.stack_axes) + 2 and "C" in image.axes:
        in_memory = np.moveaxis(in_memory, -3, -1)
    expected = in_memory.reshape(len(image.planes()), *SIZE, -1)
    table = pd.DataFrame(model.find_objects(image).table) if split else None
    has_indices = split or model.palette is not None

    for source, options in write_sources(image).items():
        for suffix in outputs_for(in_memory[(0,) * len(image.stack_axes)])[: 4 if image.stack_axes else 5]:
            output = f"{source[0]}.{suffix}"
            command = ["apply", path, source, "-o", output, *options, *["--split", "--table", "t.csv"] * split]
            fresh = ommatid_command(*command)
            assert fresh.status == 0, fresh.err
            written = read_labels(output) if has_indices else read_stack(output)
            np.testing.assert_array_equal(planes_of(written), expected, err_msg=f"{source} to {suffix}")
            rows = Path("t.csv").read_text() if split else None
            if split:
                read_back = pd.read_csv("t.csv", dtype={"class": str}).drop(columns="image")
                pd.testing.assert_frame_equal(read_back, table.astype({"touches_border": int}), check_dtype=False)

            with monkeypatch.context() as patch:
                patch.setattr(Prediction, "read", None)
                assert "Skipped 1 finished" in ommatid_command(*command, "--resume").out
            assert rows == (Path("t.csv").read_text() if split else None)
