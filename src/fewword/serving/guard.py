"""Runs a server that refuses other sites' pages. As a program, it runs a workspace's Prefect server in that way."""

import ipaddress
import socket
import sys
from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


def _name_in(address: str) -> str:
    """The host's name in a URL or in a Host header."""
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return name == "localhost"


def _why_foreign(scope: Scope, proxies: Collection[str]) -> str | None:
    """What shows that another site's page sent the request, directly or under a name of its own for this machine."""
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    name = _name_in(host)
    came_by_loopback = _is_loopback(scope["server"][0])
    if came_by_loopback and not _is_loopback(name) and name not in (*proxies, "0.0.0.0"):
        return f"it was sent to the host {host!r}"
    origin = headers.get("origin")
    if origin and _name_in(origin) in proxies:
        return None
    if origin and origin.partition("://")[2] != host:
        return f"it comes from a page of {origin!r}"
    follows_a_link = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not follows_a_link:
        return "it comes from another site's page"
    return None


def own_pages_only(app: ASGIApp, proxies: Sequence[str] = ()) -> ASGIApp:
    """Without this, any page that the user visits could read from a server on their machine."""
    names = set(filter(None, map(_name_in, proxies)))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (reason := _why_foreign(scope, names)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            message = f"the request is refused: {reason}. To let a proxy through, name it with --allow-host."
            await JSONResponse({"error_code": "PERMISSION_DENIED", "message": message}, 403)(scope, receive, send)

    return guarded


def run(app: ASGIApp, listener: socket.socket, proxies: Sequence[str] = ()) -> None:
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise each answer waits for 40 ms.
    config = uvicorn.Config(own_pages_only(app, proxies), log_level="warning", timeout_keep_alive=75)
    uvicorn.Server(config).run([listener])


def run_prefect(port: int, with_services: bool) -> None:
    """`prefect server start` would let any page read its runs and make deployments."""
    from prefect.server.api.server import create_app

    run(create_app(final=True, webserver_only=not with_services), socket.create_server(("127.0.0.1", port)))


if __name__ == "__main__":
    run_prefect(int(sys.argv[1]), with_services="--services" in sys.argv)
