"""Learning from a few planes of a volume, and applying to all of it."""

from dataclasses import replace

import dask.array
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from distributed import LocalCluster
from scenes import as_bytes, balls, dice, foam, photograph
from scipy import ndimage

import ommatid
from ommatid.images.frame import frame_of_array
from ommatid.io import read_stack
from ommatid.operators.engine import Views
from ommatid.operators.model import make_engine
from ommatid.operators.predict import Prediction
from ommatid.operators.targets.classes import softmax

VOLUME, WALLS = foam(0)
PLANES = [10, 20, 30]


def three_planes(truth):
    labels = np.zeros(truth.shape, np.uint8)
    labels[PLANES] = 1 + truth[PLANES]
    return labels


def write(path, voxels, axes="ZYX", **entries):
    metadata = {"axes": axes, "unit": "um"} | entries
    tifffile.imwrite(path, voxels, imagej=True, resolution=(2, 2), metadata=metadata)


@pytest.fixture(scope="module")
def model():
    return ommatid.train(VOLUME, three_planes(WALLS), kind="scribbles", axes="ZYX", effort="quick")


@pytest.mark.slow
def test_three_axes_are_chosen_where_they_help_and_saved(model, tmp_path):
    volume, walls = foam(1)
    model.save(tmp_path / "m")
    loaded = ommatid.load(tmp_path / "m")
    flat = replace(model, views=model.views._replace(axes=1))
    assert loaded.views == model.views
    assert "along all three axes" in loaded.describe()["Volumes"]
    assert dice(loaded.apply(volume, axes="ZYX") == 2, walls) > dice(flat.apply(volume, axes="ZYX") == 2, walls) + 2


@pytest.mark.slow
def test_three_axes_are_refused_where_sections_are_unlike_planes():
    """Each plane is from another volume."""
    order = np.random.default_rng(0).permutation(len(VOLUME))
    trained = ommatid.train(VOLUME[order], three_planes(WALLS[order]), kind="scribbles", axes="ZYX", effort="quick")
    assert (trained.views.axes, "not clearly better" in trained.views.reason) == (1, True)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"spacing": (4, 1, 1)}, "4 pixels apart"),
        ({"spacing": (1, 2, 1)}, "not square"),
        ({"axes": "ZYX"}, "direction"),
    ],
)
def test_what_rules_three_axes_out(options, reason):
    trained = ommatid.train(VOLUME, three_planes(WALLS), kind="scribbles", effort="instant", **options)
    assert (trained.views.axes, reason in trained.views.reason) == (1, True)


@pytest.mark.parametrize("aspect", [1, 2, 2.5, 0.5])
def test_three_views_are_those_of_the_obvious_way(model, aspect):
    volume = VOLUME[:, :40, :48] if aspect >= 1 else np.concatenate([VOLUME, VOLUME[::-1]])[:, :40, :48]
    engine = make_engine(model)
    statistics = model.standardisation.measure(frame_of_array(volume.reshape(-1, volume.shape[2])))
    values = model.standardisation.apply(volume.reshape(-1, volume.shape[2]), statistics._replace(canvas=None), None)
    values = values.reshape(volume.shape)
    places = (np.arange(round((len(volume) - 1) * aspect) + 1) / aspect).clip(0, len(volume) - 1)
    cubes = np.apply_along_axis(lambda line: np.interp(places, np.arange(len(line)), line), 0, values)

    def along(voxels, axis):
        sheets = np.moveaxis(voxels, axis, 0).astype(np.float32, order="C")
        whole = tuple(slice(0, length) for length in sheets.shape[1:])
        return np.stack([softmax(engine.run(sheet[None], whole), 0)[1] for sheet in sheets], axis)

    own = np.rint(np.arange(len(volume)) * aspect).astype(int)
    expected = (along(values, 0) + along(cubes, 1)[own] + along(cubes, 2)[own]) / 3
    found = model.probabilities(volume, spacing=(aspect, 1, 1))[..., 1]
    # The statistics of more than 64 planes come from a sample.
    np.testing.assert_allclose(found, expected, atol=2e-3 if aspect >= 1 else 0.05)


@pytest.mark.parametrize("scale", [0.8, 1.001, 1.5])
def test_splitting_at_another_scale_still_looks_along_three_axes(model, scale):
    def found(model, **options):
        return model.apply(VOLUME, axes="ZYX", split=True, scale=scale, **options)

    flat = replace(model, views=model.views._replace(axes=1))
    along_three = model.apply(VOLUME, axes="ZYX") == 2
    assert dice(found(model), along_three) > dice(found(flat), along_three) + 3
    np.testing.assert_array_equal(found(model, tile=32, threads=3), found(model))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 1, 1), (9, 1, 1)])
def test_blocks_threads_and_dask_change_nothing(model, spacing):
    """The volume is longer than a block with its halo, in depth and along the rows."""
    volume = np.tile(VOLUME, (8 if spacing[0] == 1 else 3, 5, 1))[:, :, :12]
    whole = model.probabilities(volume, spacing=spacing, threads=1, tile=512)
    np.testing.assert_array_equal(model.probabilities(volume, spacing=spacing, threads=3, tile=96), whole)
    lazy = model.probabilities(dask.array.from_array(volume, 100), spacing=spacing, tile=160)
    assert lazy.numblocks[0] > 1 < lazy.numblocks[1]
    np.testing.assert_array_equal(lazy.compute(), whole)


def test_a_volume_is_standardised_as_a_whole_and_time_is_not(model):
    flat = replace(model, views=Views(1, 1.0))
    stack = np.stack([VOLUME[0], VOLUME[0] // 2])
    as_volume, in_time = (flat.probabilities(stack, axes=axes)[..., 1] for axes in ("ZYX", "TYX"))
    assert np.abs(in_time[0] - in_time[1]).mean() < 0.02 < 0.05 < np.abs(as_volume[0] - as_volume[1]).mean()
    np.testing.assert_allclose(flat.probabilities(stack[::-1], axes="ZYX")[::-1, ..., 1], as_volume, atol=1e-3)
    np.testing.assert_array_equal(model.apply(VOLUME, axes="TYX")[3], model.apply(VOLUME[3]))


def test_each_time_is_a_volume_of_its_own_in_any_layout(model):
    movie = np.stack([VOLUME[:30, :24, :24], VOLUME[10:, 30:54, 30:54] // 2])
    result = model.apply(movie.transpose(2, 3, 1, 0), axes="YXZT").transpose(3, 2, 0, 1)
    np.testing.assert_array_equal(result, [model.apply(volume, axes="ZYX") for volume in movie])


@pytest.mark.usefixtures("brief")
def test_blank_planes_between_a_few_masks_are_unlabelled(caplog):
    caplog.set_level("INFO")
    assert ommatid.train(VOLUME, three_planes(WALLS) == 2, axes="ZYX").summary.pairs == 3
    assert "unlabelled" in caplog.text
    one_object = balls([(20, 30, 30)], VOLUME.shape) > 0
    assert ommatid.train(VOLUME, one_object, axes="ZYX").summary.pairs == len(VOLUME)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"spacing": (1, 1)}, "depth, height"),
        ({"spacing": (0, 1, 1)}, "above 0"),
        ({"spacing": (1, 1, 1), "axes": "TYX"}, "give a volume"),
    ],
)
def test_a_wrong_spacing_is_refused(model, options, cause):
    with pytest.raises(ommatid.InputError, match=cause):
        model.apply(VOLUME, **options)


def test_nan_in_a_plane_that_is_not_surveyed_is_refused(model):
    volume = np.tile(VOLUME[:, :16, :16], (5, 1, 1)) / 255
    volume[0, 3, 3] = np.nan
    with pytest.raises(ommatid.InputError, match="NaN"):
        model.apply(volume, axes="ZYX")


def test_the_commands_on_tiff_and_zarr(model, ommatid_command, monkeypatch):
    model.save("m")
    volume = np.tile(VOLUME[::2], (1, 3, 1))[:, :170, :20]
    expected = model.apply(volume, spacing=(2, 1, 1))
    write("v.tif", volume, spacing=1.0)
    tifffile.imwrite(
        "tiled.tif", volume, tile=(16, 16), ome=True, metadata={"axes": "ZYX", "PhysicalSizeZ": 2, "PhysicalSizeX": 1}
    )
    group = zarr.create_group("v.zarr", zarr_format=2)
    group.create_array("0", data=volume, chunks=(8, 32, 32))
    axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [8, 4, 4]}]}
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [level]}]
    monkeypatch.setattr("ommatid.operators.predict._BLOCK_BYTES", 1e5)

    for source, result in [("v.tif", "a.tif"), ("tiled.tif", "b.tif"), ("v.zarr", "c.zarr"), ("v.zarr", "d.tif")]:
        assert ommatid_command("apply", "m", source, "-o", result, "--pictures", f"of-{result[0]}").status == 0
        np.testing.assert_array_equal(read_stack(result).pixels, expected)
        assert read_stack(result).calibration.spacing.aspect == pytest.approx(2)
    result = zarr.open_group("c.zarr")
    assert [own["coordinateTransformations"][0]["scale"] for own in result.attrs["multiscales"][0]["datasets"]] == [
        [8, 4, 4],
        [8, 8, 8],
    ]
    np.testing.assert_array_equal(result["1"][...], expected[:, ::2, ::2])


def test_a_cluster_and_a_resumed_run_give_the_same(model, ommatid_command, monkeypatch):
    model.save("m")
    volume = np.tile(VOLUME, (1, 3, 1))[:, :170, :20]
    zarr.create_array("v.zarr", data=volume, chunks=(8, 32, 32), dimension_names="zyx")
    monkeypatch.setattr("ommatid.operators.predict._BLOCK_BYTES", 1e5)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster:
        for split in (False, True):
            options = ["--scheduler", cluster.scheduler_address, *["--split"] * split]
            assert ommatid_command("apply", "m", "v.zarr", "-o", "a.zarr", *options).status == 0
            np.testing.assert_array_equal(read_stack("a.zarr").pixels, model.apply(volume, axes="ZYX", split=split))

    computed = []
    results = Prediction.read

    def failing_once(work, block, parallel_map):
        computed.append(block)
        if len(computed) == 2:
            raise ommatid.InputError("the disk is full")
        return results(work, block, parallel_map)

    monkeypatch.setattr(Prediction, "read", failing_once)
    assert [ommatid_command("apply", "m", "v.zarr", "-o", "b.zarr", "--resume").status for _ in range(2)] == [1, 0]
    assert computed.count(computed[0]) == 1
    np.testing.assert_array_equal(read_stack("b.zarr").pixels, model.apply(volume, axes="ZYX"))


def test_a_timed_imagej_stack_is_no_volume_and_a_plain_one_gets_a_note(model, ommatid_command):
    model.save("m")
    write("timed.tif", VOLUME[:4], finterval=2)
    tifffile.imwrite("plain.tif", VOLUME[:5], metadata=None)
    assert read_stack("timed.tif").axes == "TYX"
    assert "axes ZYX" in ommatid_command("apply", "m", "plain.tif", "-o", "a.tif").err
    assert ommatid_command("apply", "m", "plain.tif", "-o", "a.tif", "--axes", "ZYX").err == ""


# Two that touch from above, two that touch side by side, two at a slant, and one alone.
CENTRES = [(10, 12, 12), (23, 12, 12), (16, 12, 34), (16, 12, 47), (11, 40, 12), (20, 46, 19), (18, 44, 48)]
BALLS = balls(CENTRES, (18, 60, 60), aspect=2)


@pytest.mark.parametrize("kind", ["split", "split in three views", "objects"])
def test_an_object_has_one_number_and_one_row(kind, ommatid_command):
    volume = photograph(BALLS, 0)
    write("v.tif", volume, spacing=1.0)
    write("truth.tif", BALLS, spacing=1.0)
    trained = ommatid.train(
        volume, BALLS, kind="objects" if kind == "objects" else "mask", spacing=(2, 1, 1), effort="instant"
    )
    replace(trained, views=Views(3 if "three" in kind else 1, 2.0)).save("m")
    split = ["--split"] * ("split" in kind)
    options = "--table", "t.csv", "--outlines", "outlines", "--pictures", "drawn", *split
    assert ommatid_command("apply", "m", "v.tif", "-o", "found.tif", *options).status == 0

    found, table = read_stack("found.tif").pixels, pd.read_csv("t.csv")
    assert table["label"].tolist() == list(range(1, len(CENTRES) + 1))
    assert table["volume"].tolist() == np.bincount(found.ravel())[1:].tolist()
    np.testing.assert_allclose(table["volume_um3"], 4 / 3 * np.pi * 3.5**3, rtol=0.15)
    assert "F1 100.0" in ommatid_command("score", "m", "v.tif", "truth.tif", *split).out
    ommatid_command("measure", "found.tif", "--images", "v.tif", "-o", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), table)

    lazy = ommatid.load("m").apply(dask.array.from_array(volume, 32), spacing=(2, 1, 1), split=bool(split), tile=32)
    np.testing.assert_array_equal(lazy.compute(), found)


def test_a_session_learns_from_all_painted_planes_with_the_statistics_of_the_whole():
    volume = as_bytes(VOLUME / 255 * np.linspace(0.5, 1.2, len(VOLUME))[:, None, None])
    strokes = three_planes(WALLS) * ndimage.binary_dilation(np.indices(WALLS.shape)[1] % 16 == 0)
    snapshot = ommatid.Session(volume, strokes, spacing=(2, 1, 1)).snapshot()
    assert (snapshot.summary.pairs, snapshot.views[:2]) == (3, (1, 2))
    assert snapshot.standardisation.typical_deviation[0] == pytest.approx(volume.std() / 255, rel=0.02)
