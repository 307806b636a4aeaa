"""The requests that the page makes. Images go by their numbers, and no path comes from a request."""

import asyncio
import json
from contextlib import suppress
from importlib import resources
from pathlib import PurePath
from typing import Annotated, Any, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.painting import jobs, state
from ommatid.painting.display import TILE, Look, image_tile, label_tile, tile_at
from ommatid.painting.edits import Edit, Index
from ommatid.painting.studio import Studio
from ommatid.projects.settings import Job, View

MOST_BYTES = 2**20
_MOST_EDITS = 50
_WAITING_SECONDS = 20
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"
_Level = Annotated[float, msgspec.Meta(ge=-100, le=100)]
_Shape = TypeVar("_Shape")


class _TileQuery(msgspec.Struct):
    image: Index
    plane: Index = 0
    level: Annotated[int, msgspec.Meta(ge=0, le=12)] = 0
    row: Index = 0
    column: Index = 0
    x: Index = 0
    y: Index = 0
    channel: Index | None = None
    black: _Level = 0.0
    white: _Level = 1.0


class _StateQuery(msgspec.Struct):
    after: int = -1


class _ApplyQuery(msgspec.Struct):
    job: Job


class Routes:
    """The plain methods run on a pool of threads, so that none holds up another."""

    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        self._changed = asyncio.Event()
        self._is_closing = False
        files = (resources.files(__package__) / "page").iterdir()
        self._files = {file.name: file.read_bytes() for file in files if PurePath(file.name).suffix in _MEDIA_TYPES}

    def application(self, token: str) -> Starlette:
        """Return the application, with all routes under ``/token/``."""
        reading = (self.overview, self.state, self.describe, self.image, self.labels, self.overlay)
        finding = (self.finds, self.objects, self.tally, self.measures, self.command)
        changing = (self.edits, self.view, self.review, self.doubt, self.learn, self.unlearn, self.apply, self.cancel)
        routes = [
            *(Route(f"/api/{method.__name__}", method) for method in (*reading, *finding)),
            *(Route(f"/api/{method.__name__}", method, methods=["POST"]) for method in changing),
            Route("/outputs/{name:path}", self.output),
            Route("/", self.file),
            Route("/{name}", self.file),
        ]
        handlers: dict[Any, Any] = {InputError: _refusal, msgspec.DecodeError: _refusal}
        return Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)

    def wake_pages(self, *, closing: bool = False) -> None:
        """Answer all that wait for a new `state`. Call it on the event loop."""
        self._is_closing |= closing
        self._changed.set()
        self._changed = asyncio.Event()

    async def file(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._files:
            raise HTTPException(404)
        return Response(self._files[name], media_type=_MEDIA_TYPES[PurePath(name).suffix])

    def overview(self, request: Request) -> Response:
        return _json(state.overview(self._studio))

    async def state(self, request: Request) -> Response:
        """Waits until it is another than the page has."""
        if _query(request, _StateQuery).after == self._studio.serial and not self._is_closing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _WAITING_SECONDS)
        return _json(await run_in_threadpool(state.state, self._studio))

    def describe(self, request: Request) -> Response:
        return _json(state.description(self._studio.open_image(_query(request, _TileQuery).image)))

    def image(self, request: Request) -> Response:
        query, plane = self._plane(request)
        look = Look(query.channel, query.black, query.white)
        contrast = self._studio.project.pictures[query.image].contrast(plane)
        return Response(image_tile(plane, query.level, query.row, query.column, look, contrast), media_type="image/bmp")

    def labels(self, request: Request) -> Response:
        query, _ = self._plane(request)
        project = self._studio.project
        if query.image not in project.painted:
            return _bytes(b"")
        labels = project.labels(query.image).planes[query.plane]
        return _bytes(label_tile(labels, query.level, query.row, query.column))

    def overlay(self, request: Request) -> Response:
        """Send two bytes a pixel. At any level it is one tile of the image itself, so that no request takes long."""
        query, plane = self._plane(request)
        model = self._studio.learner.shown.model
        if model is None:
            return _bytes(b"")
        values = self._studio.overlays.tile(model, plane, tile_at(plane.size, TILE, query.row, query.column))
        return _bytes(values[:: 1 << query.level, :: 1 << query.level].tobytes())

    def finds(self, request: Request) -> Response:
        query, _ = self._plane(request)
        return _json([find._asdict() for find in self._studio.finder.finds(query.image, query.row, query.column)])

    def objects(self, request: Request) -> Response:
        query, _ = self._plane(request)
        scene = self._studio.scenes.current(query.image, query.plane)
        return _json(scene.outlines(query.plane, query.row, query.column))

    def tally(self, request: Request) -> Response:
        query, _ = self._plane(request)
        return _json(self._studio.scenes.current(query.image, query.plane).tally())

    def measures(self, request: Request) -> Response:
        query, _ = self._plane(request)
        return _json(self._studio.scenes.as_shown(query.image, query.plane).object_at(query.plane, query.x, query.y))

    def command(self, request: Request) -> Response:
        return _json(jobs.command(self._studio.project, _query(request, _ApplyQuery).job))

    def output(self, request: Request) -> Response:
        """Send one of the few files that the page may open. Tables and PDF files are saved, and not shown."""
        name = request.path_params["name"]
        path = self._studio.project.folder / name
        if not any(name in names for names in jobs.READABLE.values()) or not path.is_file():
            raise HTTPException(404)
        if path.suffix == ".html":
            return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})
        return FileResponse(path, filename=path.name)

    async def edits(self, request: Request) -> Response:
        """Answers only when they are on the disk."""
        edits = await _body(request, Annotated[list[Edit], msgspec.Meta(max_length=_MOST_EDITS)])
        try:
            refused = await run_in_threadpool(self._studio.edit, edits)
        except InputError as error:
            return _refusal(request, error, 507)
        return _json({"refused": refused, "state": await run_in_threadpool(state.state, self._studio)})

    async def view(self, request: Request) -> Response:
        await run_in_threadpool(self._studio.remember_view, await _body(request, View))
        return _json(None)

    def review(self, request: Request) -> Response:
        self._studio.review(lists_again=True)
        return _json(None)

    def learn(self, request: Request) -> Response:
        self._studio.tutor.begin()
        self._studio.announce()
        return _json(None)

    def unlearn(self, request: Request) -> Response:
        self._studio.tutor.take_back()
        return _json(None)

    def doubt(self, request: Request) -> Response:
        place = self._studio.next_doubt()
        return _json(place and place._asdict())

    def apply(self, request: Request) -> Response:
        job = _query(request, _ApplyQuery).job
        self._studio.review(lists_again=True)
        self._studio.applier.begin(job)
        self._studio.announce()
        return _json(state.state(self._studio))

    def cancel(self, request: Request) -> Response:
        self._studio.applier.cancel()
        return _json(None)

    def _plane(self, request: Request) -> tuple[_TileQuery, Frame]:
        query = _query(request, _TileQuery)
        return query, self._studio.project.pictures[query.image].plane(query.plane)


def _query(request: Request, shape: type[_Shape]) -> _Shape:
    return msgspec.convert(dict(request.query_params), shape, strict=False)


async def _body(request: Request, shape: Any) -> Any:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise HTTPException(413)
    return msgspec.json.decode(body.decode(errors="replace"), type=shape)


def _json(value: object) -> Response:
    return Response(json.dumps(value), media_type="application/json")


def _bytes(content: bytes) -> Response:
    return Response(content, media_type="application/octet-stream")


def _refusal(request: Request, error: Exception, status: int = 400) -> Response:
    return PlainTextResponse(str(error).encode(errors="replace"), status)
