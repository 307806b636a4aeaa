"""The strokes on one image, and the ordinary label image that holds them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.io.formats.reading import read_parts
from ommatid.io.formats.tiff.writing import write_tiff_pages
from ommatid.io.write import write_image
from ommatid.painting.pictures import Picture
from ommatid.projects.settings import MOST_CLASSES

REMEMBERED_EDITS = 1000


@dataclass(eq=False)
class StrokeLayer:
    """One stroke, at rising flat ``places`` of a ``plane``.

    While it ``is_on``, it has ``held`` what lay beneath it. Otherwise it holds its own values.
    """

    plane: int
    places: np.ndarray
    held: np.ndarray
    is_on: bool = False


class LabelFile:
    """Of the file at the first of two ``paths``, or for a stack at the second. It need not exist yet.

    Attributes
    ----------
    planes : list of ndarray of uint8
        For each of the picture's, with 0 where nothing is painted. They are changed in place.
    painted : set of int
        The numbers of those that have strokes.
    is_saved : bool
        Whether the file holds what they do.
    """

    def __init__(self, paths: Sequence[Path], picture: Picture) -> None:
        self.path = paths[len(picture.planes) > 1]
        self._pages = [_blank(page) for page in picture.pages]
        self.planes = [plane for page in self._pages for plane in page.planes()]
        self.painted: set[int] = set()
        self.is_saved = True
        self._layers: deque[StrokeLayer] = deque(maxlen=REMEMBERED_EDITS)
        self._stamp: object = None
        self.follow_file()

    def new_layer(self, plane: int, places: np.ndarray, value: int) -> StrokeLayer:
        """Return a stroke that lies above all others, and has yet to be switched on."""
        self._layers.append(StrokeLayer(plane, places, np.full(len(places), value, np.uint8)))
        return self._layers[-1]

    def switch(self, layer: StrokeLayer) -> np.ndarray:
        """Switch a stroke on or off, and return the values that this has brought to the top.

        Where a later stroke covers it, only what that one holds is changed. So no other stroke loses or gains a pixel.
        """
        if layer not in self._layers:
            raise InputError("that stroke is too old to undo; use the eraser")
        on_top = np.arange(len(layer.places))
        for later in list(self._layers)[self._layers.index(layer) + 1 :]:
            if later.is_on and later.plane == layer.plane:
                _, ours, theirs = np.intersect1d(layer.places[on_top], later.places, True, return_indices=True)
                layer.held[on_top[ours]], later.held[theirs] = later.held[theirs], layer.held[on_top[ours]]
                on_top = np.delete(on_top, ours)
        pixels, values = self.planes[layer.plane].reshape(-1), layer.held[on_top]
        layer.held[on_top], pixels[layer.places[on_top]] = pixels[layer.places[on_top]], values
        layer.is_on = not layer.is_on
        self.painted = self.painted | {layer.plane} if values.any() or pixels.any() else self.painted - {layer.plane}
        self.is_saved = False
        return values

    def follow_file(self) -> bool:
        """Read the file if another program has changed it, so that saving undoes none of that. Says if it had."""
        stamp = self._stamp_now()
        if stamp == self._stamp:
            return False
        stored = self._read() if stamp else [0] * len(self.planes)
        for plane, values in zip(self.planes, stored, strict=True):
            plane[...] = values
        self.painted = {number for number, values in enumerate(stored) if np.any(values)}
        self._layers.clear()
        self._stamp = stamp
        return True

    def save(self) -> None:
        """When this returns, the strokes are on the disk. Without any there is no file."""
        if not self.painted:
            self.path.unlink(missing_ok=True)
        elif len(self._pages) == 1:
            write_image(self.path, self._pages[0])
        else:
            write_tiff_pages(self.path, self._pages, sum(plane.nbytes for plane in self.planes))
        self._stamp = self._stamp_now()
        self.is_saved = True

    def _stamp_now(self) -> object:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino

    def _read(self) -> list:
        stored = [plane for part in read_parts(self.path).items for plane in part.image.planes()]
        if [plane.shape for plane in stored] != [plane.shape for plane in self.planes]:
            raise InputError(
                f"{self.path} does not have the size of its image; restore the image, or move these labels"
            )
        if any(plane.dtype.kind == "f" or plane.min() < 0 or plane.max() > MOST_CLASSES for plane in stored):
            raise InputError(f"{self.path} must hold whole numbers from 0 to {MOST_CLASSES}; save it as labels")
        return stored


def _blank(page: ImageInfo) -> Image:
    """Return an image without strokes. Zeros take no memory until they are painted on."""
    pixels = np.zeros(page.stack_shape + page.size, np.uint8)
    return replace(Image(pixels, page.stack_axes + "YX"), calibration=page.calibration)
