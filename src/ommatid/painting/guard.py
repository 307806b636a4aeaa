"""Letting in only the page that was opened from the printed address."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Wraps an application whose paths all begin with ``/token/``.

    Checking Host stops other sites' names that are made to point at this computer. Checking Origin stops their pages.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token
        self._port = port
        self._hosts = {f"{HOST}:{port}", f"localhost:{port}"}
        self._ticket = ""

    @property
    def address(self) -> str:
        """Of the page."""
        return f"http://{HOST}:{self._port}/{self._token}/"

    def one_time_address(self) -> str:
        """Return an address that leads to the page once, since other users can read a browser's arguments."""
        self._ticket = secrets.token_urlsafe(24)
        return f"http://{HOST}:{self._port}/{self._ticket}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    # The report brings a policy of its own, under which no script runs at all.
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            await (self._other_answer(scope) or self._app)(scope, receive, send_with_headers)

    def _other_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        own_origin = f"http://{host}"
        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        if host in self._hosts and headers.get("origin", own_origin) == own_origin:
            if secrets.compare_digest(given, self._token.encode()):
                return None
            if self._ticket and secrets.compare_digest(given, self._ticket.encode()):
                self._ticket = ""
                return RedirectResponse(self.address)
        return PlainTextResponse("Open the address that ommatid paint has printed.", 403)
