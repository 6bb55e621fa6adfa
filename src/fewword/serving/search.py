"""The routes by which programs search a served index."""

from collections.abc import Callable
from typing import Any

from pydantic import Field
from starlette.routing import Route

from fewword.registry.predict import MOST_RESULTS, SearchOptions, search_answers
from fewword.search.api import SearchIndex
from fewword.serving.requests import json_route
from fewword.settings import Settings


class PostedQuery(SearchOptions):
    query: str


class UrlQuery(Settings):
    query: str
    top: int = Field(default=10, ge=1, le=MOST_RESULTS)
    where: list[str] = Field(default_factory=list)


def search_routes(current: Callable[[], SearchIndex]) -> list[Route]:
    def search(request: PostedQuery | UrlQuery) -> dict[str, Any]:
        return search_answers(current(), [request.query], request.model_dump(exclude={"query"}))[0]

    return [json_route("GET", "/search", search, UrlQuery), json_route("POST", "/search", search, PostedQuery)]
