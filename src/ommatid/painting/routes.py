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
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.painting.applier import Tool
from ommatid.painting.counting import objects_in_block
from ommatid.painting.display import TILE, Look, image_tile, label_tile, tile_at
from ommatid.painting.edits import Edit, Index
from ommatid.painting.studio import Studio

MOST_BYTES = 2**20
_MOST_EDITS = 50
_WAITING_SECONDS = 20
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_Level = Annotated[float, msgspec.Meta(ge=-100, le=100)]
_Shape = TypeVar("_Shape")


class _TileQuery(msgspec.Struct):
    image: Index
    plane: Index = 0
    level: Annotated[int, msgspec.Meta(ge=0, le=12)] = 0
    row: Index = 0
    column: Index = 0
    channel: Index | None = None
    black: _Level = 0.0
    white: _Level = 1.0


class _StateQuery(msgspec.Struct):
    after: int = -1


class _ApplyQuery(msgspec.Struct):
    tool: Tool


class Routes:
    """The plain methods run on a pool of threads, so that none holds up another."""

    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        self._changed = asyncio.Event()
        self._is_closing = False
        files = (resources.files(__package__) / "page").iterdir()
        self._files = {file.name: file.read_bytes() for file in files if PurePath(file.name).suffix in _MEDIA_TYPES}

    def application(self, token: str) -> Starlette:
        """With all of them under ``/token/``."""
        reading = (self.overview, self.state, self.describe, self.image, self.labels, self.overlay)
        finding = (self.finds, self.objects)
        changing = (self.edits, self.doubt, self.apply, self.cancel)
        routes = [
            *(Route(f"/api/{method.__name__}", method) for method in (*reading, *finding)),
            *(Route(f"/api/{method.__name__}", method, methods=["POST"]) for method in changing),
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
        return _json(self._studio.overview())

    async def state(self, request: Request) -> Response:
        """Waits until it is another than the page has."""
        if _query(request, _StateQuery).after == self._studio.serial and not self._is_closing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _WAITING_SECONDS)
        return _json(self._studio.state())

    def describe(self, request: Request) -> Response:
        return _json(self._studio.describe(_query(request, _TileQuery).image))

    def image(self, request: Request) -> Response:
        query, plane = self._plane(request)
        look = Look(query.channel, query.black, query.white)
        return Response(image_tile(plane, query.level, query.row, query.column, look), media_type="image/bmp")

    def labels(self, request: Request) -> Response:
        query, _ = self._plane(request)
        project = self._studio.project
        if query.image not in project.painted:
            return _bytes(b"")
        labels = project.labels(query.image).planes[query.plane]
        return _bytes(label_tile(labels, query.level, query.row, query.column))

    def overlay(self, request: Request) -> Response:
        """Two bytes a pixel. At any level it is one tile of the image itself, so that no request takes long."""
        query, plane = self._plane(request)
        model = self._studio.learner.shown.model
        if model is None:
            return _bytes(b"")
        values = self._studio.overlays.tile(model, plane, tile_at(plane.size, TILE, query.row, query.column))
        return _bytes(values[:: 1 << query.level, :: 1 << query.level].tobytes())

    def finds(self, request: Request) -> Response:
        query, plane = self._plane(request)
        return _json([find._asdict() for find in self._studio.finder.finds(plane, query.row, query.column)])

    def objects(self, request: Request) -> Response:
        query, plane = self._plane(request)
        model = self._studio.learner.shown.model
        return _json(objects_in_block(model, self._studio.overlays, plane, query.row, query.column) if model else [])

    async def edits(self, request: Request) -> Response:
        """Answers only when they are on the disk."""
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                raise HTTPException(413)
        edits = msgspec.json.decode(
            body.decode(errors="replace"), type=Annotated[list[Edit], msgspec.Meta(max_length=_MOST_EDITS)]
        )
        try:
            refused = await run_in_threadpool(self._studio.edit, edits)
        except InputError as error:
            return _refusal(request, error, 507)
        return _json({"refused": refused, "state": self._studio.state()})

    def doubt(self, request: Request) -> Response:
        place = self._studio.next_doubt()
        return _json(place and place._asdict())

    def apply(self, request: Request) -> Response:
        self._studio.applier.begin(_query(request, _ApplyQuery).tool)
        self._studio.announce()
        return _json(None)

    def cancel(self, request: Request) -> Response:
        self._studio.applier.cancel()
        return _json(None)

    def _plane(self, request: Request) -> tuple[_TileQuery, Frame]:
        query = _query(request, _TileQuery)
        return query, self._studio.project.pictures[query.image].plane(query.plane)


def _query(request: Request, shape: type[_Shape]) -> _Shape:
    return msgspec.convert(dict(request.query_params), shape, strict=False)


def _json(value: object) -> Response:
    return Response(json.dumps(value), media_type="application/json")


def _bytes(content: bytes) -> Response:
    return Response(content, media_type="application/octet-stream")


def _refusal(request: Request, error: Exception, status: int = 400) -> Response:
    return PlainTextResponse(str(error).encode(errors="replace"), status)
