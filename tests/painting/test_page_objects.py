"""Objects on the page, and the files that "Apply to all" writes: they are the same, and never stale."""

import re
import shlex
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pypdfium2
import pytest
from scenes import balls, dice, discs, page, photograph
from scipy import ndimage

import ommatid
from ommatid.batch.assay_job import AssayJob
from ommatid.demos.plate import CHANNELS, draw_field
from ommatid.io import Image, read_image, read_stack, write_image
from ommatid.training.recipes import FOR_CLASSES

FIELDS = [draw_field((256, 256), 30, 0.3, 0, np.random.default_rng(seed)) for seed in (1, 2)]
CENTRES = np.array(ndimage.center_of_mass(FIELDS[0].nuclei > 0, FIELDS[0].nuclei, range(1, 31)))[:, ::-1].tolist()
GROUND, DISC = [(150, 40), (250, 40)], [(83, 204), (89, 204)]
COUNTED = Path("cells-painted/counted")


@pytest.fixture
def cells(serve):
    """A project on two fields with 30 nuclei each, from the ready-made model."""
    for name, field in zip("ab", FIELDS, strict=True):
        write_image(f"cells/{name}.tif", Image(np.moveaxis(field.pixels, 2, 0), "CYX", channel_names=CHANNELS))
    return serve(Path("cells"), channel="DAPI", start=Path("nuclei"))


@pytest.fixture
def painted(serve, images):
    client = serve(images)
    client.paint(1, *GROUND)
    client.paint(2, *DISC)
    client.settled()
    return client


def shown_labels(client, shape=(256, 256), **where):
    """The label image that the page's outlines enclose."""
    client.settled()
    labels = np.zeros(shape, int)
    for found in client.get("objects", **{"image": 0} | where).json():
        toggles = np.zeros((shape[0], shape[1] + 1), int)
        for ring in re.findall("M([^Z]*)Z", found["path"]):
            corners = np.array(ring.split(), int).reshape(-1, 2)
            for (x, y), (_, next_y) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
                toggles[min(y, next_y) : max(y, next_y), x] += 1
        labels[toggles.cumsum(axis=1)[:, :-1] % 2 == 1] = found["label"] * found["isCounted"]
    return labels


def check_files_are_as_shown(client):
    outcome = client.apply("counts")
    counts = [client.tally(image)["count"] for image in (0, 1)]
    assert (outcome["phase"], outcome["isCurrent"], outcome["totals"][""]) == ("done", True, sum(counts))
    assert pd.read_csv(COUNTED / "summary.csv")["count"].tolist() == counts
    np.testing.assert_array_equal(read_image(COUNTED / "labels/a.tif").pixels, shown_labels(client))


def cut_through(point):
    return (point[0], point[1] - 15), (point[0] + 1, point[1] + 15)


def lonely(count):
    """The centres of the nuclei that lie furthest from any other."""
    distances = np.sort(np.linalg.norm(np.array(CENTRES)[:, None] - CENTRES, axis=2))[:, 1]
    return [CENTRES[number] for number in np.argsort(-distances)[:count]]


def test_edits_change_one_object_and_reach_the_files_through_a_restart(cells, serve, ommatid_command):
    assert cells.tally()["count"] == 30
    first, second, third = lonely(3)
    before = shown_labels(cells)
    assert not cells.change("remove", first, id="removal")
    assert not cells.change("cut", *cut_through(second))
    assert not cells.change("remove", third)
    assert not cells.change("add", third)
    assert cells.tally()["count"] == 30
    after = shown_labels(cells)
    edited = [before[round(y), round(x)] for x, y in (first, second, third)]
    assert set(before[before != after]) - {0} <= set(edited)
    assert dice(after == after[round(third[1]), round(third[0])], before == edited[2]) > 90
    check_files_are_as_shown(cells)

    cells.edit("revert", of="removal")
    assert not cells.get("state").json()["outcomes"][0]["isCurrent"]
    cells.close()
    again = serve(Path("cells-painted"))
    assert again.tally()["count"] == 31
    check_files_are_as_shown(again)
    assert again.settled()["outcomes"][0]["isCurrent"]

    _, *arguments = shlex.split(again.get("command", job="counts").json())
    assert "Skipped 2 finished images" in ommatid_command(*arguments).out
    write_image("other/a.tif", Image(np.moveaxis(FIELDS[1].pixels, 2, 0), "CYX", channel_names=CHANNELS))
    assert "another picture" in ommatid_command("count", "other", "-o", "out", "--model", "cells-painted").err
    assert pd.read_csv("out/summary.csv")["count"].item() == again.tally(1)["count"]


def test_sizes_and_a_region_hold_in_the_page_and_in_the_files(cells):
    assert not cells.edit("region", points=[(0, 0), (150, 0), (150, 256), (0, 256)], id="region")
    in_region = cells.tally()["count"]
    assert in_region == pytest.approx(sum(x < 150 for x, _ in CENTRES), abs=1)
    cells.edit("sizes", sizes={"column": "area", "least": 370, "greatest": 440})
    tally = cells.tally()
    assert 0 < tally["count"] < in_region == sum(tally["histogram"])
    check_files_are_as_shown(cells)
    cells.edit("revert", of="region")
    assert cells.tally()["count"] > tally["count"]
    check_files_are_as_shown(cells)
    assert "too small" in cells.edit("region", points=[(5, 5)])

    x, y = map(round, CENTRES[0])
    measures = cells.get("measures", image=0, x=x, y=y).json()["measures"]
    assert measures["area"] == pytest.approx(np.sum(FIELDS[0].nuclei == 1), rel=0.1)
    assert cells.get("measures", image=0, x=0, y=0).json() is cells.get("measures", image=0, x=999, y=0).json() is None


def test_a_few_examples_classify_the_rest_and_the_model_keeps_that(cells):
    cells.edit("add-class")
    cells.edit("class", label=3, name="Gathered & bright", colour="#00ff00")
    assert "holds no objects" in cells.change("classify", CENTRES[0], label=1)
    for number in np.flatnonzero(FIELDS[0].responds)[:3]:
        assert not cells.change("classify", CENTRES[number], label=3)
    for number in np.flatnonzero(~FIELDS[0].responds)[:3]:
        assert not cells.change("classify", CENTRES[number], label=2)
    responding = [cells.tally(image)["byClass"]["3"] for image in (0, 1)]
    assert responding == pytest.approx([field.responds.sum() for field in FIELDS], abs=3)
    assert cells.apply("counts")["totals"]["Gathered & bright"] == sum(responding)

    cells.edit("class", label=2, name="Object", colour="#ff0000", is_counted=False)
    assert cells.tally(1)["count"] == responding[1]
    check_files_are_as_shown(cells)
    model = ommatid.load("cells-painted/objects.model")
    assert (
        model.find_objects(read_image("cells/b.tif")).table["class"].tolist() == ["Gathered & bright"] * responding[1]
    )
    assert "told apart by their measures" in model.describe()["Counted classes"]
    with pytest.raises(ommatid.InputError, match="which this image lacks"):
        model.find_objects(FIELDS[0].pixels[..., 0])

    assert "a class of the model" in cells.edit("remove-class", label=2)
    cells.edit("remove-class", label=3)
    assert cells.tally(1)["byClass"] == {"2": 30}


@pytest.mark.slow
def test_corrections_survive_new_strokes_and_a_lesson_can_be_taken_back(painted, monkeypatch):
    monkeypatch.setitem(FOR_CLASSES, "quick", replace(FOR_CLASSES["quick"], steps=150, crop=64))
    count = painted.tally()["count"]
    assert not painted.change("remove", (173, 276))
    painted.paint(2, (135, 96))
    assert painted.tally()["count"] == count - 1
    before = Path("images-painted/strokes.model").read_bytes()

    painted.post("learn")
    painted.wait_for(lambda state: state["lessons"]["count"] == 1)
    assert painted.settled()["model"]["findsObjects"]
    labels = shown_labels(painted, (320, 320))
    assert labels[276, 173] == 0
    assert dice(labels, discs(0, (320, 320), 14, 9)) > 85
    assert "strokes cannot correct" in painted.paint(1, (5, 5))
    assert painted.apply("counts")["totals"][""] == sum(painted.tally(image)["count"] for image in range(3))

    painted.post("unlearn")
    assert (painted.tally()["count"], painted.settled()["model"]["findsObjects"]) == (count - 1, False)
    assert Path("images-painted/strokes.model").read_bytes() == before
    assert not Path("images-painted/objects.model").exists()


def test_painted_classes_have_their_names_and_their_counts(serve, images, ommatid_command):
    image = read_image(images / "a.png").pixels.copy()
    image[60:72, 100:112] = image[130:142, 20:32] = 5
    write_image(images / "a.png", image)
    client = serve(images)
    client.edit("add-class")
    client.edit("class", label=3, name="Debris", colour="#00ff00")
    for label, points in enumerate([GROUND, DISC, [(103, 65), (108, 66)]], 1):
        client.paint(label, *points)
    tally = client.tally()
    assert tally["byClass"]["3"] == 2
    assert client.apply("counts")["totals"]["Debris"] == 2
    options = "-o", "found", "--counts", "counts.csv"
    ommatid_command("apply", "images-painted/strokes.model", images, *options)
    assert list(pd.read_csv("counts.csv")) == ["image", "count", "class Object", "class Debris"]

    client.edit("class", label=3, name="Debris", colour="#00ff00", is_counted=False)
    assert client.tally()["count"] == tally["count"] - 2
    done = ommatid_command("apply", "images-painted/strokes.model", images, *options)
    assert "Left out 2 pieces as of a class that is not counted" in done.err
    client.change("remove", (173, 276))
    client.post("learn")
    assert "several classes" in client.wait_for(lambda state: state["lessons"]["problem"])["lessons"]["problem"]


def test_a_volume_is_counted_and_corrected_as_one(serve):
    solids = balls([(10, 20, 20), (12, 20, 38), (10, 60, 50)], (12, 80, 80), 9, 2)
    write_image("v.tif", Image(np.array([photograph(solids, 0)] * 2), "TZYX"))
    client = serve(Path("v.tif"))
    client.paint(1, (5, 70), (30, 70), plane=5)
    client.paint(2, (47, 60), (53, 60), plane=5)
    counts = [client.tally(plane=plane)["count"] for plane in (0, 17)]
    assert not client.change("remove", (50, 60), plane=17)
    assert [client.tally(plane=plane)["count"] for plane in (0, 23)] == [counts[0], counts[1] - 1]
    client.apply("counts")
    labels = read_stack("v-painted/counted/labels/v.tif").pixels
    assert (labels[0, :, 60, 50].any(), labels[1, :, 60, 50].any()) == (True, False)
    np.testing.assert_array_equal(labels[1, 6], shown_labels(client, (80, 80), plane=18))


def test_the_start_is_chosen_on_the_page_or_is_any_model(serve, images, ommatid_command):
    client = serve(images)
    assert "no objects yet" in client.change("remove", (5, 5))
    assert not client.edit("start", is_ready_made=True)
    assert client.tally()["count"] > 10
    assert not client.edit("start", is_ready_made=False)
    assert client.settled()["model"]["phase"] == "waiting"
    client.paint(1, *GROUND)
    assert "has strokes" in client.edit("start", is_ready_made=True)
    client.paint(2, *DISC)
    count = client.tally()["count"]

    mask = ommatid.train(read_image(images / "a.png"), discs(0, (320, 320), 14, 9) > 0, effort="instant")
    mask.save("mask.model")
    for number, start in enumerate(["images-painted/strokes.model", "mask.model"]):
        other = serve(images, Path(f"other-{number}"), start=Path(start))
        assert other.tally()["count"] == pytest.approx(count, abs=1)
        assert not other.paint(1, *GROUND)
        assert other.tally()["count"] == pytest.approx(count, abs=2)
        assert (other.settled()["model"]["problem"], other.apply("labels")["written"]) == ("", 3)
    denoiser = Path(__file__).parents[1] / "saved" / "operator-image.safetensors"
    assert "start from a model of masks" in ommatid_command("paint", images, "-o", "x", "--from", denoiser).err


def test_a_cancelled_run_leaves_no_older_result_and_new_images_appear(painted, images, monkeypatch):
    def names(folder):
        return sorted(path.name for path in Path("images-painted", folder).rglob("[!.]*.*"))

    painted.apply("labels")
    painted.apply("counts")
    painted.paint(2, (135, 96))
    assert [outcome["isCurrent"] for outcome in painted.get("state").json()["outcomes"]] == [False, False]

    began, may_go_on, run = threading.Event(), threading.Event(), AssayJob.run
    with monkeypatch.context() as patch:
        patch.setattr(AssayJob, "run", lambda *given: (run(*given), began.set(), may_go_on.wait(60))[0])
        painted.post("apply", job="counts")
        assert began.wait(60)
        painted.post("cancel")
        may_go_on.set()
        [outcome] = painted.wait_for(lambda state: state["applying"]["phase"] == "idle")["outcomes"]
    assert (outcome["phase"], outcome["files"]) == ("cancelled", [])
    assert names("counted/labels") == ["a.png", "b.tif.outdated", "c.png.outdated"]
    assert all(name.endswith(".outdated") for name in names("results"))

    write_image(images / "0.png", read_image(images / "a.png").pixels)
    (images / "bad.png").write_text("no picture")
    outcome = painted.apply("counts")
    assert (outcome["written"], outcome["failed"], "bad.png" in outcome["notes"][0]) == (4, 1, True)
    assert painted.get("overview").json()["images"][3:] == ["0.png", "bad.png"]
    assert outcome["totals"][""] == sum(painted.tally(image)["count"] for image in range(4))


def test_edited_files_are_kept_and_the_report_opens_without_scripts(painted):
    Path("images-painted/objects.csv").write_text("from an older release")
    painted.apply("counts")
    assert not Path("images-painted/objects.csv").exists()
    table = Path("images-painted/counted/summary.csv")
    table.write_text(table.read_text() + "my own row")
    write_image("images-painted/counted/labels/a.png", np.ones((9, 9), np.uint8))
    outcome = painted.apply("counts")
    assert (outcome["phase"], len(outcome["notes"])) == ("done", 2)
    assert table.with_name("summary.edited.csv").read_text().endswith("my own row")
    assert read_image("images-painted/counted/labels/a.edited.png").pixels.shape == (9, 9)

    report, summary, _ = (painted.http.get(f"outputs/{name}") for name in outcome["files"])
    assert re.match("default-src 'none'.*frame-ancestors 'none'; sandbox", report.headers["content-security-policy"])
    assert (summary.content, "attachment" in summary.headers["content-disposition"]) == (table.read_bytes(), True)


def test_pages_come_out_black_on_white(serve):
    for seed in (0, 1):
        write_image(f"book/{seed}.png", page(seed)[0])
    is_paper = page(0)[1] > 0
    strokes = np.where(ndimage.binary_erosion(is_paper, iterations=2), 1, 2 * ~is_paper).astype(np.uint8)
    client = serve(Path("book"))
    strokes[np.arange(128) % 16 > 0] = 0
    write_image("book-painted/labels/0.png", strokes)
    client.close()
    client = serve(Path("book"))
    for job in ("labels", "pages", "pdf"):
        assert client.apply(job)["written"] == 2
    assert dice(~np.asarray(PIL.Image.open("book-painted/pages/0.tif")), ~is_paper) > 85
    labels = PIL.Image.open("book-painted/results/0.png")
    assert (np.unique(labels).tolist(), "icc_profile" in labels.info) == ([1, 2], True)
    with pypdfium2.PdfDocument("book-painted/pages.pdf") as book:
        assert len(book) == 2


def test_stopping_saves_the_settled_model_and_count_refuses_a_lagging_one(serve, images, ommatid_command):
    client = serve(images)
    client.paint(1, *GROUND)
    client.paint(2, *DISC)
    client.close()
    assert ommatid.load("images-painted/strokes.model").summary.stop == "budget"
    assert ommatid_command("count", images, "-o", "out", "--model", "images-painted").status == 0
    write_image("images-painted/labels/b.png", read_image("images-painted/labels/a.png").pixels)
    assert "has not learned all" in ommatid_command("count", images, "-o", "out", "--model", "images-painted").err


def test_boxes_on_images_whose_axes_are_named(serve):
    plane = photograph(discs(0, (320, 320), 14, 9), 0)
    write_image("two/a.tif", Image(np.array([plane, plane // 2]), "IYX"))
    client = serve(Path("two"), axes="CYX")
    for x, y in [(86, 204), (233, 194), (135, 96)]:
        client.edit("box", image=0, label=2, box=[x - 9, y - 9, 18, 18])
    outcome = client.apply("boxes")
    assert (outcome["failed"], outcome["totals"][""] > 9) == (0, True)
