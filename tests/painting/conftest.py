import itertools
import threading
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import pytest
from scenes import discs, photograph

from ommatid.io import write_image
from ommatid.painting.opening import open_project
from ommatid.painting.server import PageServer, listen
from ommatid.painting.studio import Studio


class Client:
    """A server on a free port of the loopback address, and the page's requests to it."""

    def __init__(self, *paths, **options):
        self._stack = ExitStack()
        self.project = self._stack.enter_context(open_project(*paths, **options))
        self.studio = self._stack.enter_context(Studio(self.project))
        self.listener = self._stack.enter_context(listen(0))
        self.server = PageServer(self.studio, self.listener)
        self._thread = threading.Thread(target=self.server.serve_until_stopped)
        self._thread.start()
        self.address = urlsplit(self.server.guard.address)
        self.http = self._stack.enter_context(
            httpx.Client(base_url=self.address.geturl(), timeout=120, trust_env=False)
        )
        self._ids = itertools.count()

    def close(self):
        self.server.should_exit = True
        self._thread.join()
        self._stack.close()

    def get(self, name, **query):
        return self.http.get(f"api/{name}", params=query)

    def post(self, name, **query):
        return self.http.post(f"api/{name}", params=query)

    def send(self, kind, **fields):
        """The response to one edit. ``last_id`` is then its id."""
        self.last_id = fields.pop("id", None) or str(next(self._ids))
        if "image" in fields and "name" not in fields:
            fields["name"] = self.project.pictures.names[fields["image"]]
        return self.http.post("api/edits", json=[{"kind": kind, "id": self.last_id, **fields}])

    def edit(self, kind, **fields):
        """Why it was refused, if it was."""
        return self.send(kind, **fields).raise_for_status().json()["refused"].get(self.last_id)

    def paint(self, label, *points, image=0, plane=0, size=3, **fields):
        return self.edit("stroke", image=image, plane=plane, label=label, size=size, points=points, **fields)

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition(state := self.get("state").json()):
            assert time.monotonic() < deadline, state
            time.sleep(0.02)
        return state

    def settled(self):
        assert self.studio.learner.at_rest.wait(120)
        assert self.studio.finisher.at_rest.wait(120)
        return self.get("state").json()

    def apply(self, job):
        """The outcome of a whole run."""
        self.post("apply", job=job).raise_for_status()
        return self.wait_for(lambda state: state["applying"]["phase"] == "idle")["outcomes"][-1]

    def change(self, tool, *points, image=0, plane=0, label=2, **fields):
        return self.edit("object", image=image, plane=plane, tool=tool, label=label, points=points, **fields)

    def tally(self, image=0, plane=0):
        self.settled()
        return self.get("tally", image=image, plane=plane).raise_for_status().json()


@pytest.fixture
def images(tmp_path, monkeypatch):
    """Three pictures of bright discs. The first has one at (x, y) = (86, 204); and none from (150, 40) to (250, 40)."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.png", "b.tif", "sub/c.png"]):
        write_image(tmp_path / "images" / name, photograph(discs(seed, (320, 320), 14, 9), seed))
    return tmp_path / "images"


@pytest.fixture
def serve(brief, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clients = []

    def start(*paths, **options):
        clients.append(Client(*paths, **options))
        return clients[-1]

    yield start
    for client in clients:
        client.close()
