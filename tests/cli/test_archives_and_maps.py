"""Documents of many pages, results of one bit, maps, and results that people can see."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pypdfium2
import pytest
import tifffile
from matplotlib.figure import Figure
from scenes import page

import ommatid
from ommatid.io import read_image, write_image

SAVED = Path(__file__).parents[1] / "saved"
MODEL = SAVED / "operator-mask.safetensors"
SCANS = [page(0, (90, 120))[0], page(1, (150, 70))[0], page(2, (90, 120))[0]]
DPI = [300, 150, 200]


def expected():
    return ommatid.load(MODEL).apply(SCANS)


def write_pdf(path, rotation=0):
    """Each page is one scan, stored without loss."""
    document = pypdfium2.PdfDocument.new()
    for scan, dpi in zip(SCANS, DPI, strict=True):
        height, width = np.multiply(scan.shape, 72 / dpi)
        image = pypdfium2.PdfImage.new(document)
        image.set_bitmap(pypdfium2.PdfBitmap.from_pil(PIL.Image.fromarray(scan)))
        image.set_matrix(pypdfium2.PdfMatrix().scale(width, height))
        sheet = document.new_page(width, height)
        sheet.insert_obj(image)
        sheet.gen_content()
        sheet.set_rotation(rotation)
    document.save(path)


def write_tiff(path, scans=SCANS):
    with tifffile.TiffWriter(path) as file:
        for scan, dpi in zip(scans, DPI, strict=True):
            file.write(scan, resolution=(dpi, dpi), metadata=None)


def pages_of(path):
    with PIL.Image.open(path) as file:
        return [(np.array(own.convert("L")), round(own.info["dpi"][0])) for own in PIL.ImageSequence.Iterator(file)]


@pytest.mark.parametrize("options", [[], ["--format", "g4"]])
@pytest.mark.parametrize(("name", "write"), [("book.pdf", write_pdf), ("book.tif", write_tiff)])
def test_each_page_keeps_its_size_and_its_resolution(ommatid_command, name, write, options):
    Path("in").mkdir()
    write(f"in/{name}")
    assert ommatid_command("apply", MODEL, "in", "-o", "out", *options).status == 0
    results, resolutions = zip(*pages_of("out/book.tif"), strict=True)
    assert list(resolutions) == DPI
    for result, wanted in zip(results, expected(), strict=True):
        np.testing.assert_array_equal(result, wanted)
    with tifffile.TiffFile("out/book.tif") as file:
        is_fax = [(own.compression.name, own.bitspersample) == ("CCITTFAX4", 1) for own in file.pages]
    assert is_fax == [bool(options)] * 3


def test_a_pdf_on_request(ommatid_command):
    write_tiff("book.tif")
    assert ommatid_command("apply", MODEL, "book.tif", "-o", "clean.pdf").status == 0
    for sheet, wanted, dpi in zip(pypdfium2.PdfDocument("clean.pdf"), expected(), DPI, strict=True):
        (image,) = sheet.get_objects()
        assert image.get_filters() == ["CCITTFaxDecode"]
        assert sheet.get_size() == pytest.approx(np.multiply(wanted.shape[::-1], 72 / dpi), abs=0.01)
        np.testing.assert_array_equal(image.get_bitmap().to_pil().convert("L"), wanted)


def test_a_turned_page_is_read_upright_and_a_drawn_one_at_300_dpi(ommatid_command):
    write_pdf("turned.pdf", rotation=90)
    ommatid_command("apply", MODEL, "turned.pdf", "-o", "out.tif")
    np.testing.assert_array_equal(pages_of("out.tif")[1][0], ommatid.load(MODEL).apply(np.rot90(SCANS[1], -1)))
    figure = Figure(figsize=(2, 1))
    figure.text(0.1, 0.4, "Type")
    figure.savefig("drawn.pdf")
    drawn = read_image("drawn.pdf")
    assert (drawn.size, drawn.calibration.dpi, drawn.pixels.min()) == ((300, 600), (300, 300), 0)


@pytest.mark.usefixtures("brief")
def test_pages_can_be_trained_on_and_scored(ommatid_command):
    write_pdf("book.pdf")
    write_tiff("truth.tif", expected())
    assert "3 pairs" in ommatid_command("train", "book.pdf", "truth.tif", "-o", "model").out
    assert "Dice 100.0" in ommatid_command("score", MODEL, "book.pdf", "truth.tif").out


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (MODEL, "-o out.png", "cannot hold the 3 pages"),
        (MODEL, "-o out.pdf --probabilities", "black and white"),
        (MODEL, "-o out.png --format g4", "cannot hold Group 4"),
        (SAVED / "operator-image.safetensors", "-o out --format g4", "black and white"),
    ],
)
def test_what_would_be_lost_is_refused(ommatid_command, model, options, cause):
    write_pdf("book.pdf")
    assert cause in ommatid_command("apply", model, "book.pdf", *options.split()).err
    assert [path.name for path in Path().iterdir()] == ["book.pdf"]


def test_a_damaged_pdf(ommatid_command):
    write_pdf("book.pdf")
    Path("book.pdf").write_bytes(Path("book.pdf").read_bytes()[:500])
    assert "book.pdf is truncated or damaged" in ommatid_command("apply", MODEL, "book.pdf", "-o", "out").err


@pytest.mark.parametrize("tile", [None, (32, 32)])
@pytest.mark.parametrize("options", [[], ["--probabilities"], ["--format", "g4"]])
def test_a_result_keeps_its_place_on_the_map(ommatid_command, tile, options):
    tags = [
        (33550, "d", 3, (10.0, 10.0, 0.0), True),
        (33922, "d", 6, (0, 0, 0, 500_000.0, 4_000_000.0, 0), True),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633), True),
    ]
    tifffile.imwrite("map.tif", SCANS[0], tile=tile, extratags=tags, metadata=None)
    ommatid_command("apply", MODEL, "map.tif", "-o", "out.tif", *options)
    with tifffile.TiffFile("map.tif") as source, tifffile.TiffFile("out.tif") as result:
        assert result.geotiff_metadata == source.geotiff_metadata
        assert len(result.pages) == 1


@pytest.mark.parametrize("tile", [None, (32, 32)])
def test_small_numbers_get_colours_and_stay_the_same_numbers(ommatid_command, tile):
    saved = np.load(SAVED / "operator-scribbles.npz")
    model = ommatid.load(SAVED / "operator-scribbles.safetensors")
    tifffile.imwrite("in.tif", saved["input"], tile=tile)
    ommatid_command("apply", SAVED / "operator-scribbles.safetensors", "in.tif", "-o", "out.tif")
    for read in (tifffile.imread, PIL.Image.open, read_image):
        np.testing.assert_array_equal(read("out.tif"), model.apply(saved["input"]))
    with tifffile.TiffFile("out.tif") as file:
        assert (file.imagej_metadata["min"], file.imagej_metadata["max"]) == (2, 5)
        assert file.pages[0].photometric.name == "MINISBLACK"
        assert len(np.unique(file.pages[0].colormap, axis=1).T) == model.target.class_count


def test_pictures_show_each_result_over_its_image(ommatid_command):
    write_image("in/a.png", SCANS[0])
    write_tiff("in/book.tif")
    assert ommatid_command("apply", MODEL, "in", "-o", "out", "--pictures", "in/look").status == 0
    picture = read_image("in/look/a.png").pixels.astype(int)
    target = ommatid.load(MODEL).target
    is_found = read_image("out/a.png").pixels != target.values[target.background]
    np.testing.assert_array_equal(np.ptp(picture, axis=2) > 0, is_found)
    assert np.corrcoef(picture[~is_found, 0], SCANS[0][~is_found])[0, 1] > 0.99
    assert read_image("in/look/book.png").size == (2 * 150 + 8, 2 * 120 + 8)
    assert (
        "Skipped 2 finished"
        in ommatid_command("apply", MODEL, "in", "-o", "out", "--pictures", "in/look", "--resume").out
    )


def test_the_first_class_of_strokes_is_the_white_paper(ommatid_command):
    scan, truth = page(0)
    write_image("scan.png", scan)
    write_image("strokes.png", np.where(np.arange(128)[:, None] % 8 == 0, 1 + (truth == 0), 0).astype(np.uint8))
    ommatid_command("train", "scan.png", "strokes.png", "--scribbles", "--effort", "instant", "-o", "ink.model")
    ommatid_command("apply", "ink.model", "scan.png", "-o", "clean.tif", "--format", "g4")
    assert np.mean((read_image("clean.tif").pixels > 0) == (truth > 0)) > 0.9
