"""Writing pages of black and white, as archives keep them: Group 4 TIFF, or a PDF of such pages."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.TiffImagePlugin

from ommatid.images.calibration import Calibration
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike

# A PDF page needs a size, even if its image has no resolution.
_DEFAULT_DPI = (300.0, 300.0)


def write_bilevel(path: PathLike, pages: Iterable[tuple[np.ndarray, Calibration]]) -> None:
    """Write pages of bool (rows, columns), in which True is white. The suffix tells TIFF from PDF."""
    with replacing(path) as partial:
        if Path(path).suffix.lower() == ".pdf":
            _write_pdf(partial, pages, Path(path).stem)
        else:
            _write_tiff(partial, pages)


def _write_tiff(path: Path, pages: Iterable[tuple[np.ndarray, Calibration]]) -> None:
    with PIL.TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for white, calibration in pages:
            # Fax readers expect min-is-white, and one strip a page.
            options = {"dpi": calibration.dpi} if calibration.dpi else {}
            tags = PIL.TiffImagePlugin.ImageFileDirectory_v2()
            tags[PIL.TiffImagePlugin.PHOTOMETRIC_INTERPRETATION] = 0
            tags[PIL.TiffImagePlugin.ROWSPERSTRIP] = len(white)
            for code, tag_type, _, value, _ in calibration.map_tags:
                tags.tagtype[code] = tag_type
                tags[code] = value
            PIL.Image.fromarray(white).save(file, "TIFF", compression="group4", tiffinfo=tags, **options)
            file.newFrame()


def _write_pdf(path: Path, pages: Iterable[tuple[np.ndarray, Calibration]], title: str) -> None:
    for number, (white, calibration) in enumerate(pages):
        dpi = calibration.dpi or _DEFAULT_DPI
        PIL.Image.fromarray(white).save(path, "PDF", append=number > 0, dpi=dpi, title=title)
