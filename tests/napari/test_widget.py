"""These need a screen, such as Xvfb, and the group napari-tests."""

import time

import napari
import numpy as np
import pytest
from magicgui import widgets
from movies import dividing
from qtpy.QtWidgets import QApplication
from scenes import dice, discs, photograph, strokes_on

import ommatid

pytestmark = pytest.mark.usefixtures("brief")
MASK = discs(0, radius=9) > 0
IMAGE = photograph(MASK, 0)


@pytest.fixture
def viewer():
    viewer = napari.Viewer()
    yield viewer
    viewer.close()


def open_widget(viewer):
    """Through the plugin's manifest, as the menu does."""
    return viewer.window.add_plugin_dock_widget("ommatid")[1]


def wait_for(widget, status):
    deadline = time.monotonic() + 120
    while status not in widget.status.value:
        assert time.monotonic() < deadline, widget.status.value
        QApplication.processEvents()
        time.sleep(0.01)


def test_painting_undoing_and_saving(viewer, tmp_path, monkeypatch):
    widget = open_widget(viewer)
    viewer.add_image(IMAGE)
    strokes = viewer.add_labels(strokes_on(MASK + 1) % 2)
    widget.live.value = True
    wait_for(widget, "two labels")

    strokes.brush_size = 5
    strokes.paint(np.argwhere(discs(0, radius=2))[0], 2)
    wait_for(widget, "Up to date")
    result = viewer.layers["ommatid result"]
    assert dice(result.data == 2, MASK) > 90
    assert viewer.layers.selection.active is strokes
    assert widget.strokes.choices == (strokes,)

    monkeypatch.setattr(widgets, "show_file_dialog", lambda *_, **__: str(tmp_path / "my.model"))
    widget.save.clicked.emit(True)
    np.testing.assert_array_equal(ommatid.load(tmp_path / "my.model").apply(IMAGE), result.data)

    strokes.undo()
    wait_for(widget, "two labels")
    assert not widget.save.enabled


def test_one_painted_plane_serves_a_stack_in_colour(viewer):
    masks = np.array([MASK, MASK.T, MASK[::-1]])
    viewer.add_image(np.array([np.dstack([photograph(mask, 1)] * 3) for mask in masks]), rgb=True)
    viewer.add_labels(np.array([0 * MASK, strokes_on(MASK.T + 1), 0 * MASK]))
    widget = open_widget(viewer)
    widget.live.value = True
    wait_for(widget, "Up to date")
    assert dice(viewer.layers["ommatid result"].data == 2, masks) > 90


def test_labels_of_another_size_are_named(viewer):
    viewer.add_image(IMAGE)
    viewer.add_labels(strokes_on(MASK + 1)[:50])
    widget = open_widget(viewer)
    widget.live.value = True
    wait_for(widget, "is 96x50 but")
    assert widget.model is None


def test_tracks_open_in_a_tracks_layer(viewer):
    tracks = ommatid.track(ommatid.Objects.from_labels(dividing()[0], axes="TYX"))
    layer = viewer.add_tracks(**tracks.to_napari())
    assert (len(layer.data), len(layer.graph)) == (len(tracks.objects), 6)
