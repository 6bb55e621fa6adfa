"""The HTTP server of a model, an index or a glossary: its routes and its socket."""

import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fewword.errors import InputError
from fewword.registry.predict import Answers, Row, check_size
from fewword.search.index import standing_index
from fewword.serving.guard import run
from fewword.serving.label_studio import Backend
from fewword.serving.live_model import LiveModel
from fewword.serving.requests import PARSERS, Parsed, json_reply, read_body, refusal
from fewword.storage.digests import MANIFEST
from fewword.storage.model_folder import kind_of


async def _ping(_: Request) -> Response:
    return Response("\n", media_type="application/json")


def _mlflow_routes(answer: Callable[[list[Row], Any], Answers]) -> list[Route]:
    def predict(parse: Callable[[bytes], Parsed], body: bytes) -> Response:
        try:
            rows, params = parse(body)
            check_size(rows)
        except RecursionError:
            raise InputError("the request is nested too deeply.") from None
        return json_reply({"predictions": answer(rows, params)})

    async def invocations(request: Request) -> Response:
        content_type, _, options = request.headers.get("content-type", "").lower().partition(";")
        parse = PARSERS.get(content_type.strip())
        if parse is None or ("charset" in options and "utf-8" not in options):
            return refusal(f"the Content-Type must be one of {', '.join(PARSERS)}, with text in UTF-8.", 415)
        try:
            return await run_in_threadpool(predict, parse, await read_body(request))
        except InputError as error:
            return refusal(str(error))

    return [Route("/ping", _ping), Route("/invocations", invocations, methods=["POST"])]


def model_routes(live: LiveModel) -> list[Route]:
    others = Backend(live).routes() if live.model.kind == "tagger" else [Route("/health", _ping)]
    return [*_mlflow_routes(live.answer), *others]


def index_app(folder: Path) -> Starlette:
    from fewword.serving.search import LiveIndex

    live = LiveIndex(folder)
    return Starlette(routes=[*_mlflow_routes(live.answer), Route("/health", _ping), *live.routes()])


def glossary_app(folder: Path) -> Starlette:
    from fewword.serving.glossary import LiveGlossary

    live = LiveGlossary(folder)
    return Starlette(routes=[*_mlflow_routes(live.answer), Route("/health", _ping), *live.routes()])


def model_app(live: LiveModel) -> Starlette:
    if live.can_move:
        threading.Thread(target=live.follow, daemon=True).start()
    return Starlette(routes=model_routes(live))


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"{host}, port {port}: {error.strerror}. Choose another --port or --host.") from None
    return listener


def _app_of(model: str) -> tuple[Starlette, str]:
    """Also the route that its users ask first."""
    folder = Path(model)
    if standing_index(folder):
        return index_app(folder), "search"
    if (folder / MANIFEST).is_file() and kind_of(folder) == "glossary":
        return glossary_app(folder), ""
    return model_app(LiveModel(model)), "invocations"


def serve(model: str, host: str, port: int, proxies: Sequence[str] = ()) -> None:
    """Answer requests to a model, an index or a glossary until the process is stopped."""
    with listen(host, port) as listener:
        app, route = _app_of(model)
        address = f"[{host}]" if ":" in host else host
        print(f"Serving {model} at http://{address}:{listener.getsockname()[1]}/{route}", flush=True)
        run(app, listener, proxies)
