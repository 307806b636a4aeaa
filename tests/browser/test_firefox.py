"""The main jobs in the system's own Firefox. Playwright drives only its own build, so this speaks WebDriver BiDi."""

import json
import shutil
import subprocess
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from browser.driving import Server
from scenes import discs, photograph
from websockets.sync.client import connect

from ommatid.io import write_image

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(FIREFOX is None, reason="Firefox is not installed.")


class Firefox:
    def __init__(self, socket):
        self._socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self._socket.recv(120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def evaluate(self, expression):
        code = f"(async () => JSON.stringify(({expression}) ?? null))()"
        answer = self.send("script.evaluate", expression=code, target={"context": self.context}, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def wait_for(self, name, beginning):
        deadline = time.monotonic() + 120
        while not (text := self.evaluate(f"document.getElementById('{name}').textContent")).startswith(beginning):
            assert time.monotonic() < deadline, text
            time.sleep(0.05)
        return text

    def draw(self, key, *points):
        """Press a key, and drag the mouse through points of the image."""
        camera = self.evaluate("(await import('./camera.js')).camera")
        canvas = self.evaluate("document.getElementById('canvas').getBoundingClientRect()")
        moves = [
            {"type": "pointerMove"}
            | {
                axis: round(canvas[axis] + camera[axis] + camera["zoom"] * at)
                for axis, at in zip("xy", point, strict=True)
            }
            for point in points
        ]
        drag = [moves[0], {"type": "pointerDown", "button": 0}, *moves[1:], {"type": "pointerUp", "button": 0}]
        typing = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        for kind, actions in (("key", typing), ("pointer", drag)):
            source = {"type": kind, "id": kind, "actions": actions}
            self.send("input.performActions", context=self.context, actions=[source])


@pytest.fixture
def firefox(tmp_path):
    (tmp_path / "profile").mkdir()
    command = [FIREFOX, "--headless", "--no-remote", "--profile", tmp_path / "profile", "--remote-debugging-port", "0"]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        address = next(line for line in process.stderr if "WebDriver BiDi listening" in line).split()[-1]
        yield Firefox(stack.enter_context(connect(f"{address}/session", max_size=None)))


def test_painting_correcting_and_counting(firefox, tmp_path, request):
    write_image(tmp_path / "images" / "a.png", photograph(discs(0, (320, 320), 14, 9), 0))
    server = Server("images", "--port", 0, cwd=tmp_path)
    request.addfinalizer(server.kill)
    firefox.send("browsingContext.navigate", context=firefox.context, url=server.address, wait="complete")
    firefox.wait_for("hint", "Paint a short stroke")
    firefox.draw("1", (150, 40), (250, 40))
    firefox.draw("2", (83, 204), (89, 204))
    firefox.wait_for("phase", "Up to date")
    firefox.evaluate("document.getElementById('edit-objects').click()")
    count = int(firefox.wait_for("found", "1").split()[0])
    firefox.draw("r", (173, 276))
    firefox.wait_for("found", f"{count - 1} objects")

    for name in ("open-apply", "apply-start"):
        firefox.evaluate(f"document.getElementById('{name}').click()")
    firefox.wait_for("outcome", f"Done: 1 image, with {count - 1} objects.")
    assert len(pd.read_csv(tmp_path / "images-painted/counted/objects.csv")) == count - 1
