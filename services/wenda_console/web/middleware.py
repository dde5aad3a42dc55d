"""ASGI middleware: default security headers, and routing on the percent-encoded path."""

from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

CSP_HEADER = "Content-Security-Policy"
_BASE_CSP = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
PAGE_CSP = f"{_BASE_CSP}; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'"
SELF_CONTAINED_CSP = f"{_BASE_CSP}; style-src 'unsafe-inline'; img-src data:"
FILE_CSP = f"{SELF_CONTAINED_CSP}; sandbox"

_DEFAULT_HEADERS = {
    CSP_HEADER: PAGE_CSP,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class SecurityHeadersMiddleware:
    """Adds the security and caching headers that a route has not set itself."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                cache_control = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                for name, value in (_DEFAULT_HEADERS | {"Cache-Control": cache_control}).items():
                    headers.setdefault(name, value)
            await send(message)

        await self.app(scope, receive, send_with_headers)


@dataclass(frozen=True)
class RawPathMiddleware:
    """Routes on the undecoded path, so that `%2F` in a name does not separate segments."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app({**scope, "path": scope["raw_path"].decode("latin-1")}, receive, send)
