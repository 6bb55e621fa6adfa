"""The HTTP server: its routes, its errors and its socket."""

import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from fewword.errors import InputError
from fewword.registry.requests import check_size
from fewword.serving.bodies import PARSERS, Parsed
from fewword.serving.label_studio import Backend
from fewword.serving.live_model import LiveModel
from fewword.serving.replies import json_reply, read_body, refusal


def model_routes(live: LiveModel) -> list[Route]:
    def predict(parse: Callable[[bytes], Parsed], body: bytes) -> Response:
        try:
            rows, params = parse(body)
            check_size(rows)
        except RecursionError:
            raise InputError("the request is nested too deeply.") from None
        return json_reply({"predictions": live.answer(rows, params)})

    async def ping(_: Request) -> Response:
        return Response("\n", media_type="application/json")

    async def invocations(request: Request) -> Response:
        content_type, _, options = request.headers.get("content-type", "").lower().partition(";")
        parse = PARSERS.get(content_type.strip())
        if parse is None or ("charset" in options and "utf-8" not in options):
            return refusal(f"the Content-Type must be one of {', '.join(PARSERS)}, with text in UTF-8.", 415)
        try:
            return await run_in_threadpool(predict, parse, await read_body(request))
        except InputError as error:
            return refusal(str(error))

    others = Backend(live).routes() if live.model.kind == "tagger" else [Route("/health", ping)]
    return [Route("/ping", ping), Route("/invocations", invocations, methods=["POST"]), *others]


def make_app(live: LiveModel) -> Starlette:
    return Starlette(routes=model_routes(live))


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"{host}, port {port}: {error.strerror}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise each answer waits for 40 ms.
    return listener


def run(app: ASGIApp, listener: socket.socket) -> None:
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=75)).run([listener])


def serve(model: str, host: str, port: int) -> None:
    """Answer requests until the process is stopped."""
    with listen(host, port) as listener:
        live = LiveModel(model)
        if live.can_move:
            threading.Thread(target=live.follow, daemon=True).start()
        address = f"[{host}]" if ":" in host else host
        print(f"Serving {model} at http://{address}:{listener.getsockname()[1]}/invocations", flush=True)
        run(make_app(live), listener)
