"""Files that are streamed must give what the whole image gives."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import dask.array
import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster, WorkerPlugin
from scenes import as_bytes, clouds

import ommatid
from ommatid.io import read_stack
from ommatid.io.formats.tiff import streaming as tiff_streams
from ommatid.io.formats.zarr import writing as zarr_writer
from ommatid.operators.engine import Engine
from ommatid.operators.predict import Prediction

MODEL = Path(__file__).parents[1] / "saved" / "operator-mask.safetensors"
GREY = as_bytes(clouds(0, (301, 430)))
STACK = np.array([[np.roll(GREY, 9 * t + z, 0) >> z for z in range(3)] for t in range(2)])[..., :150, :170]
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(Engine, "tile_side", lambda self, threads, wanted=None: 128)
    monkeypatch.setattr(tiff_streams, "LARGE_BYTES", 10_000)


def expected(path, probabilities=False, axes=None):
    model = ommatid.load(MODEL)
    return np.array(
        [(model.probabilities if probabilities else model.apply)(p) for p in read_stack(path, axes=axes).planes()]
    )


def write_ome_zarr(path, pixels, axes, version=3):
    group = zarr.create_group(path, zarr_format=version)
    group.create_array("s0", data=pixels, chunks=(1,) * (pixels.ndim - 2) + (100, 90))
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    entries = [{"name": name} | kinds.get(name, {"type": "space", "unit": "micrometer"}) for name in axes]
    steps = [{"type": "scale", "scale": [0.5] * len(axes)}, {"type": "translation", "translation": [7.0] * len(axes)}]
    image = {"axes": entries, "datasets": [{"path": "s0", "coordinateTransformations": steps}]}
    old = {"multiscales": [image | {"version": "0.4"}]}
    new = {"ome": {"version": "0.5", "multiscales": [image]}}
    group.attrs.update(old if version == 2 else new)
    return image


TIFFS = {
    "tiled": (GREY, {"tile": (64, 48), "compression": "zlib", "resolution": (300, 300)}),
    "big": (GREY * np.uint16(257), {"tile": (256, 256), "bigtiff": True, "byteorder": ">"}),
    "strips": (GREY, {"rowsperstrip": 7, "compression": "lzw", "photometric": "miniswhite"}),
    "unbroken": (GREY * np.uint16(257), {"byteorder": ">"}),
    "jpeg": (COLOUR, {"tile": (64, 64), "compression": "jpeg"}),
    "planar": (np.moveaxis(COLOUR, 2, 0), {"tile": (64, 64), "photometric": "rgb", "planarconfig": "separate"}),
    "alpha": (np.dstack([COLOUR, GREY]), {"tile": (64, 64)}),
    "palette": (GREY, {"tile": (64, 64), "colormap": np.arange(768, dtype=np.uint16).reshape(3, 256) * 80}),
    "imagej": (STACK, {"imagej": True, "metadata": {"axes": "TZYX", "spacing": 2.5, "unit": "um"}}),
    "ome": (STACK, {"ome": True, "tile": (32, 32), "metadata": {"axes": "ZCYX", "PhysicalSizeX": 0.25}}),
    "one pixel": (GREY[:1, :1], {"tile": (16, 16)}),
}


@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize("name", TIFFS)
def test_tiff(ommatid_command, name, probabilities):
    tifffile.imwrite("in.tif", TIFFS[name][0], **TIFFS[name][1])
    assert tiff_streams.open_tiff(Path("in.tif"))
    for output in ("out.tif", "out.zarr"):
        assert not ommatid_command("apply", MODEL, "in.tif", "-o", output, *["--probabilities"] * probabilities).status
        np.testing.assert_array_equal(read_stack(output).planes(), expected("in.tif", probabilities))
    source, result = read_stack("in.tif"), read_stack("out.tif")
    assert (result.stack_shape, result.calibration.true_axes()) == (source.stack_shape, source.calibration.true_axes())
    assert source.calibration.ome or result.calibration == source.calibration
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages.first.is_tiled == ("tile" in TIFFS[name][1])


@pytest.mark.parametrize(
    ("pixels", "axes", "version"),
    [(GREY, "yx", 3), (GREY[None, None, None], "tczyx", 2), (STACK, "tzyx", 3), (STACK, "tcyx", 2)],
)
def test_ome_zarr(ommatid_command, pixels, axes, version):
    image = write_ome_zarr("in/a.ome.zarr", pixels, axes, version)
    for _ in range(2):
        assert not ommatid_command("apply", MODEL, "in", "-o", "out").status
    assert [path.name for path in Path("out").glob("[!.]*")] == ["a.ome.zarr"]
    np.testing.assert_array_equal(read_stack("out/a.ome.zarr").planes(), expected("in/a.ome.zarr"))
    attributes = zarr.open_group("out/a.ome.zarr").attrs
    (written,) = (attributes["ome"] if version == 3 else attributes)["multiscales"]
    assert written["axes"] == image["axes"]
    assert written["datasets"][0]["coordinateTransformations"] == image["datasets"][0]["coordinateTransformations"]
    ommatid_command("apply", MODEL, "in/a.ome.zarr", "-o", "out.tif")
    assert read_stack("out.tif").calibration.axes()["X"].scale == 0.5


def test_a_plane_too_large_to_hold_is_written_in_tiles(ommatid_command, monkeypatch):
    monkeypatch.setattr("ommatid.io.write.WHOLE_PLANE_BYTES", 1000)
    tifffile.imwrite("in.tif", GREY, rowsperstrip=16, compression="zlib")
    ommatid_command("apply", MODEL, "in.tif", "-o", "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages.first.is_tiled
        assert len(file.pages.first.dataoffsets) > 1
        np.testing.assert_array_equal(file.asarray(), expected("in.tif")[0])


def test_the_axes_of_a_plain_array_can_be_named(ommatid_command):
    zarr.create_array("in.zarr", data=STACK[0])
    ommatid_command("apply", MODEL, "in.zarr", "-o", "out.zarr", "--axes", "cyx")
    np.testing.assert_array_equal(read_stack("out.zarr").planes(), expected("in.zarr", axes="CYX"))


def test_a_zarr_never_replaces_an_input_or_another_folder(ommatid_command):
    write_ome_zarr("in.zarr", GREY, "yx")
    Path("notes.zarr").mkdir()
    for source, output in (("in.zarr", "in.zarr"), ("in.zarr/s0", "in.zarr"), ("in.zarr", "notes.zarr")):
        assert "choose another output" in ommatid_command("apply", MODEL, source, "-o", output).err


@pytest.mark.parametrize("shape", [(301, 430), (130, 20), (1, 1), (301, 430, 3)])
def test_dask_arrays(shape):
    model = ommatid.load(MODEL)
    image = (COLOUR if len(shape) == 3 else GREY)[: shape[0], : shape[1]]
    for method in (model.apply, model.probabilities):
        result = method(dask.array.from_array(image, chunks=(77, 50, 1)[: image.ndim]))
        assert isinstance(result, dask.array.Array)
        np.testing.assert_array_equal(result.compute(), method(image), strict=True)


@pytest.mark.parametrize("output", ["out.tif", "out.zarr"])
def test_a_full_disk_leaves_nothing_that_looks_finished(ommatid_command, monkeypatch, output):
    tifffile.imwrite("in.tif", GREY, tile=(64, 64))
    process, calls, room = Prediction.read, [], 5

    def counted(*arguments):
        calls.append(1)
        if len(calls) > room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return process(*arguments)

    monkeypatch.setattr(Prediction, "read", counted)
    command = ("apply", MODEL, "in.tif", "-o", output, "--threads", 1, "--resume")
    assert "No space left" in ommatid_command(*command).err
    assert [path.name for path in Path().glob("[!.]*")] == ["in.tif"]
    calls, room = [], 99
    assert not ommatid_command(*command).status
    assert len(calls) == (12 - 5 if output == "out.zarr" else 12)
    assert "Skipped 1 finished" in ommatid_command(*command).out
    assert {path.name for path in Path().iterdir()} == {"in.tif", output, ".ommatid-results"}
    np.testing.assert_array_equal(read_stack(output).planes(), expected("in.tif"))


def test_resume_redoes_what_has_changed(ommatid_command, monkeypatch):
    write_ome_zarr("in.zarr", GREY, "yx")
    with monkeypatch.context() as patch:
        patch.setattr(zarr_writer, "_multiscale", lambda *_: Path("missing").read_text())
        assert ommatid_command("apply", MODEL, "in.zarr", "-o", "out.zarr").status == 1
    for change in (GREY[::-1], GREY[:, ::-1]):
        zarr.open_group("in.zarr")["s0"][:] = change
        ommatid_command("apply", MODEL, "in.zarr", "-o", "out.zarr", "--resume")
        np.testing.assert_array_equal(read_stack("out.zarr").planes(), expected("in.zarr"))


def test_a_killed_run(ommatid_command):
    tifffile.imwrite("in.tif", GREY, tile=(64, 64))
    dies = "import os, pathlib, ommatid.cli; pathlib.Path.replace = lambda *_: os._exit(9); ommatid.cli.main()"
    assert subprocess.run([sys.executable, "-c", dies, "apply", MODEL, "in.tif", "-o", "out/a.tif"]).returncode == 9
    assert not list(Path("out").glob("[!.]*"))
    ommatid_command("apply", MODEL, "in.tif", "-o", "out/a.tif", "--resume")
    assert {path.name for path in Path("out").iterdir()} == {"a.tif", ".ommatid-results"}


def test_damage_and_false_claims(ommatid_command):
    tifffile.imwrite("broken.tif", GREY, tile=(64, 64), compression="zlib")
    with Path("broken.tif").open("r+b") as file:
        file.seek(50_000)
        file.write(bytes(9000))
    tifffile.imwrite("claims.tif", GREY, tile=(64, 64))
    with tifffile.TiffFile("claims.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(2**21)
    zarr.create_array("claims.zarr", shape=(2**21, 2**21), chunks=(256, 256), dtype="uint8")
    for name, cause in (("broken.tif", "damaged"), ("claims.tif", "over the limit"), ("claims.zarr", "over the limit")):
        assert cause in ommatid_command("apply", MODEL, name, "-o", "out.tif").err
    assert not Path("out.tif").exists()


@pytest.mark.slow
def test_a_cluster_in_which_a_worker_dies(ommatid_command, tmp_path):
    class Mortal(WorkerPlugin):
        """For each token, one worker dies as it takes up a task that computes a result."""

        def transition(self, key, start, finish, **_):
            self.started = getattr(self, "started", 0) + (finish == "executing")
            if self.started > 2 and finish == "executing":
                try:
                    (tmp_path / "token").unlink()
                except FileNotFoundError:
                    return
                os._exit(1)

    write_ome_zarr("one.zarr", GREY, "yx")
    Path("batch").mkdir()
    for number in range(6):
        tifffile.imwrite(f"batch/{number}.tif", np.roll(GREY, 20 * number, 0))
    Path("batch/broken.tif").write_text("no image")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 60}
    options |= {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        client.register_plugin(Mortal())
        for source, output, status in (("one.zarr", "out.zarr", 0), ("batch", "out", 1)):
            (tmp_path / "token").touch()
            result = ommatid_command("apply", MODEL, source, "-o", output, "--scheduler", cluster.scheduler_address)
            assert (result.status, (tmp_path / "token").exists()) == (status, False)
    assert "broken.tif" in result.err
    np.testing.assert_array_equal(read_stack("out.zarr").planes(), expected("one.zarr"))
    for number in range(6):
        np.testing.assert_array_equal(read_stack(f"out/{number}.tif").planes(), expected(f"batch/{number}.tif"))
