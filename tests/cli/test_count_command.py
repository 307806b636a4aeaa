"""From a folder of images to the answer."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from distributed import LocalCluster
from scenes import balls, photograph
from scipy import ndimage

import ommatid
from ommatid.assays.report import page
from ommatid.batch import spool
from ommatid.batch.object_sources import ModelSource
from ommatid.demos.plate import CHANNELS, draw_field
from ommatid.io import Image, read_image, read_stack, write_image

RNG = np.random.default_rng(0)
FIELDS = {
    name: draw_field((192, 192), count, share, 3, RNG)
    for name, count, share in (("A1_s1", 20, 0.2), ("A1_s2", 15, 0.2), ("A2_s1", 20, 0.8), ("B1_s1", 0, 0))
}
NAMES = "--names", "{well}_s{site}_{channel}.tif"
ASSAY = "--ring", 4, "--spots", "FOCI", "--class", "positive:ratio_GFP>1.4"
COUNT = "count", "plate", *NAMES, "--channel", "DAPI", "--scale", 1.4
TABLES = "objects.csv", "summary.csv", "spots.csv"


def write_field(name, pixels):
    for number, channel in enumerate(CHANNELS):
        write_image(f"plate/{name}_{channel}.tif", pixels[..., number])


def tables(folder):
    return [Path(folder, name).read_text() for name in TABLES]


@pytest.fixture
def run(ommatid_command):
    for name, field in FIELDS.items():
        write_field(name, field.pixels)
    return ommatid_command


def test_a_plate_gives_the_answer_for_each_well(run):
    Path("layout.csv").write_text("dose,1,2,3\nA,0,10,30\n")
    options = "--by", "WELL", "--layout", "layout.csv", "--pixel-size", "0.5um"
    done = run("count", "plate", "-o", "out", *NAMES, "--channel", "DAPI", *ASSAY, *options)
    assert done.status == 0
    assert "without an image: A03." in done.err
    assert "not in the layout: B1." in done.err

    summary = pd.read_csv("out/summary.csv", index_col="well")
    assert summary["status"].to_dict() == {"A1": "ok", "A2": "ok", "A03": "no image", "B1": "empty"}
    np.testing.assert_array_equal(summary[["dose", "count"]], [[0, 35], [10, 20], [30, np.nan], [np.nan, 0]])
    for well in ("A1", "A2"):
        fields = [field for name, field in FIELDS.items() if name.startswith(well)]
        responds, foci = (np.concatenate(each) for each in zip(*((f.responds, f.foci) for f in fields), strict=True))
        assert summary.loc[well, "percent_positive"] == pytest.approx(100 * responds.mean())
        assert summary.loc[well, "mean_spots_FOCI"] == pytest.approx(foci.mean(), rel=0.05)
        assert summary.loc[well, "D50_um"] == pytest.approx(11, rel=0.05)

    objects, spots = pd.read_csv("out/objects.csv"), pd.read_csv("out/spots.csv")
    assert not objects.duplicated(["image", "t", "label"]).any()
    assert len(spots.merge(objects, on=["image", "t", "label"])) == len(spots) == objects["spots_FOCI"].sum()
    labels = read_image("out/labels/A2_s1.tif").pixels
    assert np.bincount(labels.ravel())[1:].tolist() == objects["area"][objects["well"] == "A2"].tolist()
    settings = json.loads(Path("out/run.json").read_text())
    assert (settings["version"], settings["settings"]["ring"]) == (ommatid.__version__, "4")
    assert len(settings["used"]["model_checksum"]) == 64
    report = Path("out/report.html").read_text()
    assert (report.count("data:image/jpeg"), "A03: no image" in report) == (4, True)
    assert not re.search(r"<script|https?:", report)


def test_measuring_the_labels_gives_the_same_tables_and_so_does_a_cluster(run, monkeypatch):
    run(*COUNT, "-o", "out", *ASSAY)
    monkeypatch.setattr(spool, "_ROWS_AT_A_TIME", 7)
    assert run("measure", "out/labels", "--images", "plate", *NAMES, "-o", "again", *ASSAY).status == 0
    assert tables("again") == tables("out")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, silence_logs=60, **local) as cluster:
        assert run(*COUNT, "-o", "shared", *ASSAY, "--scheduler", cluster.scheduler_address).status == 0
    assert tables("shared") == tables("out")


def test_a_week_later_only_new_images_are_counted_and_nothing_stale_is_left(run, monkeypatch):
    fixed = *ASSAY, "--spot-size", 4, "--spot-threshold", 80
    run(*COUNT, "-o", "out", *fixed)
    write_field("A2_s1", FIELDS["A1_s1"].pixels[::-1])
    write_field("C1_s1", FIELDS["A2_s1"].pixels)
    for path in Path("plate").glob("A1_s2*"):
        path.unlink()
    counted, find = [], ModelSource.objects
    monkeypatch.setattr(ModelSource, "objects", lambda *given: counted.append(given[1].source.name) or find(*given))
    assert "Skipped 2 finished images" in run(*COUNT, "-o", "out", *fixed, "--resume").out
    assert counted == ["A2_s1.tif", "C1_s1.tif"]
    run(*COUNT, "-o", "fresh", *fixed)
    assert tables("out") == tables("fresh")
    assert not Path("out/labels/A1_s2.tif").exists()

    assert "Skipped" not in run(*COUNT, "-o", "out", "--keep", "area>380", "--resume").out
    assert pd.read_csv("out/objects.csv")["area"].min() > 380
    assert not Path("out/spots.csv").exists()


def test_a_cancelled_run_leaves_no_old_answer_and_resumes(run, monkeypatch):
    run(*COUNT, "-o", "out")
    find = ModelSource.objects

    def find_until_cancelled(source, task, *others):
        if task.source.name.startswith("A2"):
            raise KeyboardInterrupt
        return find(source, task, *others)

    with monkeypatch.context() as patch:
        patch.setattr(ModelSource, "objects", find_until_cancelled)
        assert run(*COUNT, "-o", "out", "--exclude-border", "--keep", "area>380").status != 0
    assert not any(Path("out", name).exists() for name in ("summary.csv", "objects.csv", "report.html"))
    done = run(*COUNT, "-o", "out", "--exclude-border", "--keep", "area>380", "--resume")
    assert "Skipped 2 finished images" in done.out
    left_out = 55 - len(pd.read_csv("out/objects.csv"))
    assert f'Left out by --keep "area>380": {left_out}.' in done.err


def test_a_failed_image_has_a_row_and_marks_its_well(run):
    Path("plate/A1_s2_GFP.tif").write_text("no picture")
    Path("plate/A2_s1_GFP.tif").unlink()
    done = run(*COUNT, "-o", "out", "--by", "well")
    summary = pd.read_csv("out/summary.csv")
    assert (done.status, summary["status"].tolist()) == (1, ["incomplete", "failed", "empty"])
    np.testing.assert_array_equal(summary["count"], [20, np.nan, 0])
    assert "A1_s2_GFP.tif" in summary["error"][0]
    assert "<h3>Failed</h3>" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--keep", "ratio_GFP>1"), "no column ratio_GFP; choose from"),
        (("--class", "positive:intensity_mean_RFP>5"), "intensity_mean_GFP"),
        (("--class", "area>5"), "give a name and a condition"),
        (("--class", "a:area>5", "--class", "a:area<9"), "names a twice"),
        (("--spots", "RFP"), r"0 \(DAPI\), 1 \(FOCI\), 2 \(GFP\)"),
        (("--cells", "RFP"), "DAPI"),
        (("--ring", "2um"), "give --pixel-size"),
        (("--region", "small.png"), "small.png is 50x40 but .* is 192x192"),
        (("--within", "small.png"), "small.png is 50x40"),
        (("--region", "missing.roi"), "does not exist"),
        (("--region", "regions"), "has no region of the same name"),
        (("--by", "dose"), "choose from image, well, site"),
        (("--layout", "other.csv"), "no well of other.csv"),
        (("--layout", "twice.csv"), "is there twice with other values"),
        (("--model", "regions"), "no painted project"),
        (("-o", "plate"), "is also the input"),
        (("-o", "out.csv"), "give a folder"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_work(run, monkeypatch, options, cause):
    write_image("small.png", np.ones((40, 50), np.uint8))
    write_image("regions/A1_s1.png", np.ones((192, 192), np.uint8))
    Path("other.csv").write_text("well,dose\nH12,1\n")
    Path("twice.csv").write_text("well,dose\nA1,1\nA01,2\n")
    monkeypatch.setattr(ModelSource, "prepared", None)
    done = run(*COUNT, "-o", "out", *options)
    assert (done.status, len(done.err.splitlines()), Path("out").exists()) == (1, 1, False)
    assert re.search(cause, done.err)


def test_regions_parents_and_cells(run):
    left = np.broadcast_to(np.arange(192) < 96, (192, 192))
    halves = np.broadcast_to(1 + (np.arange(192)[:, None] >= 96), (192, 192)).astype(np.uint16)
    for name in (*FIELDS, "H12_s1"):
        write_image(f"regions/{name}.png", left.astype(np.uint8))
    write_image("halves.tif", halves)
    options = "--region", "regions", "--within", "halves.tif", "--cells", "GFP", "--spots", "FOCI", "--outlines", "rois"
    assert run(*COUNT, "-o", "out", *options).status == 0
    objects, parents = pd.read_csv("out/objects.csv"), pd.read_csv("out/parents.csv")
    true_centres = ndimage.center_of_mass(left + 1, FIELDS["A2_s1"].nuclei, range(1, 21))
    assert (objects["well"] == "A2").sum() == pytest.approx(sum(x < 96 for _, x in true_centres), abs=1)
    assert objects["centroid_x"].max() < 100
    assert ((objects["centroid_y"] > 96) == (objects["parent"] == 2)).mean() > 0.95
    assert (len(parents), parents["count"].sum()) == (8, len(objects))
    assert len(pd.read_csv("out/spots.csv")) == objects["spots_FOCI"].sum()
    assert 2 < (objects["cell_area"] / objects["area"]).median() < 3.6
    assert len(json.loads(Path("rois/A2_s1.geojson").read_text())["features"]) == (objects["well"] == "A2").sum()


def test_names_stay_text_and_the_overlays_share_their_bytes(run, monkeypatch):
    write_field("<img src=x>_s1", FIELDS["A1_s1"].pixels)
    Path("layout.csv").write_text("well,<u>,dose\nA1,=1+1,0\nA2,<s>,1\n<img src=x>,<s>,100\n")
    monkeypatch.setattr(page, "_OVERLAY_BYTES", 20_000)
    run(*COUNT, "-o", "out", "--class", "<script>:area>380", "--layout", "layout.csv")
    report = Path("out/report.html").read_text()
    assert not re.search("<img src=x|<script|<u>|<s>", report)
    assert "&lt;img src=x&gt;_s1.tif" in report
    assert sum(map(len, re.findall('data:image/jpeg;base64,([^"]*)', report))) <= 20_000 * 4 / 3
    for name in ("objects.csv", "summary.csv"):
        assert set(pd.read_csv(Path("out", name))["<u>"].dropna()) == {"'=1+1", "<s>"}


def test_the_report_names_what_needs_a_look(run):
    pixels = FIELDS["A1_s1"].pixels
    write_field("C1_s1", ndimage.gaussian_filter(pixels, (3.5, 3.5, 0)))
    write_field("C2_s1", (3 * pixels).clip(0, [65535, 4095, 65535]).astype(np.uint16))
    write_field("C3_s1", np.tile(pixels, (2, 2, 1)))
    answer = ommatid.count("plate", "out", names=NAMES[1], channel="DAPI", scale=1.4)
    expected = {"Empty": "B1", "Out of focus": "C1", "Saturated": "C2", "Unusual count": "C3"}
    assert answer.concerns == {cause: [f"{well}_s1.tif"] for cause, well in expected.items()}


def test_movies_volumes_and_slides(ommatid_command):
    frames = np.array([field.pixels[..., 0] for field in FIELDS.values()])
    write_image("movie.tif", Image(frames, "TYX"))
    ommatid_command("count", "movie.tif", "-o", "movie", "--ring", 3, "--spots", 0, "--scale", 1.4)
    assert pd.read_csv("movie/summary.csv")[["t", "count"]].values.tolist() == [[0, 20], [1, 15], [2, 20], [3, 0]]
    assert read_stack("movie/labels/movie.tif").axes == "TYX"

    solids = balls([(16, 16, 16), (20, 44, 40)], (20, 64, 64), 9, 2)
    write_image("labels/volume.tif", Image(solids.astype(np.uint16), "ZYX"))
    write_image("images/volume.tif", Image(photograph(solids, 0), "ZYX"))
    options = "--pixel-size", "20,10,10nm", "--ring", "30nm", "--cells", 0, "--spots", 0
    assert ommatid_command("measure", "labels", "--images", "images", "-o", "volume/", *options).status == 0
    summary = pd.read_csv("volume/summary.csv")
    assert summary["area_percent"].item() == pytest.approx(100 * np.mean(solids > 0))
    assert summary["D50_nm"].item() == pytest.approx(180, rel=0.02)

    slide = np.tile(frames[0], (2, 7))
    tifffile.imwrite("slide.tif", slide, tile=(128, 128))
    zarr.create_array("slide.zarr", data=slide, chunks=(128, 128))
    for name in ("slide.tif", "slide.zarr"):
        ommatid_command("count", name, "-o", name[6:], "--ring", 3, "--scale", 1.4)
    tiled, chunked = (pd.read_csv(f"{name}/objects.csv").drop(columns="image") for name in ("tif", "zarr"))
    assert (len(tiled), tiled.equals(chunked)) == (pytest.approx(14 * 20, rel=0.02), True)


def test_classes_have_rows_and_pieces_can_stay_whole(run):
    run(*COUNT, "-o", "out", *ASSAY, "--by", "well,class", "--separate", "none")
    summary = pd.read_csv("out/summary.csv").set_index(["well", "class"])
    objects = pd.read_csv("out/objects.csv")
    assert summary["count"][summary["count"] > 0].to_dict() == objects.groupby(["well", "class"]).size().to_dict()
    labels = read_image("out/labels/A1_s1.tif").pixels
    assert labels.max() == ndimage.label(labels, np.ones((3, 3)))[1] < 20


def test_one_table_takes_the_options_that_it_can_hold(ommatid_command):
    write_image("labels.tif", FIELDS["A1_s1"].nuclei)
    assert ommatid_command("measure", "labels.tif", "-o", "t.csv", "--keep", "area>380").status == 0
    assert len(pd.read_csv("t.csv")) == np.sum(np.bincount(FIELDS["A1_s1"].nuclei.ravel())[1:] > 380)
    assert "is for a folder" in ommatid_command("measure", "labels.tif", "-o", "t.csv", "--by", "class").err
    assert "goes with one table" in ommatid_command("measure", "labels.tif", "-o", "out", "--counts", "c.csv").err
