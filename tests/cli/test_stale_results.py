"""Whatever happens during a run, nothing old or mixed passes for new, and nothing that is not ommatid's is lost."""

import errno
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from scenes import pairs_of_discs, photograph, strokes_on

import ommatid
from ommatid.batch.operator_job import OperatorJob
from ommatid.images.cache import TileCache
from ommatid.io import read_labels, write_image
from ommatid.io.outputs import atomic
from ommatid.operators.engine import Engine
from ommatid.operators.predict import Prediction
from ommatid.training.denoising.training import DenoiserTraining

SAVED = Path(__file__).parents[1] / "saved"
LABELS = pairs_of_discs(0, 120)
IMAGE = photograph(LABELS, 0)
# Each with its folder of inputs, and the table that it writes beside c.csv.
COUNTING = {
    "apply objects in -o out --table t.csv --counts c.csv": "in",
    "measure labels -o t.csv --counts c.csv": "labels",
    "detect apply detector in -o t.csv --counts c.csv": "in",
}


@pytest.fixture
def run(ommatid_command):
    for name, saved in (("objects", "operator-instances"), ("mask", "operator-mask"), ("detector", "detector")):
        shutil.copy(SAVED / f"{saved}.safetensors", name)
    for name in "abc":
        write_image(f"in/{name}.tif", IMAGE)
        write_image(f"labels/{name}.tif", LABELS)
    return lambda command: ommatid_command(*command.split())


def visible(folder="."):
    return {path.name for path in Path(folder).glob("[!.]*") if path.is_file() or path.suffix == ".zarr"}


def once_before(monkeypatch, owner, name, action, call=1):
    """Do something just before a function is called for the first time, or for a later one."""
    original, calls = getattr(owner, name), []

    def patched(*arguments, **options):
        calls.append(1)
        if len(calls) == call:
            action()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, patched)
    return calls


def raising(error):
    def action():
        raise error

    return action


@pytest.mark.parametrize("command", COUNTING)
def test_a_failed_image_has_a_row_in_the_counts(command, run):
    Path(COUNTING[command], "b.tif").write_bytes(b"II*\0junk")
    done = run(command)
    counts = pd.read_csv("c.csv").set_index("image")
    assert (done.status, list(counts.index)) == (1, ["a.tif", "b.tif", "c.tif"])
    assert counts.drop(columns="error").isna().all(axis=1).tolist() == [False, True, False]
    assert counts["error"].fillna("").str.match("failed: .*damaged").tolist() == [False, True, False]
    assert ["b.tif", "failed"] in [line.split()[:2] for line in done.out.splitlines()]


@pytest.mark.parametrize("command", COUNTING)
def test_if_every_image_fails_the_earlier_tables_are_set_aside(command, run):
    assert run(command).status == run(command).status == 0
    assert not list(Path().glob("*.outdated"))
    earlier = Path("t.csv").read_text()
    for path in Path(COUNTING[command]).iterdir():
        path.write_bytes(b"II*\0junk")
    assert "t.csv is now t.csv.outdated" in run(command).err
    assert (Path("t.csv").exists(), Path("t.csv.outdated").read_text()) == (False, earlier)
    assert pd.read_csv("c.csv")["error"].notna().all()


def test_an_interrupted_run_leaves_no_table_of_the_earlier_labels(run, monkeypatch):
    run("apply objects in -o out --table t.csv")
    once_before(monkeypatch, OperatorJob, "run", raising(KeyboardInterrupt()), call=2)
    assert run("apply mask in -o out --table t.csv").status == 130
    assert visible() & {"t.csv", "t.csv.outdated"} == {"t.csv.outdated"}


@pytest.mark.parametrize(
    "command", ["register in/a.tif -o out/a.tif --transforms out/t.csv", "denoise in/a.tif -o out --effort instant"]
)
@pytest.mark.usefixtures("brief")
def test_an_input_that_can_no_longer_be_read_loses_its_results_names(command, run):
    write_image("in/a.tif", np.array([IMAGE, np.roll(IMAGE, 2, axis=0)]))
    assert run(command).status == 0
    earlier = visible("out")
    Path("in/a.tif").write_bytes(b"II*\0junk")
    assert run(command).status == 1
    assert visible("out") == {f"{name}.outdated" for name in earlier}


def test_measuring_names_the_images_without_labels(run):
    Path("labels/b.tif").unlink()
    done = run("measure labels --images in -o t.csv --counts c.csv")
    assert (done.status, "1 image without labels, such as b.tif" in done.err) == (0, True)
    assert "no labels" in pd.read_csv("c.csv").set_index("image")["error"]["b.tif"]


@pytest.mark.parametrize("earlier", ["none", "replaced", "resumed"])
@pytest.mark.parametrize("command", ["apply mask in -o out", "apply objects in -o out"])
def test_a_file_that_is_saved_by_hand_during_a_run_stays(command, earlier, run, monkeypatch):
    if earlier != "none":
        run(command)
    once_before(monkeypatch, OperatorJob, "run", lambda: write_image("out/c.tif", IMAGE))
    done = run(command + " --resume" * (earlier == "resumed"))
    assert (done.status, "c.tif was saved by another program" in done.err) == (1, True)
    np.testing.assert_array_equal(tifffile.imread("out/c.tif"), IMAGE)
    assert visible("out") == {"a.tif", "b.tif", "c.tif"}


@pytest.mark.parametrize("command", ["apply mask in -o out", "register in -o out"])
def test_so_does_one_that_is_saved_while_its_own_result_is_made(command, run, monkeypatch):
    once_before(monkeypatch, atomic, "add_entry", lambda: tifffile.imwrite("out/a.tif", LABELS))
    assert run(f"{command} --threads 1").status == 1
    np.testing.assert_array_equal(tifffile.imread("out/a.tif"), LABELS)


@pytest.mark.parametrize("output", ["out.tif", "out.zarr", "out.zarr --split"])
@pytest.mark.parametrize("source", ["in.tif", "in.zarr"])
def test_an_input_that_changes_during_the_run_gives_no_result(source, output, run, monkeypatch):
    def save(pixels):
        if source == "in.tif":
            tifffile.imwrite(source, pixels, tile=(64, 64), photometric="minisblack")
        else:
            zarr.create_array(source, data=pixels, chunks=(1, 64, 64), overwrite=True)

    save(np.array([IMAGE, IMAGE]))
    command = f"apply mask {source} --threads 1 -o {output}"
    run(command)
    once_before(monkeypatch, Prediction, "read", lambda: save(np.array([IMAGE.T, IMAGE.T])))
    done = run(command)
    assert (done.status, "changed while it was being read" in done.err) == (1, True)
    assert not Path(output.split()[0]).exists()
    assert {path.name for path in Path().glob(".*")} == {".ommatid-results"}


def test_resuming_keeps_each_objects_class(run, monkeypatch):
    classes = 1 + (LABELS > 0) + (LABELS > 8)
    stain = np.uint8([0, 60, 140, 230])[classes] + np.random.default_rng(0).integers(0, 9, classes.shape, np.uint8)
    write_image("a.tif", np.array([stain, stain.T]))
    ommatid.Session(stain, strokes_on(classes, 8)).snapshot().save("classes")
    run("apply classes a.tif -o out --split")
    run("apply classes a.tif -o fresh --table fresh.csv --outlines fresh")
    monkeypatch.setattr(Prediction, "read", None)
    assert "Skipped 1" in run("apply classes a.tif -o out --table t.csv --outlines out --resume").out
    assert set(pd.read_csv("t.csv")["class"]) == {2, 3}
    assert Path("t.csv").read_text() == Path("fresh.csv").read_text()
    assert Path("out/a.geojson").read_text() == Path("fresh/a.geojson").read_text()


@pytest.mark.parametrize("model", ["instances", "volume"])
def test_resuming_keeps_the_tiles_of_a_zarr_of_objects(model, run, monkeypatch):
    monkeypatch.setattr(Engine, "tile_side", lambda self, threads, wanted=None: 16 if wanted else 64)
    monkeypatch.setattr("ommatid.operators.instances._SMALLEST_SIDE", 64)
    monkeypatch.setattr("ommatid.operators.predict._BLOCK_BYTES", 1e5)
    path = SAVED / f"operator-{model}.safetensors"
    pixels, axes = np.tile(IMAGE, (2, 2)), "YX"
    if model == "volume":
        pixels, axes = np.resize(np.load(path.with_suffix(".npz"))["input"][:, :16, :16], (48, 16, 16)), "ZYX"
    zarr.create_array("in.zarr", data=pixels)
    command = f"apply {path} in.zarr --axes {axes} --split --threads 1 --resume -o"
    with monkeypatch.context() as patch:
        all_calls = once_before(patch, Prediction, "read", lambda: None)
        run(f"{command} whole.zarr")
    calls = once_before(monkeypatch, Prediction, "read", raising(OSError(errno.ENOSPC, "No space left")), call=3)
    assert "No space left" in run(f"{command} out.zarr").err
    assert "out.zarr" not in visible()
    # A power cut may leave a tile's file without its content.
    for tile in sorted(Path().glob(".*.tiles/*.npz"))[: model == "instances"]:
        tile.write_bytes(b"")

    calls[3:] = []
    assert run(f"{command} out.zarr").status == 0
    assert len(calls) - 3 == len(all_calls) - 2 + (model == "instances")
    np.testing.assert_array_equal(read_labels("out.zarr").pixels, read_labels("whole.zarr").pixels)
    assert {path.name for path in Path().glob(".*")} == {".ommatid-results"}


def test_a_full_temporary_folder_is_named(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    with pytest.raises(ommatid.InputError, match=r"temporary folder .* No space left.*TMPDIR"):
        TileCache().put(b"tile")


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize(
    ("options", "kept"),
    [("", "out.interrupted.model"), ("--model-out new.model", "new.model"), ("--model-out mask", "mask.interrupted")],
)
def test_ctrl_c_in_denoise_keeps_the_model(options, kept, run, monkeypatch):
    once_before(monkeypatch, DenoiserTraining, "_take_step", raising(KeyboardInterrupt()), call=20)
    done = run(f"denoise in -o out {options}")
    summary = ommatid.load(kept).summary
    assert (done.status, kept in done.out, summary.stop, summary.steps) == (130, True, "interrupted", 19)
    assert not ommatid.load("mask").summary.noise


@pytest.mark.usefixtures("brief")
def test_so_does_ctrl_c_while_it_denoises(run, monkeypatch):
    once_before(monkeypatch, OperatorJob, "run", raising(KeyboardInterrupt()), call=2)
    assert run("denoise in -o out").status == 130
    assert ommatid.load("out.interrupted.model").summary.stop == "budget"
