"""What ``ommatid register`` keeps of a file, and its tables."""

import csv
import tracemalloc
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from scenes import as_bytes, clouds
from scipy import ndimage

from ommatid.io import read_stack
from ommatid.io.formats.tiff import streaming as tiff_streams

SCENE = as_bytes(clouds(0, (120, 120)))
FRAMES = np.array([SCENE[10 - k : 74 - k, 10 - 2 * k : 90 - 2 * k] for k in range(4)])
TWO_CHANNELS = np.stack([FRAMES, 255 - FRAMES // 2], axis=1)
COVERED = np.s_[..., :61, :74]
RAMP = np.arange(256, dtype=np.uint8)
GREEN = np.array([0 * RAMP, RAMP, 0 * RAMP])
SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture(params=["whole", "streamed"])
def register(request, ommatid_command, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(tiff_streams, "LARGE_BYTES", 0)

    def run(command):
        result = ommatid_command("register", *command.split())
        assert result.status == 0, result.err
        return result

    return run


def differs(a, b):
    return np.abs(a.astype(float) - b).max()


def test_an_imagej_hyperstack_keeps_its_description(register):
    entries = {"finterval": 30.0, "spacing": 2.5, "unit": "um", "mode": "composite", "Ranges": (5.0, 200.0, 9.0, 250.0)}
    metadata = {"axes": "TCYX", "Labels": ["GFP", "DAPI"] * 4, "LUTs": [GREEN, GREEN[[0, 2, 1]]]} | entries
    tifffile.imwrite("in.tif", TWO_CHANNELS, imagej=True, resolution=(4, 4), metadata=metadata)
    assert "Motion: translation" in register("in.tif -o out.tif --channel gfp --crop --picture p.png").out
    with tifffile.TiffFile("out.tif") as file:
        assert {key: file.imagej_metadata[key] for key in entries} == entries
        np.testing.assert_array_equal(file.imagej_metadata["LUTs"], metadata["LUTs"])
    out = read_stack("out.tif")
    assert (out.channel_names, out.calibration.resolution, out.pixels.shape) == (
        ("GFP", "DAPI"),
        (4, 4),
        (4, 2, 61, 74),
    )
    assert differs(out.pixels, TWO_CHANNELS[0][COVERED]) <= 1


@pytest.mark.parametrize("imagej", [True, False])
def test_a_look_up_table_stays_one(register, imagej):
    colour_map = GREEN * np.uint16(257)
    tifffile.imwrite(
        "in.tif", FRAMES, imagej=imagej, photometric="palette", colormap=colour_map, metadata={"axes": "TYX"}
    )
    register("in.tif -o out.tif --crop")
    with tifffile.TiffFile("out.tif") as file:
        np.testing.assert_array_equal(file.pages.first.colormap, colour_map)
        assert differs(file.asarray(), FRAMES[0][COVERED]) <= 1


def test_labels_keep_their_palette(register):
    labels = PIL.Image.fromarray(FRAMES[0] // 64)
    labels.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    labels.save("in.png")
    Path("t.csv").write_text("frame,m00,m01,m02,m10,m11,m12\n0,1,0,2.2,0,1,0\n")
    register("in.png -o out.png --apply t.csv --nearest")
    with PIL.Image.open("out.png") as out:
        assert out.getpalette()[:12] == labels.getpalette()
        np.testing.assert_array_equal(np.asarray(out)[:, :-2], FRAMES[0][:, 2:] // 64)


def test_time_is_found_behind_depth_and_ome_keeps_its_description(register):
    described = {"TimeIncrement": 12.0, "PhysicalSizeX": 0.3, "PhysicalSizeY": 0.3, "PhysicalSizeZ": 2.0}
    channels = {"Name": ["GFP", "DAPI"], "Color": [16711935, 65535]}
    metadata = {"axes": "ZTCYX", "Channel": channels} | described
    tifffile.imwrite("in.ome.tif", np.stack([TWO_CHANNELS] * 2), photometric="minisblack", metadata=metadata)
    register("in.ome.tif -o out.ome.tif --channel 0")
    out = read_stack("out.ome.tif")
    assert (out.axes, out.channel_names) == ("TZCYX", ("GFP", "DAPI"))
    assert described.items() <= out.calibration.ome.items()
    assert 'Color="65535"' in tifffile.tiffcomment("out.ome.tif")
    assert differs(out.pixels[COVERED], TWO_CHANNELS[0][COVERED]) <= 1


def test_each_stage_position_is_a_movie_of_its_own(register):
    positions = np.stack([FRAMES, FRAMES[:, ::-1, ::-1]], axis=1)
    tifffile.imwrite("in.tif", positions, photometric="minisblack", metadata={"axes": "TRYX"})
    register("in.tif -o out.tif --transforms t.csv")
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    np.testing.assert_allclose([float(row["shift_x"]) for row in rows], [0, 2, 4, 6, 0, -2, -4, -6], atol=0.02)
    assert differs(read_stack("out.tif").pixels[0][COVERED], FRAMES[0][COVERED]) <= 1


def test_drift_in_depth_is_corrected_cropped_and_saved(register):
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(16, 70, 70)), 1.5).astype(np.float32)
    movie = np.array([scene[4 - k : 14 - k, :64, 4 - k : 68 - k] for k in range(3)])
    tifffile.imwrite("in.tif", movie, imagej=True, metadata={"axes": "TZYX"})
    register("in.tif -o out.tif --crop --transforms t.csv")
    register("in.tif -o again.tif --crop --apply t.csv")
    out = tifffile.imread("out.tif")
    assert out.shape == (3, 8, 64, 62)
    assert differs(out, movie[0, :8, :, :62]) < 0.3 * scene.std()
    assert differs(out, tifffile.imread("again.tif")) < 1e-5


def test_nan_in_a_file(register):
    movie = FRAMES.astype(np.float32)
    movie[:, 30, 40] = np.nan
    tifffile.imwrite("in.tif", movie, imagej=True, metadata={"axes": "TYX"})
    register("in.tif -o out.tif --picture p.png")
    assert np.argwhere(np.isnan(tifffile.imread("out.tif"))).tolist() == [[k, 30 - k, 40 - 2 * k] for k in range(4)]


def test_a_cropped_map_stays_in_place_on_the_references_grid(register):
    for name, frame, east in (("a.tif", FRAMES[3], 500.0), ("b.tif", FRAMES[0], 900.0)):
        tags = [(33550, "d", 3, (2, 2, 0), True), (33922, "d", 6, (0, 0, 0, east, 700, 0), True)]
        tifffile.imwrite(name, frame, extratags=tags)
    register("a.tif b.tif -o out.tif --crop")
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages.first.tags[33922].value == (-6, -3, 0, 500, 700, 0)


def test_a_bend_is_applied_to_another_channel(register):
    y, x = np.indices(SCENE.shape)
    bent = ndimage.map_coordinates(SCENE, [y + 2 * np.sin(x / 25), x + 2 * np.cos(y / 25)], mode="reflect")
    for name, pixels in (("a.tif", bent), ("b.tif", SCENE), ("c.tif", 255 - SCENE)):
        tifffile.imwrite(name, pixels)
    register("a.tif b.tif -o out.tif --motion elastic --transforms t.csv --picture p.png")
    register("c.tif -o other.tif --apply t.csv")
    assert np.abs(255.0 - tifffile.imread("other.tif") - bent)[10:-10, 10:-10].mean() < 2


def test_a_table_of_format_1(register):
    tifffile.imwrite("in.tif", FRAMES, photometric="minisblack")
    register(f"in.tif -o out.tif --apply {SAVED / 'transforms-format-1.csv'}")
    assert differs(tifffile.imread("out.tif")[COVERED], FRAMES[0][COVERED]) <= 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("size", "its transform is for 80x64"),
        ("old size", "its transform is for 80x64"),
        ("format", "upgrade"),
        ("sheet", "sheet is missing"),
    ],
)
def test_tables_that_do_not_fit(ommatid_command, change, cause):
    tifffile.imwrite("in.tif", FRAMES, photometric="minisblack")
    ommatid_command("register", "in.tif", "-o", "first.tif", "--transforms", "t.csv")
    text = (SAVED / "transforms-format-1.csv" if change == "old size" else Path("t.csv")).read_text()
    if "size" in change:
        tifffile.imwrite("in.tif", FRAMES.repeat(2, axis=1), photometric="minisblack")
    text = text.replace(
        ",2,translation", {"format": ",3,translation", "sheet": ",2,elastic"}.get(change, ",2,translation")
    )
    Path("t.csv").write_text(text)
    result = ommatid_command("register", "in.tif", "-o", "out.tif", "--apply", "t.csv")
    assert (result.status, len(result.err.splitlines()), Path("out.tif").exists()) == (1, 1, False)
    assert cause in result.err


def test_a_long_stack_is_never_held_whole(ommatid_command, monkeypatch):
    monkeypatch.setattr(tiff_streams, "LARGE_BYTES", 0)
    # Many channels make the frames large, and leave little to measure.
    movie = np.broadcast_to(FRAMES[np.arange(40) % 4, None].astype(np.float32), (40, 50, 64, 80))
    tifffile.imwrite("in.tif", movie, imagej=True, metadata={"axes": "TCYX"})
    tifffile.imwrite("short.tif", movie[:3], imagej=True, metadata={"axes": "TCYX"})
    ommatid_command("register", "short.tif", "-o", "out.tif")
    tracemalloc.start()
    result = ommatid_command("register", "in.tif", "-o", "out.tif", "--threads", "1")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.status == 0
    assert peak < movie.nbytes / 3


def test_a_file_in_both_dialects_as_micro_manager_writes_it(register):
    ome = tifffile.OmeXml()
    described = {"TimeIncrement": 500.0, "TimeIncrementUnit": "ms", "Channel": {"Name": ["GFP", "DAPI"]}}
    ome.addimage(np.uint8, (2, 4, 64, 80), (8, 1, 1, 64, 80, 1), axes="CTYX", **described)
    imagej = (271, "s", 0, "ImageJ=1.51\nchannels=2\nframes=4\nhyperstack=true\norder=zct\n", True)
    pages = TWO_CHANNELS.swapaxes(0, 1).reshape(8, 64, 80)
    tifffile.imwrite("in.tif", pages, description=ome.tostring(), metadata=None, extratags=[imagej])
    # Tifffile writes only one description, so the next tag is renumbered.
    with tifffile.TiffFile("in.tif", mode="r+b") as file:
        file.filehandle.seek(file.pages.first.tags[271].offset)
        file.filehandle.write((270).to_bytes(2, "little"))
    register("in.tif -o out.tif --channel GFP --crop")
    out = read_stack("out.tif")
    assert (out.axes, out.channel_names, out.calibration.axes()["T"][:2]) == (
        "TCYX",
        ("GFP", "DAPI"),
        ("millisecond", 500),
    )
    assert differs(out.pixels, TWO_CHANNELS[0][COVERED]) <= 1
