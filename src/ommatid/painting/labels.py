"""The strokes on one image, and the ordinary label image that holds them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.io.formats.reading import read_parts
from ommatid.io.formats.tiff.writing import write_tiff_pages
from ommatid.io.write import write_image
from ommatid.painting.pictures import Picture
from ommatid.painting.settings import MOST_CLASSES

SUFFIXES = (".png", ".tif")


class LabelFile:
    """Of the file whose path is ``stem`` and a suffix. It need not exist yet.

    Attributes
    ----------
    planes : list of ndarray of uint8
        For each of the picture's, with 0 where nothing is painted. They are changed in place.
    is_saved : bool
        Whether the file holds what they do.
    """

    def __init__(self, stem: Path, picture: Picture) -> None:
        self.path = Path(f"{stem}{SUFFIXES[len(picture.planes) > 1]}")
        self._pages = [_blank(page) for page in picture.pages]
        self.planes = [plane for page in self._pages for plane in page.planes()]
        self.is_saved = True
        self._stamp: object = None
        self.follow_file()

    def follow_file(self) -> bool:
        """Read the file if another program has changed it, so that saving undoes none of that. Says if it had."""
        stamp = self._stamp_now()
        if stamp == self._stamp:
            return False
        stored = self._read() if stamp else [0] * len(self.planes)
        for plane, values in zip(self.planes, stored, strict=True):
            plane[...] = values
        self._stamp = stamp
        return True

    def save(self) -> None:
        """When this returns, the strokes are on the disk."""
        if len(self._pages) == 1:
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
    """Zeros take no memory until they are painted on."""
    pixels = np.zeros(page.stack_shape + page.size, np.uint8)
    return replace(Image(pixels, page.stack_axes + "YX"), calibration=page.calibration)
