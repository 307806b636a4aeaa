"""Serving the page on the loopback address, until the user stops it."""

import asyncio
import secrets
import socket
from contextlib import suppress
from functools import partial

import uvicorn

from ommatid.errors import InputError
from ommatid.painting.guard import HOST, Guard
from ommatid.painting.routes import Routes
from ommatid.painting.studio import Studio

# A browser keeps unsaved strokes under the page's port, so a later run on the same one gets them.
_USUAL_PORT = 8737
_CLOSING_SECONDS = 3


def listen(port: int | None) -> socket.socket:
    """Listen on that port, or else on the usual one if it is free. Browsers may connect from now on."""
    try:
        return socket.create_server((HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise InputError(f"port {port} is in use or not allowed; choose another, or leave out --port") from error


class PageServer(uvicorn.Server):
    """Its ``guard`` has the page's address."""

    def __init__(self, studio: Studio, listener: socket.socket) -> None:
        token = secrets.token_urlsafe(24)
        self._studio = studio
        self._listener = listener
        self._routes = Routes(studio)
        self.guard = Guard(self._routes.application(token), token, listener.getsockname()[1])
        config = uvicorn.Config(
            self.guard,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_CLOSING_SECONDS,
        )
        super().__init__(config)

    def serve_until_stopped(self) -> None:
        """Ctrl-C is the usual end."""
        with suppress(KeyboardInterrupt):
            self.run([self._listener])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._studio.on_change = partial(asyncio.get_running_loop().call_soon_threadsafe, self._routes.wake_pages)
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._studio.on_change = lambda: None
        self._routes.wake_pages(closing=True)
        await super().shutdown(sockets)
