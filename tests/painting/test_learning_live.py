"""From strokes and boxes to overlays and results, through the server."""

import io
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from scenes import dice, discs, photograph

import ommatid
from ommatid.io import Image, read_image, read_stack, write_image
from ommatid.io.open import AxisOptions, open_stack
from ommatid.objects.classes import ObjectClasses
from ommatid.painting.overlay import Overlays
from ommatid.training.session import Session

GROUND, DISC = [(150, 40), (250, 40)], [(83, 204), (89, 204)]
MASK = discs(0, (320, 320), 14, 9) > 0


def paint_both(client, **where):
    assert not client.paint(1, *GROUND, **where)
    assert not client.paint(2, *DISC, **where)
    return client.settled()


def overlay(client, shape, **where):
    """The classes and the doubt, put together from their tiles."""
    rows = []
    for row, top in enumerate(range(0, shape[0], 512)):
        tiles = [client.get("overlay", row=row, column=column, **where) for column in range(-(-shape[1] // 512))]
        rows.append([np.frombuffer(tile.content, np.uint8).reshape(min(512, shape[0] - top), -1, 2) for tile in tiles])
    return np.moveaxis(np.vstack([np.hstack(row) for row in rows]), 2, 0)


def test_the_settled_overlay_is_what_apply_gives(serve, images):
    large = np.tile(photograph(MASK, 5), (2, 4))[:601, :1101]
    write_image(images / "large.png", large)
    client = serve(images)
    client.paint(1, *GROUND)
    assert client.settled()["model"]["phase"] == "waiting"
    assert paint_both(client)["model"]["phase"] == "settled"

    classes, doubt = overlay(client, large.shape, image=2)
    model = ommatid.load("images-painted/strokes.model")
    np.testing.assert_array_equal(classes, model.apply(large))
    chances = np.sort(model.probabilities(large), axis=2)
    np.testing.assert_allclose(doubt, 255 * chances[..., 0] / chances[..., 1], atol=1.5)
    assert dice(classes[:320, :320] == 2, MASK) > 90
    assert len(client.get("overlay", image=2, column=2, level=2).content) == 128 * 20 * 2


def test_a_reopened_project_shows_its_model_without_training_unless_the_strokes_changed(serve, images, monkeypatch):
    client = serve(images)
    paint_both(client)
    before = overlay(client, MASK.shape, image=0)
    client.close()

    with monkeypatch.context() as patch:
        patch.setattr(Session, "add_image", None)
        client = serve(images)
        assert client.settled()["model"]["phase"] == "settled"
        np.testing.assert_array_equal(overlay(client, MASK.shape, image=0), before)
        client.close()

    labels = Path("images-painted/labels/a.png")
    write_image(labels, np.uint8([0, 2, 1])[read_image(labels).pixels])
    client = serve(images)
    client.settled()
    assert dice(overlay(client, MASK.shape, image=0)[0] == 1, MASK) > 90


def test_the_class_that_is_called_background_holds_no_objects(serve, images):
    client = serve(images)
    client.paint(2, *GROUND)
    client.paint(1, *DISC)
    client.settled()
    assert ommatid.load("images-painted/strokes.model").target.ground == 0
    client.edit(kind="class", label=1, name="Discs", colour="#112233")
    client.settled()
    assert ommatid.load("images-painted/strokes.model").target.ground == 1


def words_of(command):
    """As this system's shell would split it. On Windows a backslash is plain, and only double quotes count."""
    if os.name != "nt":
        return shlex.split(command)
    return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', command)]


def test_a_volume_is_shown_as_apply_gives_it(serve, ommatid_command):
    """The dim plane would look like the others if it were standardised by itself."""
    write_image("v.tif", Image(np.array([photograph(MASK, 0), photograph(MASK, 1), photograph(MASK, 2) // 2]), "ZYX"))
    client = serve(Path("v.tif"))
    client.paint(1, *GROUND, plane=0)
    client.paint(2, *DISC, plane=1)
    client.settled()
    ommatid_command("apply", "v-painted/strokes.model", "v.tif", "-o", "odds.tif", "--probabilities")
    odds = read_stack("odds.tif").pixels[2]
    labels, doubt = overlay(client, MASK.shape, image=0, plane=2)
    np.testing.assert_array_equal(labels, 1 + odds.argmax(axis=0))
    np.testing.assert_allclose(doubt, 255 * odds.min(axis=0) / odds.max(axis=0), atol=1.5)
    assert ommatid.load("v-painted/strokes.model").summary.pairs == 2


def test_apply_to_all_does_what_its_command_does(serve, images, ommatid_command):
    (images / "broken; $(x) 'y'.png").write_bytes(b"no picture")
    client = serve(images, Path("my 'project'"))
    client.paint(1, *GROUND)
    client.paint(2, *DISC)
    applying = client.apply("labels")
    assert (applying["written"], applying["failed"]) == (3, 1)
    assert "broken; $(x)" in applying["notes"][0]
    assert dice(read_image("my 'project'/results/a.png").pixels == 2, MASK) > 90

    _, *arguments = words_of(client.get("command", job="labels").json())
    assert "Skipped 3 finished images" in ommatid_command(*arguments).out


def test_the_next_doubt_lies_in_the_image_that_has_something_new(serve, images):
    client = serve(images)
    assert client.post("doubt").json() is None
    paint_both(client)
    image = photograph(discs(1, (320, 320), 14, 9), 1)
    ramp = np.linspace(0, 90, 70)
    image[200:270, 20:90] = photograph(np.zeros((70, 70)), 2) + ramp.astype(np.uint8)
    write_image(images / "sub/c.png", image)

    first, second = client.post("doubt").json(), client.post("doubt").json()
    assert first["image"] == 2
    assert 190 < first["y"] < 280
    assert 20 < first["x"] < 100
    assert second != first


def test_boxes_find_the_others_and_a_rejection_counts(serve, images, ommatid_command):
    image = photograph(MASK, 0)
    image[60:76, 192:208] = photograph(np.ones((16, 16)), 1)
    write_image(images / "a.png", image)
    client = serve(images)
    client.edit("class", label=2, name="=disc, round", colour="#112233")
    for x, y in [(86, 204), (233, 194), (135, 96)]:
        assert not client.edit("box", image=0, label=2, box=[x - 9, y - 9, 18, 18])

    def centres():
        client.wait_for(lambda state: not state["detector"]["learning"])
        finds = client.get("finds", image=0).json()
        assert {find["label"] for find in finds} == {"=disc, round"}
        return np.array([np.add(find["box"][:2], np.divide(find["box"][2:], 2)) for find in finds])

    def is_found(point):
        return np.linalg.norm(centres() - point, axis=1).min() < 4

    assert all(map(is_found, [(173, 276), (56, 233), (200, 68)]))
    client.edit("box", image=0, label=0, box=[191, 59, 18, 18])
    assert is_found((173, 276))
    assert not is_found((200, 68))

    # The user also rejects a disc that the detector goes on finding.
    client.edit("box", image=0, label=0, box=[164, 267, 18, 18])
    shown = len(centres()) + 3
    outcome = client.apply("boxes")
    table = pd.read_csv("images-painted/found.csv").query("image == 'a.png'")
    assert (len(table), table["score"].isna().sum(), outcome["isCurrent"]) == (shown, 3, True)
    assert np.hypot(table["x"] - 164, table["y"] - 267).min() > 6
    assert outcome["totals"][""] == len(pd.read_csv("images-painted/found.csv"))
    _, *arguments = words_of(client.get("command", job="boxes").json())
    assert ommatid_command(*arguments).status == 0
    assert "3 =disc, round" in ommatid_command("detect", "train", images, "images-painted/boxes.csv", "-o", "d").out


def test_a_stack_with_named_channels(serve, tmp_path, ommatid_command):
    masks = [MASK.T, MASK, MASK[::-1]]
    pixels = np.array([[photograph(~mask, 1).T, photograph(mask, 0)] for mask in masks]).astype(np.uint16) * 16
    write_image("stack.tif", Image(pixels, "ZCYX", channel_names=["actin", "DAPI"]))
    client = serve(Path("stack.tif"), channel="dapi")
    described = client.get("describe", image=0).json()
    assert (described["axes"], described["channels"]) == ([["Depth", 3]], ["actin", "DAPI"])
    shown = PIL.Image.open(io.BytesIO(client.get("image", image=0, plane=1, channel=1).content))
    assert dice(np.asarray(shown) > 165, MASK) > 90

    paint_both(client, plane=1)
    assert dice(overlay(client, MASK.shape, image=0, plane=2)[0] == 2, masks[2]) > 90
    assert ommatid.load("stack-painted/strokes.model").channels.names == ["DAPI"]
    assert read_stack("stack-painted/labels/stack.tif").pixels.max(axis=(1, 2)).tolist() == [0, 2, 0]
    assert ommatid_command("train", "stack.tif", "stack-painted/labels", "--scribbles", "-o", "m").status == 0
    assert "is a stack" in client.edit("box", image=0, label=2, box=[5, 5, 20, 20])


@pytest.mark.parametrize("odd", [np.ones((2, 320, 320), np.uint8), np.full((1, 320, 320), 900, np.float32)])
def test_an_image_that_does_not_suit_the_others_is_named_and_keeps_its_strokes(serve, images, odd):
    write_image(images / "odd.tif", Image(odd, "CYX"))
    client = serve(images)
    paint_both(client)
    assert "odd.tif" in client.get("overlay", image=2).text
    assert not client.paint(1, *GROUND, image=2)
    model = client.settled()["model"]
    assert "odd.tif" in model["problem"]
    assert model["phase"] == "settled"
    assert read_image("images-painted/labels/odd.png").pixels.any()


def test_a_model_that_looks_along_three_axes_is_shown_and_counted_as_apply_gives_it(monkeypatch):
    monkeypatch.setattr("ommatid.operators.predict._BLOCK_BYTES", 1e5)
    saved = Path(__file__).parents[1] / "saved" / "operator-volume"
    model, volume = ommatid.load(f"{saved}.safetensors"), np.load(f"{saved}.npz")["input"]
    (frame,) = open_stack(volume, AxisOptions(axes="ZYX")).frames(volumes=True)
    expected = model.apply(volume, axes="ZYX")
    values = tuple(value for (value,) in model.target.values)
    model, overlays = replace(model, object_classes=ObjectClasses((), values)), Overlays()
    for depth in (0, 17, 3):
        shown = overlays.tile(model, frame.at_depth(depth), np.s_[:, :])[..., 0]
        np.testing.assert_array_equal(shown, expected[depth])
    assert model.views.axes == 3
