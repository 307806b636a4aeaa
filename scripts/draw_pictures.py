"""Follow the tutorials, and put their pictures into docs/pictures:  python scripts/draw_pictures.py"""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas
import PIL.Image
import pypdfium2
from playwright.sync_api import sync_playwright
from scipy import ndimage

import ommatid
from ommatid.io import read_labels, read_stack

DOCS = Path(__file__).resolve().parents[1] / "docs"


def follow(tutorial):
    """In the current folder, without the painting page."""
    names = {}
    text = (DOCS / "tutorials" / f"{tutorial}.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            if not line.startswith("ommatid paint"):
                subprocess.run([sys.executable, "-m", *shlex.split(line)], check=True)


def save(picture, name):
    picture = picture.convert("RGB")
    picture.thumbnail((1100, 1100))
    picture.save(DOCS / "pictures" / name, quality=85, optimize=True)


def half_cleaned():
    """The top of the third page: as it was scanned, above its result."""
    before = PIL.Image.fromarray(read_stack("book.tif").pixels[2])
    with pypdfium2.PdfDocument("clean.pdf") as book:
        after = book[2].render(scale=150 / 72).to_pil()
    sheet = PIL.Image.new("RGB", (before.width, 380))
    for top, page in ((0, before), (190, after)):
        sheet.paste(page.crop((0, 55, before.width, 245)), (0, top))
    return sheet


def photograph_report():
    """Save the top of the report, as Chromium shows it."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1300, "height": 600})
        page.goto(Path("out/report.html").resolve().as_uri())
        page.screenshot(path=DOCS / "pictures" / "report.png")


@contextlib.contextmanager
def photographed_page(name, *options):
    """Open the painting page on the plate. Save its picture when all that was done on it has been learned."""
    sys.path.append(str(DOCS.parent / "tests" / "browser"))
    from driving import Painter, Server, launch

    server = Server("plate", *options, "--port", 0)
    with sync_playwright() as playwright:
        painter = Painter(launch(playwright).new_page(viewport={"width": 1280, "height": 720}), server.address)
        yield painter
        painter.wait_until_settled()
        painter.page.screenshot(path="page.png")
    server.kill()
    save(PIL.Image.open("page.png"), name)


def photograph_objects():
    """Save the painting page with the ready-made model's objects on the plate, of which some have a class."""
    table = pandas.read_csv("out/objects.csv").query("image == 'B02_s1.tif' and ratio_GFP > 1.5")
    names = "{well}_s{site}_{channel}.tif"
    with photographed_page("objects.jpg", "--names", names, "--channel", "DAPI", "--from", "nuclei") as painter:
        painter.wait_until_settled()
        painter.page.get_by_text("Add a class").click()
        painter.page.get_by_label("Rename Class 3").click()
        painter.page.keyboard.type("Responding\n")
        for point in table[["centroid_x", "centroid_y"]].head(2).to_numpy().tolist():
            painter.paint("t", point)


def photograph_strokes():
    """Save the painting page with a stroke on the background of the first well, and strokes in three nuclei."""
    nuclei = read_labels(min(Path("found").glob("well-*"))).pixels
    table = ommatid.Objects.from_labels(nuclei).to_pandas().query("not touches_border")
    clearance = ndimage.minimum_filter1d(ndimage.distance_transform_edt(nuclei == 0), 80, axis=1, mode="constant")
    row, column = np.argwhere(clearance == clearance[40:-40].max())[0].tolist()
    with photographed_page("painting.jpg") as painter:
        painter.paint(1, (column - 40, row), (column + 40, row))
        for x, y in table[["centroid_x", "centroid_y"]].to_numpy()[:: len(table) // 3 + 1].tolist():
            painter.paint(2, (x - 2, y), (x + 2, y))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        follow("plate")
        photograph_report()
        photograph_objects()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        follow("nuclei")
        photograph_strokes()
        save(PIL.Image.open("drawn/well-4.png").crop((0, 0, 400, 270)).resize((800, 540), 0), "counted.jpg")
        follow("book")
        save(half_cleaned(), "cleaned.jpg")
        follow("time-lapse")
        save(PIL.Image.open("noise.png"), "noise.jpg")
        save(PIL.Image.open("drift.png"), "drift.jpg")
        save(PIL.Image.open("tracked/overlays/aligned.jpg"), "tracks.jpg")
        follow("parts")
        save(PIL.Image.open("drawn/tray-1.png"), "parts.jpg")
        follow("network")
        save(PIL.Image.open("states.png"), "states.png")
