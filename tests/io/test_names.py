"""Files that make one image, several inputs, and labels that lie beside their images."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

import ommatid
from ommatid import InputError
from ommatid.io import Image, list_images, read_stack, write_image
from ommatid.io.names import NamePattern
from ommatid.painting.opening import open_project

PATTERN = "{well}_s{site}_{channel}.tif"


def discs(count):
    labels = np.zeros((48, 96), np.uint16)
    rows, columns = np.indices(labels.shape)
    for number in range(count):
        labels[np.hypot(rows - 24, columns - 12 - 22 * number) < 7] = number + 1
    return labels


def stained(count, level, seed=0):
    return np.random.default_rng(seed).poisson(100 + level * (discs(count) > 0)).astype(np.uint16)


def touch(*names):
    for name in names:
        write_image(name, np.zeros((4, 4), np.uint8))


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plate():
    for well, count in (("A01", 2), ("A02", 3), ("B01", 4)):
        write_image(f"plate/{well}_s1_DAPI.tif", stained(count, 900))
        write_image(f"plate/{well}_s1_GFP.tif", np.full((48, 96), 10 * count, np.uint16))
        write_image(f"masks/{well}_s1_DAPI_mask.png", discs(count) > 0)


@pytest.mark.usefixtures("plate", "brief")
def test_a_plate_is_counted_once_a_field_and_a_missing_file_fails_alone(ommatid_command):
    options = ["--names", PATTERN, "--effort", "instant", "--channel", "DAPI"]
    assert "3 pairs" in ommatid_command("train", "plate", "masks", "-o", "m", *options).out
    apply = ["apply", "m", "plate", "-o", "out", "--table", "t.csv", "--counts", "c.csv", "--resume"]
    refused = ommatid_command(*apply)
    assert (refused.status, f'--names "{PATTERN}"' in refused.err, Path("out").exists()) == (1, True, False)

    assert ommatid_command(*apply, "--names", PATTERN).status == 0
    table = [(row["image"], row["well"], row["site"], row["intensity_mean_GFP"]) for row in rows_of("t.csv")]
    assert table[:3] == [("A01_s1.tif", "A01", "1", "20")] * 2 + [("A02_s1.tif", "A02", "1", "30")]
    assert len(table) == 9

    # A change in any channel makes the result stale.
    write_image("plate/A01_s1_GFP.tif", np.full((48, 96), 77, np.uint16))
    Path("plate/A02_s1_GFP.tif").unlink()
    again = ommatid_command(*apply, "--names", PATTERN)
    assert (again.status, "lacks the file A02_s1_GFP.tif" in again.err) == (1, True)
    assert "Skipped 1 finished image" in again.out
    assert [(row["well"], row["count"]) for row in rows_of("c.csv")] == [("A01", "2"), ("A02", ""), ("B01", "4")]
    assert rows_of("t.csv")[0]["intensity_mean_GFP"] == "77"
    assert sorted(path.name for path in Path("out").glob("[AB]*")) == [
        "A01_s1.tif",
        "A02_s1.tif.outdated",
        "B01_s1.tif",
    ]


@pytest.mark.usefixtures("plate")
def test_measuring_detecting_and_painting_take_the_pattern(ommatid_command):
    ommatid_command("measure", "masks", "--images", "plate", "-o", "t.csv", "--names", PATTERN)
    assert [row["well"] for row in rows_of("t.csv")] == ["A01"] * 2 + ["A02"] * 3 + ["B01"] * 4
    marks = "".join(f"B01_s1_DAPI.tif,disc,{4 + 22 * number},16,16,16\n" for number in range(4))
    Path("boxes.csv").write_text("image,label,x,y,width,height\n" + marks)
    ommatid_command("detect", "train", "plate", "boxes.csv", "-o", "d", "--names", PATTERN, "--channel", "DAPI")
    ommatid_command("detect", "apply", "d", "plate", "-o", "f.csv", "--names", PATTERN)
    assert [row["well"] for row in rows_of("f.csv")] == ["A01"] * 2 + ["A02"] * 3 + ["B01"] * 4

    with open_project(Path("plate"), names=PATTERN, pixel_size=(0.5,)):
        write_image("plate-painted/labels/A01_s1.png", np.zeros((48, 96), np.uint8))
    with open_project(Path("plate-painted")) as project:
        info = project.pictures[2].planes[0].info
        assert (info.channel_names, info.calibration.axes()["X"].scale) == (["DAPI", "GFP"], 0.5)
    with pytest.raises(InputError, match="would belong to no image"), open_project(Path("plate"), names="{image}"):
        pass


@pytest.mark.usefixtures("plate")
def test_a_project_of_format_1_keeps_each_file_as_an_image():
    with open_project(Path("plate"), names="{image}"):
        file = Path("plate-painted/ommatid-project.json")
    settings = {key: value for key, value in json.loads(file.read_text()).items() if key not in ("names", "pixel_size")}
    file.write_text(json.dumps(settings | {"format": 1}))
    with open_project(file.parent) as project:
        assert len(project.pictures) == 6


@pytest.mark.parametrize(
    ("pattern", "name", "joined"),
    [
        ("{x_}_t{t}_z{z}_c{channel}.tif", "a_t{t}_z{z:02}_c{c}.tif", "a.tif"),
        ("{channel}/t{T}/{image}_{z}", "w{c}/t{t}/a_{z}.png", "a.png"),
        ("r{row}z{z}t{t}-ch{channel}*.TIFF", "r01z{z}t{t}-ch{c}sk{t}{z}.tiff", "r01.tiff"),
    ],
)
def test_files_join_in_the_order_of_their_numbers(pattern, name, joined):
    pixels = np.random.default_rng(0).integers(0, 999, (2, 11, 3, 5, 6), np.uint16)
    for t, z, c in np.ndindex(pixels.shape[:3]):
        write_image(Path("in", name.format(t=9 + t, z=z, c=c + 1)), pixels[t, z, c])
    (source,) = list_images("in", names=pattern)
    image = read_stack(source)
    assert (source.name, image.axes) == (joined, "TZCYX")
    np.testing.assert_array_equal(image.pixels, pixels)


def test_files_may_be_stacks_and_a_channel_goes_by_its_name_first():
    volume = np.stack([discs(2)] * 3)
    for channel, dtype in ((1, np.uint8), (2, np.uint16)):
        tifffile.imwrite(f"a_w{channel}.tif", np.full(volume.shape, 200 * channel, dtype), photometric="minisblack")
    (source,) = list_images(".", names="{image}_w{channel}")
    assert read_stack(source, spacing=(2, 1, 1)).axes == "ZCYX"
    table = ommatid.measure(volume, source, channel="1", axes="ZYX")
    assert table["intensity_mean"].tolist() == [200, 200]


@pytest.mark.parametrize(
    ("names", "missing"),
    [
        (["a_z01", "a_z02", "a_z04"], "a_z03"),
        (["a_z1", "a_z2", "b_z1", "b_z2", "b_z3", "c_z1", "c_z2", "c_z3"], "a_z3"),
        (["a_z1", "a_z2", "b_z1", "b_z2", "b_z3"], None),
        (["a_z0", "a_z24", "a_z72"], None),
    ],
)
def test_a_missing_plane_is_named(names, missing):
    touch(*(f"{name}.tif" for name in names))
    problems = [source.problem for source in list_images(".", names="{image}_z{z}.tif") if source.problem]
    assert [re.search(r"lacks the file (\w+)", problem)[1] for problem in problems] == [missing] * bool(missing)


def test_files_that_are_not_one_image_are_refused():
    touch("a_c1.tif", "b_c1.tif", "b_c1.png")
    write_image("a_c2.tif", np.zeros((4, 5), np.uint8))
    first, second = list_images(".", names="{image}_c{channel}")
    with pytest.raises(InputError, match=r"a_c2\.tif has 5x4 pixels, but a_c1\.tif has 4x4"):
        read_stack(first)
    with pytest.raises(InputError, match="fit the same place"):
        read_stack(second)


@pytest.mark.parametrize("pattern", ["plain.tif", "{well", "{a b}", "{}", "{area}_{channel}", "{a}" * 13])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(InputError):
        NamePattern(pattern)


def test_no_field_can_take_the_name_of_a_column():
    labels = np.stack([discs(1)] * 2)
    tables = ommatid.measure(labels, labels, pixel_size=1), ommatid.measure(labels, labels, spacing=(1, 1, 1))
    for column in {*tables[0], *tables[1]} - {"t"}:
        with pytest.raises(InputError, match="of their own"):
            NamePattern(f"{{{column}}}")


@pytest.mark.parametrize(
    "name",
    [
        "screen_{well}_s1_w{n}.tif",
        "plate_{well}_s2_w{n}{n}51DAA7C-E6A1-4B2F-8C3D-0123456789A{n}.tif",
        "exp{i}_w{n}Dye{n}_s4.TIF",
        "r01c0{i}f01p01-ch{n}sk1fk1fl1.tiff",
        "AS_09125_{well}f00d{n}.tif",
        "P_{well}_T0001F001L01A01Z01C0{n}.tif",
        "C{n}-sample {i}.tif",
        "Series{i}_z00{n}_ch00.tif",
        "Channel {n}-0{i}-A-0{i}-00.tif",
        "mouse{i} {dye}.png",
        "{dye}/field{i}.png",
        "day{i}/stack_Z{n}.png",
    ],
)
def test_plain_sets_are_refused_with_a_pattern_that_joins_them(name):
    dyes = {1: "DAPI", 2: "GFP", 3: "Cy5"}
    touch(*("in/" + name.format(well=f"B0{i}", i=i, n=n, dye=dyes[n]) for i in (1, 2) for n in dyes))
    with pytest.raises(InputError, match="--names") as refusal:
        list_images("in")
    pattern = shlex.split(str(refusal.value).split("--names")[1])[0].removesuffix(",")
    assert [(len(source.files), source.problem) for source in list_images("in", names=pattern)] == [(3, "")] * 2
    assert len(list_images("in", names="{image}")) == 6


@pytest.mark.parametrize(
    "name",
    [
        "page{i}{n}.png",
        "ch{i}_page{n}.png",
        "book_ch{n}_{i}.png",
        "{row}0{n}.tif",
        "C0{n}_s{i}.tif",
        "r0{i}c0{n}.tif",
        "well{i}_t{n}.tif",
        "mouse{i}_d{n}.tif",
        "B0{i}_s{n}_w1.tif",
        "IMG_{i}00{n}.jpg",
    ],
)
def test_numbered_pages_and_fields_are_no_sets(name):
    for i, n in np.ndindex(2, 3):
        Path(name.format(i=i + 1, n=n + 1, row="BC"[i])).touch()
    assert len(list_images(".")) == 6


def test_masks_for_each_plane_pair_with_the_set_of_planes(ommatid_command):
    for z in range(3):
        write_image(f"in/a_z{z}.tif", stained(2, 900))
        write_image(f"masks/a_z{z}_mask.png", discs(2))
    measure = ["measure", "masks", "--images", "in", "-o", "t.csv", "--names", "{image}_z{z}", "--pixel-size", "2,1,1"]
    ommatid_command(*measure)
    assert [float(row["volume_um3"]) for row in rows_of("t.csv")] == [6 * discs(1).sum()] * 2
    Path("masks/a_z1_mask.png").unlink()
    assert "a_z1.tif has no target" in ommatid_command(*measure).err


def test_a_movie_of_files_is_registered_on_one_channel(ommatid_command):
    scene = (ndimage.gaussian_filter(np.random.default_rng(0).random((120, 120)), 2) * 60000).astype(np.uint16)
    for t, channel in np.ndindex(3, 2):
        write_image(f"in/m_t{t}_c{channel}.tif", scene[2 * t :, 3 * t :][:96, :96] // (1 + channel))
    ommatid_command("register", "in", "-o", "m.tif", "--names", "m_t{t}_c{channel}.tif", "--crop")
    aligned = read_stack("m.tif")
    assert aligned.axes == "TCYX"
    assert np.abs(aligned.pixels[2] / aligned.pixels[0] - 1).max() < 0.01


def test_several_inputs_and_globs(ommatid_command):
    for name in ("day1/a.tif", "day1/b.png", "day2/a.tif", "odd[1].tif"):
        write_image(name, discs(2))

    def measured(*inputs):
        assert ommatid_command("measure", *inputs, "-o", "t.csv", "--counts", "c.csv").status == 0
        return [row["image"] for row in rows_of("c.csv")]

    assert measured("day1", "day2") == ["day1/a.tif", "day1/b.png", "day2/a.tif"]
    assert measured("day1/b.png", "day1/a.tif", "./day1/../day1/a.tif") == ["a.tif", "b.png"]
    assert measured("day*/*.tif") == measured(Path.cwd() / "d*" / "a.tif") == ["day1/a.tif", "day2/a.tif"]
    assert measured("odd[1].tif") == ["odd[1].tif"]
    assert "matches no file" in ommatid_command("measure", "*.jpg", "-o", "t.csv").err
    # The shell has expanded two globs, so only the last file would be a target.
    assert "quotes" in ommatid_command("train", "day1/a.tif", "day1/b.png", "day2/a.tif", "-o", "m").err


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize("affix", ["_cp_masks", "_masks"])
def test_labels_beside_their_images(ommatid_command, affix):
    for name, count in (("a", 2), ("b", 3)):
        write_image(f"in/{name}.tif", stained(count, 900))
        write_image(f"in/{name}{affix}.png", discs(count))
        write_image(f"in/{name}_flows.tif", stained(1, 1))
    assert "2 pairs" in ommatid_command("train", "in", "in", "-o", "m", "--effort", "instant").out
    ommatid_command("measure", "in", "-o", "t.csv", *["--images", "in"] * (affix == "_masks"))
    assert [(row["image"], round(float(row["intensity_mean"]), -2)) for row in rows_of("t.csv")] == [
        *[("a.tif", 1000)] * 2,
        *[("b.tif", 1000)] * 3,
    ]


def test_a_set_of_ome_files_is_one_image_and_any_of_them_makes_it_stale():
    links = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="1"><UUID FileName="{t}.ome.tif">u{t}</UUID></TiffData>' for t in range(3)
    )
    for t in range(3):
        sizes = 'SizeX="96" SizeY="48" SizeC="1" SizeZ="1" SizeT="3"'
        pixels = f'<Pixels DimensionOrder="XYCZT" Type="uint16" {sizes}><Channel/>{links}</Pixels>'
        xml = f'<?xml version="1.0"?><OME UUID="u{t}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(f"{t}.ome.tif", discs(t + 1), description=xml, metadata=None)
    (source,) = list_images(".")
    assert (len(source.files), len(ommatid.measure(source)["label"])) == (3, 6)
    assert list_images("1.ome.tif")[0].files[0].name == "1.ome.tif"


def test_a_plate_of_zarr_gives_its_wells_and_sites(ommatid_command):
    wells = {"A/1": 2, "B/12": 3}
    group = zarr.open_group("p.zarr", mode="w", zarr_format=3)
    group.attrs["ome"] = {"version": "0.5", "plate": {"wells": [{"path": well} for well in wells]}}
    for well, count in wells.items():
        group.require_group(well).attrs["ome"] = {"well": {"images": [{"path": "0"}]}}
        ommatid.Objects.from_labels(discs(count)).save_labels("one.zarr")
        Path("one.zarr").rename(f"p.zarr/{well}/0")
    ommatid_command("measure", "p.zarr", "-o", "t.csv", "--counts", "c.csv")
    assert [list(row.values()) for row in rows_of("c.csv")] == [
        ["p.zarr/A/1/0", "A1", "0", "2"],
        ["p.zarr/B/12/0", "B12", "0", "3"],
    ]
    assert "within an input Zarr" in ommatid_command("measure", "p.zarr", "-o", "p.zarr/t.csv").err


@pytest.mark.parametrize(("axes", "printed"), [("IYX", "1 to 3 in each of 3 planes"), ("TYX", "6"), ("ZYX", "3")])
def test_planes_of_unknown_meaning_are_not_summed(ommatid_command, axes, printed):
    write_image("in/a.tif", Image(np.stack([discs(count) for count in (1, 2, 3)]), axes))
    write_image("in/b.tif", discs(1))
    done = ommatid_command("measure", "in", "-o", "t.csv")
    assert f"a.tif  {printed}\n" in done.out
    assert ("--axes" in done.err, "Total" not in done.out) == (axes == "IYX",) * 2
