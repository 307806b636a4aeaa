"""Choose an image and a labels layer, switch on live training, and save the model."""

from functools import partial
from pathlib import Path

import napari
import numpy as np
from magicgui import widgets
from napari.qt.threading import create_worker
from qtpy.QtCore import QTimer

from ommatid.errors import InputError
from ommatid.napari_plugin.live import LiveResult, LiveTraining
from ommatid.operators.model import Operator

# The properties that place a layer in the viewer.
_PLACING = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
RESULT_NAME = "ommatid result"


class PaintingWidget(widgets.Container):
    """The result appears as a labels layer of its own. ``model`` is the one that gave it."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        self._result: napari.layers.Labels | None = None
        self._training: LiveTraining | None = None
        self._followed: napari.layers.Labels | None = None
        self._is_working = False
        self.model: Operator | None = None

        self.image = widgets.ComboBox(label="Image", choices=lambda _: self._layers(napari.layers.Image))
        self.strokes = widgets.ComboBox(label="Strokes", choices=lambda _: self._layers(napari.layers.Labels))
        self.live = widgets.CheckBox(text="Live training")
        # A line of text, since a label would take a layer's name for markup.
        self.status = widgets.TextEdit(value="Add a labels layer. Paint the background with 1, and objects with 2.")
        self.status.read_only = True
        self.save = widgets.PushButton(text="Save the model…", enabled=False)
        super().__init__(widgets=[self.image, self.strokes, self.live, self.status, self.save])

        for control in (self.image, self.strokes, self.live):
            control.changed.connect(self._restart)
        self.save.clicked.connect(self._ask_where_to_save)
        viewer.layers.events.inserted.connect(self.reset_choices)
        viewer.layers.events.removed.connect(self.reset_choices)

    def _layers(self, kind: type[napari.layers.Layer]) -> list[tuple[str, object]]:
        return [
            (layer.name, layer)
            for layer in self._viewer.layers
            if isinstance(layer, kind) and layer is not self._result
        ]

    def _restart(self) -> None:
        if self._training and self._followed:
            self._training.is_stopped = True
            for event in _stroke_events(self._followed):
                event.disconnect(self._offer_soon)
        self._training = self._followed = None
        image, strokes = self.image.value, self.strokes.value
        if not self.live.value:
            self.status.value = "Live training is off."
        elif image is None or strokes is None:
            self.status.value = "Choose an image and a labels layer."
        else:
            pixels = np.asarray(image.data[0] if image.multiscale else image.data)
            # Alpha is no colour.
            self._training = LiveTraining(pixels[..., :3] if image.rgb else pixels, is_rgb=image.rgb)
            self._followed = strokes
            for event in _stroke_events(strokes):
                event.connect(self._offer_soon)
            self._offer_strokes()

    def _offer_soon(self) -> None:
        """Offer the strokes a little later, since the layer tells of a stroke before it has written it."""
        QTimer.singleShot(0, self._offer_strokes)

    def _offer_strokes(self) -> None:
        if self._training and self._followed:
            self._training.offer(self._followed.data)
            self._work()

    def _work(self) -> None:
        training = self._training
        if self._is_working or not (training and training.has_work):
            return
        self._is_working = True
        worker = create_worker(training.pictures, _ignore_errors=True, _start_thread=False)
        worker.yielded.connect(partial(self._show, training))
        worker.errored.connect(self._complain)
        worker.finished.connect(self._rest)
        worker.start()

    def _rest(self) -> None:
        self._is_working = False
        self._work()

    def _complain(self, error: Exception) -> None:
        self.status.value = str(error) if isinstance(error, InputError) else f"Unexpected error: {error!r}"

    def _show(self, training: LiveTraining, picture: LiveResult) -> None:
        if training.is_stopped:
            return
        self.model = picture.model
        self.save.enabled = picture.model is not None
        if picture.result is None:
            self.status.value = "Paint with at least two labels."
            return
        self.status.value = "Up to date." if picture.is_settled else "Learning…"
        if self._result is None or self._result not in self._viewer.layers or self._result.ndim != picture.result.ndim:
            self._add_result_layer(picture.result)
        else:
            self._result.data = picture.result

    def _add_result_layer(self, result: np.ndarray) -> None:
        """Under the strokes, which stay selected, so that the brush goes on painting on them."""
        layers, strokes = self._viewer.layers, self.strokes.value
        # The result lies on its image. If that has an axis of channels too, the strokes show where.
        model_layer = self.image.value if self.image.value.ndim == result.ndim else strokes
        placing = {name: getattr(model_layer, name) for name in _PLACING}
        self._result = napari.layers.Labels(
            result, name=RESULT_NAME, opacity=0.35, colormap=strokes.colormap, **placing
        )
        layers.insert(layers.index(strokes), self._result)
        layers.selection.active = strokes

    def _ask_where_to_save(self) -> None:
        path = widgets.show_file_dialog("w", caption="Save the model", filter="*.model")
        if path and self.model:
            try:
                self.model.save(path)
                self.status.value = f"Wrote {Path(path).name}. Use it with: ommatid apply"
            except InputError as error:
                self._complain(error)


def _stroke_events(layer: napari.layers.Labels) -> list:
    """Undo has no event of its own, but it redraws the layer."""
    return [layer.events.paint, layer.events.data, layer.events.set_data]
