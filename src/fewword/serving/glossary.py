"""The routes of a served glossary."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from starlette.responses import HTMLResponse
from starlette.routing import Route

from fewword.glossary.api import Glossary
from fewword.registry.predict import check_size
from fewword.serving.requests import json_route
from fewword.settings import Settings


class TermRequest(Settings):
    term: str


class TextRequest(Settings):
    text: str


def glossary_routes(current: Callable[[], Glossary]) -> list[Route]:
    page_of = lru_cache(1)(Glossary.page)

    def lookup(request: TermRequest) -> dict[str, Any]:
        return {"entries": current().lookup(request.term)}

    def mark(request: TextRequest) -> dict[str, Any]:
        check_size([request.text])
        return {"terms": current().mark(request.text)}

    return [
        json_route("GET", "/", lambda: HTMLResponse(page_of(current()))),
        json_route("GET", "/lookup", lookup, TermRequest),
        json_route("POST", "/lookup", lookup, TermRequest),
        json_route("GET", "/mark", mark, TextRequest),
        json_route("POST", "/mark", mark, TextRequest),
    ]
