"""From images to a table of objects."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import roifile
import tifffile
import zarr
from distributed import LocalCluster
from scenes import pairs_of_discs, photograph, strokes_on
from skimage import draw

import ommatid
from ommatid.images.calibration import Calibration
from ommatid.io import Image, read_image, read_stack, write_image
from ommatid.io.formats.tiff.writing import write_tiff_pages
from ommatid.io.marks.filling import read_as_labels
from ommatid.io.naming import ResultForm
from ommatid.objects import labelling
from ommatid.operators.predict import Prediction

MODEL = Path(__file__).parents[1] / "saved" / "operator-instances.safetensors"
LABELS = pairs_of_discs(0)
IMAGE = photograph(LABELS, 0)


@pytest.fixture
def plate(ommatid_command):
    write_image("plate/=a.png", Image(IMAGE, "YX", calibration=Calibration((72, 72))))
    write_image("plate/empty.png", photograph(0 * LABELS, 1))
    microns = Calibration((4, 4), 1, imagej={"unit": "um"})
    write_image("plate/stack.tif", Image(np.array([IMAGE.T, photograph(0 * LABELS, 1)]), "TYX", calibration=microns))
    return Path("plate")


def test_labels_table_counts_outlines_and_pictures(plate, ommatid_command):
    options = "--table", "t.csv", "--counts", "c.csv", "--outlines", "out", "--pictures", "drawn"
    done = ommatid_command("apply", MODEL, plate, "-o", "found", *options)
    found, stack = read_image("found/=a.png").pixels, read_stack("found/stack.tif")
    count = int(found.max())
    assert (done.status, found.dtype, stack.axes, count) == (0, np.uint16, "TYX", pytest.approx(LABELS.max(), abs=1))
    assert ["empty.png", "0"] in [line.split() for line in done.out.splitlines()]
    counts = [["'=a.png", 0, count], ["empty.png", 0, 0], ["stack.tif", 0, stack.pixels.max()], ["stack.tif", 1, 0]]
    assert pd.read_csv("c.csv").values.tolist() == counts

    table = pd.read_csv("t.csv")
    own, calibrated = table[:count], table[count:]
    for name, values in ommatid.measure(found, IMAGE).items():
        assert own[name].tolist() == (values.tolist() if name == "class" else pytest.approx((1 * values).tolist()))
    assert own["area_um2"].isna().all()
    np.testing.assert_allclose(calibrated["area_um2"], calibrated["area"] / 16)

    for name in ("out/=a.zip", "out/=a.geojson"):
        filled = read_as_labels(Path(name), [read_image("plate/=a.png")]).pixels
        assert len(np.unique([filled.ravel(), found.ravel()], axis=1).T) == count + 1
    assert {region.position for region in roifile.roiread("out/stack.zip")} == {1}
    assert json.loads(Path("out/empty.geojson").read_text())["features"] == []
    assert read_image("drawn/=a.png").pixels.shape == (*IMAGE.shape, 3)

    assert ommatid_command("measure", "found", "--images", plate, "-o", "again.csv").status == 0
    assert Path("again.csv").read_text() == Path("t.csv").read_text()


def test_resuming_gives_the_whole_table_and_a_bad_file_loses_no_other(plate, ommatid_command, monkeypatch):
    ommatid_command("apply", MODEL, plate, "-o", "found", "--table", "t.csv")
    Path("plate/bad.png").write_text("no picture")
    monkeypatch.setattr(Prediction, "read", None)
    done = ommatid_command("apply", MODEL, plate, "-o", "found", "--table", "again.csv", "--resume")
    assert (done.status, "Skipped 3" in done.out, "bad.png is not an image" in done.err) == (1, True, True)
    assert Path("again.csv").read_text() == Path("t.csv").read_text()


def test_split_gives_each_class_its_objects_and_measures_all_channels(ommatid_command):
    classes = 1 + (LABELS > 0) + (LABELS > 20)
    stain = np.uint8([0, 60, 140, 230])[classes] + np.random.default_rng(0).integers(0, 9, classes.shape, np.uint8)
    write_image("a.tif", Image(np.array([stain, 255 - stain]), "CYX", channel_names=["DAPI", "GFP"]))
    write_image("strokes.png", strokes_on(classes, 8))
    ommatid_command(
        "train", "a.tif", "strokes.png", "--scribbles", "--channel", "DAPI", "--effort", "instant", "-o", "m"
    )
    implied = ommatid_command("apply", "m", "a.tif", "-o", "f.tif", "--table", "t.csv")
    assert (implied.status, "as by --split" in implied.err) == (0, True)
    assert ommatid_command("apply", "m", "a.tif", "-o", "f.tif", "--scale", "2").status == 0

    done = ommatid_command("apply", "m", "a.tif", "-o", "f.tif", "--split", "--table", "t.csv")
    assert done.out.split()[:6] == ["image", "count", "class", "2", "class", "3"]
    table = pd.read_csv("t.csv")
    assert table.groupby("class").size().tolist() == pytest.approx([20, LABELS.max() - 20], abs=2)
    np.testing.assert_allclose(table["intensity_mean_DAPI"] + table["intensity_mean_GFP"], 255)


@pytest.mark.parametrize("output", ["found.tif", "found.zarr"])
def test_a_slide_is_streamed_and_equals_the_whole(output, ommatid_command, monkeypatch):
    slide = np.tile(IMAGE, (7, 7))[:1300, :1200]
    tifffile.imwrite("slide.tif", slide, tile=(256, 256))
    whole = ommatid.load(MODEL).apply(slide, tile=2048)
    assert ommatid_command("apply", MODEL, "slide.tif", "-o", output, "--table", "t.csv").status == 0
    np.testing.assert_array_equal(tifffile.imread(output) if "tif" in output else zarr.open(output)["0"], whole)
    assert pd.read_csv("t.csv")["area"].tolist() == np.bincount(whole.ravel())[1:].tolist()
    assert ommatid_command("measure", output, "--images", "slide.tif", "-o", "again.csv").status == 0
    assert Path("again.csv").read_text() == Path("t.csv").read_text()


def test_a_cluster_takes_files_whole_and_a_zarr_by_tiles(plate, ommatid_command):
    zarr.create_array("plate/slide.zarr", data=np.tile(IMAGE, (8, 2)), chunks=(256, 256))
    ommatid_command("apply", MODEL, plate, "-o", "here", "--table", "here.csv")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, silence_logs=60, **local) as cluster:
        options = "--table", "there.csv", "--outlines", "out", "--scheduler", cluster.scheduler_address
        assert ommatid_command("apply", MODEL, plate, "-o", "there", *options).status == 0
    assert "slide.zarr" in Path("here.csv").read_text()
    assert sorted(Path("there.csv").read_text().splitlines()) == sorted(Path("here.csv").read_text().splitlines())
    assert len(list(Path("out").glob("*.geojson"))) == 4


def test_counts_past_16_bits(ommatid_command):
    mask = np.zeros((600, 600), np.uint8)
    mask[::2, ::2] = 255
    write_image("dots.png", mask)
    assert "90000" in ommatid_command("measure", "dots.png", "-o", "t.csv").out
    assert pd.read_csv("t.csv")["label"].tolist() == list(range(1, 90001))
    assert labelling.label_type(65535) == np.uint16 != labelling.label_type(65536)


def test_a_png_that_cannot_hold_the_count_is_refused(plate, ommatid_command, monkeypatch):
    monkeypatch.setattr("ommatid.objects.label_frame.label_type", lambda count: np.dtype(np.uint32))
    assert "add --format tif" in ommatid_command("apply", MODEL, "plate/=a.png", "-o", "f.png").err
    monkeypatch.setattr("ommatid.batch.operator_job.LABELS_FORM", ResultForm("uint16", "YX", (), 1000))
    assert ommatid_command("apply", MODEL, "plate/=a.png", "-o", "found").status == 0
    assert read_image("found/=a.tif").pixels.dtype == np.uint32


def test_pages_of_different_sizes(ommatid_command):
    write_tiff_pages("book.tif", [Image(IMAGE, "YX"), Image(IMAGE[:100], "YX")], 0)
    assert ommatid_command("apply", MODEL, "book.tif", "-o", "f.tif", "--table", "t.csv").status == 0
    assert ommatid_command("measure", "f.tif", "--images", "book.tif", "-o", "again.csv").status == 0
    assert set(pd.read_csv("t.csv")["plane"]) == {0, 1}
    assert Path("again.csv").read_text() == Path("t.csv").read_text()


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize("name", ["a_RoiSet.zip", "a.geojson"])
def test_training_and_scoring_on_outlines(name, ommatid_command):
    write_image("images/a.png", IMAGE)
    write_image("labels.png", LABELS)
    ommatid_command("measure", "labels.png", "-o", "t.csv", "--outlines", "traced")
    Path("outlines").mkdir()
    shutil.copy(Path("traced/labels").with_suffix(Path(name).suffix), Path("outlines", name))

    done = ommatid_command("train", "images", "outlines", "-o", "m", "--picture", "report.png")
    assert "numbered objects of about" in done.out
    by_outlines, by_labels = (
        ommatid_command("score", MODEL, "images/a.png", own, "--json") for own in (f"outlines/{name}", "labels.png")
    )
    assert json.loads(by_outlines.out) == json.loads(by_labels.out)
    assert "F1" in ommatid_command("score", "m", "images", "outlines").out
    assert "mask" in ommatid_command("train", "images", "outlines", "-o", "m", "--kind", "mask").out

    write_image("images/a.png", IMAGE[:90])
    assert "outlines beyond its image of 192x90" in ommatid_command("train", "images", "outlines", "-o", "m").err


def test_outlines_as_people_draw_them(tmp_path):
    image = [Image(np.zeros((40, 60)), "YX")]
    oval = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.OVAL, left=10, top=10, right=30, bottom=30)
    inner = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, left=18, top=18, right=22, bottom=21)
    over_the_edge = roifile.ImagejRoi.frompoints([[50.0, -5], [70, -5], [70, 10], [50, 10]])
    line = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.LINE, x1=1, y1=1, x2=5, y2=5)
    roifile.roiwrite(tmp_path / "a.zip", [inner, oval, over_the_edge, line], name=list("abcd"))
    expected = np.zeros((40, 60), int)
    expected[draw.disk((19.5, 19.5), 10)], expected[:10, 50:], expected[18:21, 18:22] = 1, 2, 3
    np.testing.assert_array_equal(read_as_labels(tmp_path / "a.zip", image).pixels, expected)

    def feature(kind, side):
        geometry = {"type": "Polygon", "coordinates": [[[0, 0], [side, 0], [side, side], [0, side], [0, 0]]]}
        return {"type": "Feature", "geometry": geometry, "properties": {"objectType": kind}}

    (tmp_path / "a.geojson").write_text(json.dumps([feature("annotation", 30), feature("cell", 4)]))
    assert np.count_nonzero(read_as_labels(tmp_path / "a.geojson", image).pixels) == 16
    for name in ("a.geojson", "a.zip"):
        (tmp_path / name).write_text('{"features": [3]}')
        with pytest.raises(ommatid.InputError, match="again"):
            read_as_labels(tmp_path / name, image)
