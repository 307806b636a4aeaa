"""Nothing painted is lost, and a project is ordinary files."""

import itertools
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from ommatid import InputError
from ommatid.io import Image, read_image, write_image
from ommatid.io.formats.tiff.writing import write_tiff_pages
from ommatid.painting.brush import covered_places
from ommatid.painting.display import label_tile
from ommatid.painting.labels import LabelFile
from ommatid.painting.opening import open_project

LABELS = Path("images-painted/labels/a.png")
SAVED = Path(__file__).parents[1] / "saved"


def on_disk(path=LABELS):
    return read_image(path).pixels


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-60, 220), st.floats(-60, 150)), min_size=1, max_size=4), st.floats(2, 40))
def test_the_brush_covers_what_is_near_its_path(points, size):
    along = np.concatenate([np.linspace(a, b, 700) for a, b in zip(points, [*points[1:], points[-1]], strict=True)])
    distance, _ = KDTree(along).query(np.indices((90, 160))[::-1].reshape(2, -1).T + 0.5)
    covered = np.isin(np.arange(90 * 160), covered_places(points, size, (90, 160)))
    assert covered[distance < size / 2 - 0.01].all()
    assert not covered[distance > size / 2 + 0.1].any()


def test_a_thin_stroke_shows_at_every_level():
    labels = np.zeros((1030, 701), np.uint8)
    labels[1029, 700] = labels[77, 3] = 2
    tile = np.frombuffer(label_tile(labels, 2, 0, 0), np.uint8).reshape(258, 176)
    assert np.argwhere(tile).tolist() == [[19, 0], [257, 175]]


def test_each_stroke_is_on_the_disk_when_it_is_answered(serve, images, ommatid_command):
    client = serve(images)
    client.paint(1, (150, 40.5), (250, 40.5), size=1)
    assert np.argwhere(on_disk()).tolist() == [[40, x] for x in range(149, 251)]
    client.paint(2, (86, 204))
    client.paint(0, (200, 40), size=10)
    assert on_disk()[[40, 40, 204], [160, 200, 86]].tolist() == [1, 0, 2]

    done = ommatid_command("train", images, LABELS.parent, "--scribbles", "-o", "m", "--effort", "instant")
    assert (done.status, "Left out 2 images without strokes" in done.err) == (0, True)


def test_undo_spares_later_strokes_from_another_tab_and_no_edit_is_done_twice(serve, images):
    client = serve(images)
    client.paint(1, (10, 10), (90, 10), id="first")
    client.paint(2, (50, 10), id="other tab")
    client.paint(1, (10, 10), (90, 10), id="first")
    both = on_disk()
    assert both[10, [20, 50]].tolist() == [1, 2]

    client.edit("revert", of="first", id="undo")
    np.testing.assert_array_equal(on_disk(), both * (both == 2))
    client.edit("revert", of="undo")
    np.testing.assert_array_equal(on_disk(), both)
    assert "too old" in client.edit("revert", of="unknown")


def test_undoing_strokes_in_any_order_leaves_just_the_others(serve, images):
    rng, client = np.random.default_rng(0), serve(images)
    strokes = [(int(rng.integers(3)), rng.integers(5, 25, (2, 2)).tolist()) for _ in range(8)]
    last_ids, is_on = list(map("s{}".format, range(8))), [True] * 8
    for name, (label, points) in zip(last_ids, strokes, strict=True):
        client.paint(label, *points, size=8, id=name)
    for number in rng.integers(8, size=25):
        assert not client.edit("revert", of=last_ids[number])
        last_ids[number], is_on[number] = client.last_id, not is_on[number]
        expected = np.zeros((320, 320), np.uint8)
        for label, points in itertools.compress(strokes, is_on):
            expected.flat[covered_places(points, 8, expected.shape)] = label
        np.testing.assert_array_equal(client.project.labels(0).planes[0], expected)


def test_an_image_whose_last_stroke_is_undone_is_not_painted(serve, images):
    client = serve(images)
    client.paint(1, (5, 5))
    client.edit("revert", of=client.last_id)
    assert (client.get("state").json()["painted"], LABELS.exists()) == ({}, False)


def test_any_class_goes_with_its_marks_and_undo_brings_all_back(serve, images):
    client = serve(images)
    client.edit("add-class")
    for label in (1, 2, 3):
        client.paint(label, (10 * label, 10))
    client.edit("box", image=1, label=2, box=[5, 5, 20, 20])
    client.edit("class", label=2, name="Pore", colour="#123456", id="renaming")
    before, strokes = client.get("state").json(), on_disk()

    assert not client.edit("remove-class", label=2, id="removal")
    after = client.get("state").json()
    assert ([each["value"] for each in after["classes"]], after["boxes"]) == ([1, 3], [])
    np.testing.assert_array_equal(on_disk(), strokes * (strokes != 2))
    client.edit("revert", of="removal")
    after = client.get("state").json()
    assert (after["classes"], after["boxes"]) == (before["classes"], before["boxes"])
    np.testing.assert_array_equal(on_disk(), strokes)
    client.edit("revert", of="renaming")
    assert client.get("state").json()["boxes"][0]["label"] == "Object"


@pytest.mark.parametrize("cause", ["is another picture now", "is missing", "cannot be read"])
@pytest.mark.parametrize("restarts", [False, True])
def test_marks_leave_with_their_picture_and_come_back_with_it(serve, images, cause, restarts):
    def after(change):
        nonlocal client
        if restarts:
            client.close()
        change()
        client = serve(images) if restarts else client
        client.post("review").raise_for_status()
        return client.settled()

    client, picture = serve(images), read_image(images / "a.png").pixels
    client.paint(1, (150, 40), (250, 40))
    client.paint(2, (86, 204))
    client.paint(1, (5, 5), image=1)
    client.edit("box", image=0, label=0, box=[5, 5, 20, 20])
    strokes = on_disk()
    changes = {
        "is another picture now": lambda: write_image(images / "a.png", picture.T),
        "is missing": (images / "a.png").unlink,
        "cannot be read": lambda: (images / "a.png").write_text("half a file"),
    }
    state = after(changes[cause])
    assert state["notes"][0].startswith(f"a.png {cause}.")
    assert (len(state["painted"]), state["boxes"], state["model"]["phase"]) == (1, [], "waiting")
    assert not Path("images-painted/strokes.model").exists()

    # The same pixels in other bytes are the same picture.
    state = after(lambda: PIL.Image.fromarray(picture).save(images / "a.png", compress_level=0))
    assert (len(state["boxes"]), state["notes"], state["model"]["phase"]) == (1, [], "settled")
    np.testing.assert_array_equal(on_disk(), strokes)


def test_a_name_that_starts_with_a_space_keeps_its_boxes(serve, images):
    (images / "a.png").rename(images / " a.png")
    client = serve(images)
    client.edit("box", image=client.project.pictures.numbers[" a.png"], label=0, box=[5, 5, 20, 20])
    client.close()
    assert serve(images).get("state").json()["boxes"][0]["image"] == " a.png"


def test_a_full_disk_is_reported_and_the_stroke_is_saved_later(serve, images, monkeypatch):
    def fail(self):
        raise InputError("No space left on device")

    client = serve(images)
    stroke = {"id": "one", "image": 0, "plane": 0, "label": 1, "size": 3, "points": [[5, 5]]}
    with monkeypatch.context() as patch:
        patch.setattr(LabelFile, "save", fail)
        assert client.send("stroke", **stroke).status_code == 507
    assert not client.edit("stroke", **stroke)
    assert on_disk()[5, 5] == 1


def test_what_another_program_paints_meanwhile_stays(serve, images):
    client = serve(images)
    client.paint(1, (5, 5))
    edited = on_disk().astype(np.uint16)
    edited[100, 100] = 4
    write_image(LABELS, edited)
    client.paint(2, (50, 50))
    assert on_disk()[[5, 50, 100], [5, 50, 100]].tolist() == [1, 2, 4]
    assert len(client.get("state").json()["classes"]) == 3


@pytest.mark.parametrize("labels", [np.ones((9, 9), np.uint8), np.full((320, 320), 255, np.uint8)])
def test_labels_that_do_not_fit_are_named_and_never_overwritten(serve, images, labels):
    serve(images).close()
    write_image(LABELS, labels)
    client = serve(images)
    assert str(LABELS) in client.paint(1, (5, 5))
    assert not client.paint(1, (5, 5), image=1)
    np.testing.assert_array_equal(on_disk(), labels)


def test_bad_files_are_named_and_the_rest_work_even_under_one_stem(serve, images):
    (images / "b.tif").write_bytes(b"")
    write_image(images / "a.tif", np.zeros((4, 4), np.uint8))
    client = serve(images)
    assert [client.get("describe", image=number).status_code for number in range(4)] == [200, 200, 400, 200]
    assert "b.tif is empty" in client.get("state").json()["problems"]["2"]
    client.paint(1, (5, 5))
    client.paint(2, (1, 1), image=1)
    client.close()
    write_image(images / "a.bmp", np.zeros((320, 320), np.uint8))
    project = serve(images).project
    assert [project.labels(number).planes[0].max() for number in range(3)] == [0, 1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name.")
def test_a_name_that_is_no_unicode(serve, images):
    (images / "a.png").rename(images / os.fsdecode(b"M\xfcller.png"))
    client = serve(images)
    name = client.get("overview").json()["images"][1]
    assert not client.paint(1, (5, 5), image=1, name=name)
    assert not client.edit("box", image=1, name=name, label=2, box=[5, 5, 20, 20])
    client.close()
    state = serve(images).get("state").json()
    assert (state["painted"], state["boxes"][0]["image"]) == ({"1": [0]}, name)


def test_pages_of_different_sizes(serve, tmp_path, ommatid_command):
    pages = [Image(np.random.default_rng(0).integers(0, 255, size, np.uint8), "YX") for size in [(40, 50), (70, 30)]]
    write_tiff_pages("book.tif", pages, 0)
    client = serve(Path("book.tif"))
    client.paint(1, (5, 60), plane=1)
    client.paint(2, (45, 5), plane=0)
    client.close()
    planes = serve(Path("book.tif")).project.labels(0).planes
    assert (planes[0][5, 45], planes[1][60, 5]) == (2, 1)
    assert ommatid_command("train", "book.tif", "book-painted/labels", "--scribbles", "-o", "m").status == 0


def test_classes_and_boxes(serve, images):
    client = serve(images)
    client.edit("add-class")
    client.edit("box", image=2, label=3, box=[300, -5, 40, 20.04], id="box")
    assert not client.edit("class", label=3, name=' <b>"Zellkern", ä ', colour="#00ff00")
    assert "would be called" in client.edit("class", label=3, name="object", colour="#00ff00")
    assert "too small" in client.edit("box", image=0, label=2, box=[400, 5, 20, 20])
    client.close()

    client = serve(images)
    state = client.get("state").json()
    assert state["classes"][2] == {"name": '<b>"Zellkern", ä', "colour": "#00ff00", "value": 3, "is_counted": True}
    assert state["boxes"] == [{"image": "sub/c.png", "label": '<b>"Zellkern", ä', "box": [300, 0, 20, 15]}]
    client.edit("unbox", image=2, box=[300, 0, 20, 15], id="removal")
    assert not client.edit("remove-class", label=3)
    assert "removed" in client.paint(3, (5, 5))
    client.edit("revert", of="removal")
    assert len(client.get("state").json()["boxes"]) == 1


def test_a_project_moves_with_its_images_and_outlasts_changes_among_them(serve, images, tmp_path):
    client = serve(images)
    client.paint(1, (5, 5), image=2)
    client.edit("box", image=1, label=2, box=[5, 5, 20, 20])
    client.close()
    for name in ("images", "images-painted"):
        shutil.move(name, tmp_path / "moved" / name)
    Path("moved/images/b.tif").unlink()

    client = serve(Path("moved/images-painted"))
    assert client.get("state").json()["painted"] == {"1": [0]}
    # This stroke has waited in a browser since the image had another number.
    assert not client.paint(2, (9, 9), image=2, name="sub/c.png")
    assert on_disk("moved/images-painted/labels/sub/c.png")[[5, 9], [5, 9]].tolist() == [1, 2]
    client.edit("box", image=0, label=2, box=[5, 5, 20, 20])
    assert "b.tif" in next(Path("moved/images-painted/set-aside").rglob("boxes.csv")).read_text()


def test_a_project_among_its_images_is_none_of_them(serve, images, ommatid_command):
    client = serve(images, images / "project")
    client.paint(1, (150, 40), (250, 40))
    client.paint(2, (86, 204))
    client.settled()
    assert "Wrote 3 images" in ommatid_command("apply", images / "project/strokes.model", images, "-o", "out").out


def test_a_project_of_format_1_opens(serve, tmp_path):
    shutil.copytree(SAVED / "painted-format-1", tmp_path, dirs_exist_ok=True)
    client = serve(tmp_path / "project")
    state = client.settled()
    assert [own["name"] for own in state["classes"]] == ["Background", "Disc"]
    assert [box["label"] for box in state["boxes"]] == ["Disc", "background"]
    assert np.unique(client.project.labels(0).planes[0]).tolist() == [0, 1, 2]
    assert state["model"]["phase"] == "settled"


def test_what_is_refused_at_the_start(serve, images, ommatid_command):
    def refusal(*arguments):
        done = ommatid_command("paint", *arguments, "--no-browser")
        assert (done.status, done.err.count("\n")) == (1, 1)
        return done.err

    client = serve(images)
    assert "open in another" in refusal(images, "--port", 0)
    assert "in use" in refusal(images, "-o", "other", "--port", client.address.port)
    client.close()
    assert "does not exist" in refusal("nowhere", "--port", 0)
    assert "no ommatid project" in refusal(images, "-o", images / "sub", "--port", 0)
    assert "is the project of" in refusal(images / "sub", "-o", "images-painted", "--port", 0)
    assert "channel is 'red'" in refusal(images, "-o", "third", "--channel", "red", "--port", 0)

    file = Path("images-painted/ommatid-project.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 3, "classes": None}))
    with pytest.raises(InputError, match="from a newer ommatid"), open_project(images):
        pass
    file.write_text("{")
    assert "is damaged" in refusal(images, "--port", 0)
    assert file.read_text() == "{"
