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
from fewword.glossary.api import holds_glossary
from fewword.registry.predict import Answers, Row, answer, check_size
from fewword.search.folder import standing_index
from fewword.serving.guard import run
from fewword.serving.label_studio import Backend
from fewword.serving.live_folder import LiveFolder
from fewword.serving.live_model import LiveModel
from fewword.serving.metrics import measured_app
from fewword.serving.requests import PARSERS, Parsed, json_reply, read_body, refusal

WITH_PAGES = ("index", "glossary")


async def _ping(_: Request) -> Response:
    return Response("\n", media_type="application/json")


def _mlflow_routes(answers_to: Callable[[list[Row], Any], Answers]) -> list[Route]:
    def predict(parse: Callable[[bytes], Parsed], body: bytes) -> Response:
        try:
            rows, params = parse(body)
            check_size(rows)
        except RecursionError:
            raise InputError("the request is nested too deeply.") from None
        return json_reply({"predictions": answers_to(rows, params)})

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


def _library_routes(live: LiveModel | LiveFolder) -> list[Route]:
    """Those of an index or a glossary, which have pages of their own."""
    from fewword.serving.glossary import glossary_routes
    from fewword.serving.search import search_routes
    from fewword.serving.search_page import page_routes

    def current() -> Any:
        return live.model

    own = [*search_routes(current), *page_routes(current)] if live.model.kind == "index" else glossary_routes(current)
    return [*_mlflow_routes(lambda rows, params: answer(live.model, rows, params)), Route("/health", _ping), *own]


def app_of(live: LiveModel | LiveFolder) -> Starlette:
    if isinstance(live, LiveModel) and live.can_move:
        threading.Thread(target=live.follow, daemon=True).start()
    if isinstance(live, LiveFolder) or live.model.kind in WITH_PAGES:
        return measured_app(_library_routes(live), lambda: live.model)
    return measured_app(model_routes(live), lambda: live.model)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"{host}, port {port}: {error.strerror}. Choose another --port or --host.") from None
    return listener


def live_of(model: str | Path) -> LiveModel | LiveFolder:
    folder = Path(model)
    return LiveFolder(folder) if standing_index(folder) or holds_glossary(folder) else LiveModel(str(model))


def serve(model: str, host: str, port: int, proxies: Sequence[str] = ()) -> None:
    """Answer requests to a model, an index or a glossary until the process is stopped."""
    with listen(host, port) as listener:
        live = live_of(model)
        app = app_of(live)
        route = "" if live.model.kind in WITH_PAGES else "invocations"
        address = f"[{host}]" if ":" in host else host
        print(f"Serving {model} at http://{address}:{listener.getsockname()[1]}/{route}", flush=True)
        run(app, listener, proxies)
