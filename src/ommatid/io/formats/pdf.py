"""Reading the pages of a PDF as images, through PDFium."""

import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import Calibration
from ommatid.images.image import Image
from ommatid.io.formats.failures import check_size, reading
from ommatid.io.formats.stored import FileParts, Stored

# A page that is more than one scan is drawn at this resolution.
DRAWN_DPI = 300
_POINTS_AN_INCH = 72
# PDFium must never be called from two threads at once, even for different files.
_PDFIUM = threading.RLock()


def is_pdf(head: bytes) -> bool:
    """Say whether a file that starts with these bytes is a PDF."""
    return head.startswith(b"%PDF-")


def read_pdf(path: Path, dpi: float | None = None) -> FileParts[Stored]:
    """Return a part for each page. One that is more than a scan is drawn at this ``dpi``."""
    import pypdfium2

    with _PDFIUM:
        try:
            document = pypdfium2.PdfDocument(path)
        except pypdfium2.PdfiumError as error:
            if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
                raise InputError(f"{path} needs a password; save a copy without one") from error
            raise
        return FileParts(len(document), _pages(document, path, dpi or DRAWN_DPI))


def _pages(document: Any, path: Path, dpi: float) -> Iterator[Stored]:
    try:
        for number in range(len(document)):
            with _PDFIUM, reading(path):
                page = document[number]
                image = _scan(page, path) or _drawn(page, path, dpi)
                page.close()
            yield Stored(image)
    finally:
        with _PDFIUM:
            document.close()


def _scan(page: Any, path: Path) -> Image | None:
    """If the page shows one image and nothing else, that image at its own resolution, turned as it is shown."""
    from pypdfium2 import raw

    def is_visible(content: Any) -> bool:
        """Text recognition lays invisible text over a scan."""
        is_text = content.type == raw.FPDF_PAGEOBJ_TEXT
        return not (is_text and raw.FPDFTextObj_GetTextRenderMode(content) == raw.FPDF_TEXTRENDERMODE_INVISIBLE)

    # A form only groups other contents.
    visible = [
        content for content in page.get_objects() if content.type != raw.FPDF_PAGEOBJ_FORM and is_visible(content)
    ]
    if len(visible) != 1 or visible[0].type != raw.FPDF_PAGEOBJ_IMAGE or visible[0].level > 0:
        return None
    scan = visible[0]
    matrix = scan.get_matrix()
    turned = abs(matrix.b) > abs(matrix.a)
    askew = (matrix.a, matrix.d) if turned else (matrix.b, matrix.c)
    if max(map(abs, askew)) > 0.01:
        return None

    columns, rows = scan.get_px_size()
    if turned:
        columns, rows = rows, columns
    left, bottom, right, top = scan.get_bounds()
    width, height = right - left, top - bottom
    if min(width, height) <= 0:
        return None
    dpi = (columns / width * _POINTS_AN_INCH, rows / height * _POINTS_AN_INCH)

    # Drawing the page, with one point for each of the scan's pixels, applies its colours and masks as a viewer does.
    check_size(path, (rows, columns), 3)
    # A viewer shows only what lies within the page's crop box.
    shown = np.subtract(page.get_bbox(), [left, bottom] * 2) * ([columns / width, rows / height] * 2)
    first_column, first_row, last_column, last_row = np.rint(shown).clip(0, [columns, rows] * 2).astype(int).tolist()
    if first_column >= last_column or first_row >= last_row:
        return None
    in_pixels = matrix.translate(-left, -bottom).scale(columns / width, rows / height)
    scan.set_matrix(in_pixels.translate(-first_column, -first_row))
    columns, rows = last_column - first_column, last_row - first_row
    page.set_mediabox(0, 0, columns, rows)
    page.set_cropbox(0, 0, columns, rows)
    rotation = page.get_rotation()
    page.set_rotation(rotation)  # This makes PDFium take up the new size.
    if rotation in (90, 270):
        dpi = dpi[::-1]
    return Image(_render(page, 1), "YXS", "PDF", Calibration(dpi))


def _drawn(page: Any, path: Path, dpi: float) -> Image:
    scale = dpi / _POINTS_AN_INCH
    width, height = page.get_size()
    check_size(path, (math.ceil(height * scale), math.ceil(width * scale)), 3)
    return Image(_render(page, scale), "YXS", "PDF", Calibration((dpi, dpi)))


def _render(page: Any, scale: float) -> np.ndarray:
    bitmap = page.render(scale=scale, rev_byteorder=True, draw_annots=False)
    pixels = bitmap.to_numpy()[..., :3].copy()
    bitmap.close()
    return pixels
