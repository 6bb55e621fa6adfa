"""The HTTP server: its routes, its errors and its socket."""

import json
import socket
import threading
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fewword.errors import InputError
from fewword.registry.requests import MOST_CHARACTERS, check_size
from fewword.serving.bodies import PARSERS, Parsed
from fewword.serving.live_model import LiveModel

MOST_BYTES = 13 * MOST_CHARACTERS  # JSON can spend twelve bytes on one character.


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")


def _refusal(message: str, status: int = 400) -> Response:
    return _json({"error_code": "INVALID_PARAMETER_VALUE", "message": message}, status)


async def _read_body(request: Request) -> bytes:
    """What lies beyond the limit is read but not kept, so that the client gets its answer."""
    chunks = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size <= MOST_BYTES:
            chunks.append(chunk)
    if size > MOST_BYTES:
        raise InputError(f"the request has {size:,} bytes; the limit is {MOST_BYTES:,}. Send it in parts.")
    return b"".join(chunks)


def make_app(live: LiveModel) -> Starlette:
    def predict(parse: Callable[[bytes], Parsed], body: bytes) -> Response:
        try:
            rows, params = parse(body)
            check_size(rows)
        except RecursionError:
            raise InputError("the request is nested too deeply.") from None
        return _json({"predictions": live.answer(rows, params)})

    async def ping(_: Request) -> Response:
        return Response("\n", media_type="application/json")

    async def invocations(request: Request) -> Response:
        content_type, _, options = request.headers.get("content-type", "").lower().partition(";")
        parse = PARSERS.get(content_type.strip())
        if parse is None or ("charset" in options and "utf-8" not in options):
            return _refusal(f"the Content-Type must be one of {', '.join(PARSERS)}, with text in UTF-8.", 415)
        try:
            return await run_in_threadpool(predict, parse, await _read_body(request))
        except InputError as error:
            return _refusal(str(error))

    routes = [Route("/ping", ping), Route("/health", ping), Route("/invocations", invocations, methods=["POST"])]
    return Starlette(routes=routes)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"{host}, port {port}: {error.strerror}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise each answer waits for 40 ms.
    return listener


def serve(model: str, host: str, port: int) -> None:
    """Answer requests until the process is stopped."""
    with _listen(host, port) as listener:
        live = LiveModel(model)
        if live.can_move:
            threading.Thread(target=live.follow, daemon=True).start()
        address = f"[{host}]" if ":" in host else host
        print(f"Serving {model} at http://{address}:{listener.getsockname()[1]}/invocations", flush=True)
        config = uvicorn.Config(make_app(live), log_level="warning", timeout_keep_alive=75)
        uvicorn.Server(config).run([listener])
