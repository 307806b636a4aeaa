"""The painting page in Chromium, beside the time that a forest takes for the same picture."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import read_pairs, timed
from playwright.sync_api import sync_playwright
from scipy import ndimage
from strokes import METHODS

from ommatid.demos.plate import draw_field
from ommatid.io import Image, read_image, write_image

sys.path.append(str(Path(__file__).parents[1] / "tests" / "browser"))
from driving import Painter, Server, launch

STROKES = 12
# Notes when the pointer is lifted, and when all of the overlay in view has first followed that stroke.
WATCH = """async () => {
    const { store } = await import("./store.js");
    const canvas = document.getElementById("canvas");
    const round = store.server.model.round;
    window.followed = new Promise((resolve) => canvas.addEventListener("pointerup", async () => {
        const lifted = performance.now();
        let first = Infinity;
        while (Number(canvas.dataset.version) < first) {
            await new Promise(requestAnimationFrame);
            if (first === Infinity && store.server.model.round > round) first = store.server.model.version;
        }
        resolve((performance.now() - lifted) / 1000);
    }, { once: true }));
}"""
PAN = """async () => {
    const { pan } = await import("./camera.js");
    const times = [];
    for (let frame = 0; frame < 180; frame++) {
        pan(-12, -8);
        times.push(await new Promise(requestAnimationFrame));
    }
    return 1000 * (times.length - 1) / (times.at(-1) - times[0]);
}"""
AT_FULL_SIZE = """async () => (await import("./camera.js")).centreOn([512, 512], 1)"""


def _follow(browser, image, truth, folder):
    """The seconds from each stroke to its overlay, on a view of 1024x1024; and the frames a second in panning."""
    write_image(folder / "image.tif", image)
    server = Server(folder / "image.tif", "--port", 0, cwd=folder)
    try:
        painter = Painter(browser.new_page(viewport={"width": 1024 + 482, "height": 1024 + 51}), server.address)
        painter.page.evaluate(AT_FULL_SIZE)
        rng = np.random.default_rng(0)
        seconds = []
        for number in range(STROKES + 2):
            label = 1 + number % 2
            y, x = rng.choice(np.argwhere(truth[60:950, 20:1000] == label)) + np.array([60, 20])
            painter.page.keyboard.press(str(label))
            painter.page.evaluate(WATCH)
            painter.drag((x - 4.0, float(y)), (x + 4.0, y + 2.0))
            if number == 1:
                painter.wait_until_settled()
            elif number > 1:
                seconds.append(painter.page.evaluate("window.followed"))
                time.sleep(1)  # The next stroke comes while it trains.
        painter.wait_until_settled()
        return seconds, painter.page.evaluate(PAN)
    finally:
        server.kill()


def _opening(browser, image, folder):
    for number in range(1000):
        write_image(folder / "many" / f"{number}.png", image[:64, :64])
    start = time.perf_counter()
    server = Server(folder / "many", "--port", 0, cwd=folder)
    Painter(browser.new_page(), server.address)
    seconds = time.perf_counter() - start
    server.kill()
    return seconds


def compare(data):
    def tiled(plane, side):
        return np.pad(plane, [(0, side - length) for length in plane.shape[:2]] + [(0, 0)] * (plane.ndim - 2), "wrap")

    (membranes, *_), (mask, *_) = read_pairs(data, "membranes", "test")
    cells, classes = (read_image(data / "strokes" / "cells" / name).pixels for name in ("image.png", "truth.png"))
    cases = {
        "1024x1024, grey": (tiled(membranes, 1024), tiled(1 + (mask == 0), 1024)),
        "1024x1024, colour": (tiled(cells, 1024), tiled(classes.clip(max=2), 1024)),
        "10,000x10,000, colour": (tiled(cells, 10_000), tiled(classes.clip(max=2), 1024)),
    }
    rows = [["Image", "Stroke to overlay, median; worst", "A forest on the view", "Panning, frames a second"]]
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for name, (image, truth) in cases.items():
            with tempfile.TemporaryDirectory() as folder:
                seconds, frames = _follow(browser, image, truth, Path(folder))
            view, strokes = image[:1024, :1024], truth * (np.random.default_rng(0).random(truth.shape) < 0.0005)
            _, forest = timed(lambda: METHODS["Random forest"](view, strokes)(view))  # noqa: B023
            ratio = f"{forest / np.median(seconds):.0f} times as long"
            rows.append([name, f"{np.median(seconds):.2f} s; {max(seconds):.2f} s", ratio, f"{frames:.0f}"])
            print(rows[-1], np.round(seconds, 2), flush=True)
        with tempfile.TemporaryDirectory() as folder:
            opening = _opening(browser, membranes, Path(folder))
    return [*rows, ["A folder of 1,000 images, from the command to the page", f"{opening:.1f} s", "", ""]]


# Notes when the pointer is lifted, and when the objects in view and their count have followed.
WATCH_OBJECTS = """async () => {
    const { store } = await import("./store.js");
    const version = store.server.objects.version;
    const canvas = document.getElementById("canvas");
    window.followed = new Promise((resolve) => canvas.addEventListener("pointerup", async () => {
        const lifted = performance.now();
        const hasFollowed = () => store.server.objects.version > version && store.server.model.phase === "settled";
        while (!(hasFollowed() && store.isShown)) await new Promise(requestAnimationFrame);
        resolve((performance.now() - lifted) / 1000);
    }, { once: true }));
}"""


def _edit_objects(browser, side, folder):
    """Return the count, and the seconds from each edit and from each example of a class until all is shown."""
    field = draw_field((1024, 1024), 500, 0.3, 0, np.random.default_rng(0))
    pixels = np.tile(np.moveaxis(field.pixels, 2, 0), (1, side // 1024, side // 1024))
    write_image(folder / "image.tif", Image(pixels, "CYX"))
    centres = np.array(ndimage.center_of_mass(field.nuclei > 0, field.nuclei, range(1, 30)))[:, ::-1].tolist()
    server = Server(folder / "image.tif", "--port", 0, "--from", "nuclei", "--channel", 0, cwd=folder)
    try:
        painter = Painter(browser.new_page(viewport={"width": 1024 + 482, "height": 1024 + 51}), server.address)
        painter.page.evaluate(AT_FULL_SIZE)
        painter.page.get_by_text("Add a class").click()
        painter.wait_until_settled()

        def seconds(key, *points):
            painter.page.keyboard.press(key)
            painter.page.evaluate(WATCH_OBJECTS)
            painter.drag(*points)
            return painter.page.evaluate("window.followed")

        edits = []
        for x, y in centres[:5]:
            edits += [seconds("r", (x, y)), seconds("a", (x, y))]
            edits += [seconds("k", (x, y - 16), (x, y + 16)), seconds("m", (x - 4, y), (x + 4, y))]
        examples = [seconds("t", centre) for centre in centres[5:10]]
        return painter.page.locator("#found").text_content().split()[0], edits, examples
    finally:
        server.kill()


def objects(data):
    rows = [["Image", "Objects", "An edit, median; worst", "An example of a class, median; worst"]]
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for side in (1024, 4096):
            with tempfile.TemporaryDirectory() as folder:
                count, *times = _edit_objects(browser, side, Path(folder))
            rows.append([f"{side}x{side}", count, *(f"{np.median(each):.2f} s; {max(each):.2f} s" for each in times)])
    return rows
