"""Running ``ommatid paint``, and using its page as a person would. The benchmark uses this too."""

import re
import shutil
import subprocess
import sys
import time

from playwright.sync_api import expect

# The first run compiles the kernels.
expect.set_options(timeout=120_000)


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chromium-browser"))


class Server:
    def __init__(self, *arguments, cwd=None):
        command = [sys.executable, "-m", "ommatid", "paint", *map(str, arguments), "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd)
        self.address = next(line for line in self.process.stdout if line.startswith("Open ")).split()[1]
        self.port = int(re.search(r":(\d+)/", self.address)[1])

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Painter:
    """Points are (x, y) in the image's pixels."""

    def __init__(self, page, address):
        self.page = page
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(error))
        page.goto(address)
        self.wait_for_image()

    def wait_for_image(self):
        expect(self.page.locator("#hint")).to_have_text(re.compile(r"^(?!Opening)."))
        self.colours_at()

    def on_screen(self, *points):
        left, top, zoom = self.page.evaluate("""async () => {
            const { camera } = await import("./camera.js");
            const { x, y } = document.getElementById("canvas").getBoundingClientRect();
            return [x + camera.x, y + camera.y, camera.zoom];
        }""")
        return [(left + x * zoom, top + y * zoom) for x, y in points]

    def drag(self, *points, release=True):
        first, *others = self.on_screen(*points)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*point, steps=3)
        if release:
            self.page.mouse.up()

    def paint(self, key, *points):
        """One stroke, after a key that chooses the class or the tool, until the page says that it is saved."""
        self.page.keyboard.press(str(key))
        self.drag(*points)
        self.wait_until_saved()

    def wait_until_saved(self):
        expect(self.page.locator("#saved")).to_have_text("Saved")

    def state(self):
        return self.page.evaluate("async () => (await fetch('api/state')).json()")

    def wait_until_settled(self):
        expect(self.page.locator("#phase")).to_have_text("Up to date")

    def apply(self, job=None):
        """Run a job from the dialog, and return the locator of its status."""
        self.page.get_by_role("button", name="Apply to all").click()
        if job:
            self.page.get_by_label(job).check()
        with self.page.expect_response("**/api/apply*"):
            self.page.get_by_role("button", name="Start", exact=True).click()
        status = self.page.locator("#apply-status")
        expect(status).to_have_text(re.compile("^Done"))
        return status

    def wait_for_colour(self, point, colour):
        deadline = time.monotonic() + 30
        while (shown := self.colours_at(point)[0]) != colour:
            assert time.monotonic() < deadline, shown

    def colours_at(self, *points):
        """What the canvas shows there after the next frames, as RGB."""
        return self.page.evaluate(
            """async (points) => {
                for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
                const canvas = document.getElementById("canvas");
                const { x, y } = canvas.getBoundingClientRect();
                const pixel = ([right, down]) => canvas.getContext("2d").getImageData(right - x, down - y, 1, 1);
                return points.map((point) => [...pixel(point).data].slice(0, 3));
            }""",
            self.on_screen(*points),
        )
