"""The routes of a served index. When the index is built again, the next request gets the new one."""

import logging
import threading
from pathlib import Path
from typing import Any

from pydantic import Field
from starlette.routing import Route

from fewword.errors import InputError
from fewword.registry.predict import texts_of
from fewword.search.index import MANIFEST, standing_index
from fewword.search.query import Index, check_length
from fewword.serving.requests import json_route
from fewword.settings import Settings

log = logging.getLogger(__name__)

MOST_RESULTS = 1_000
MOST_QUERIES = 1_000  # in one request
Value = str | bool | int | float | None


class Options(Settings):
    top: int = Field(default=10, ge=1, le=MOST_RESULTS)
    where: str | list[str] | dict[str, Value | list[Value]] | None = None


class PostedQuery(Options):
    query: str


class UrlQuery(Settings):
    query: str
    top: int = Field(default=10, ge=1, le=MOST_RESULTS)
    where: list[str] = Field(default_factory=list)


class LiveIndex:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turn = threading.Lock()
        self._stamp = self._current_stamp()
        self._index = self._tried_out()

    def _current_stamp(self) -> int | None:
        standing = standing_index(self._folder)
        return (standing / MANIFEST).stat().st_mtime_ns if standing else None

    def _tried_out(self) -> Index:
        index = Index(self._folder)
        index.search("a first search loads the model")
        return index

    def _refresh(self) -> None:
        try:
            if (stamp := self._current_stamp()) not in (self._stamp, None):
                self._stamp = stamp
                self._index = self._tried_out()
        except (InputError, OSError) as error:
            log.warning("Keeping the index as it was: %s", error)

    def answer(self, rows: list[Any], params: Any) -> list[dict[str, Any]]:
        """For each query, its `results`."""
        options = Options.parse(params, "the request")
        queries = texts_of(rows)
        if not all(isinstance(query, str) for query in queries):
            raise InputError("each query must be a text.")
        if len(queries) > MOST_QUERIES:
            raise InputError(f"the request has {len(queries):,} queries; the limit is {MOST_QUERIES:,}.")
        for query in queries:
            check_length(query)
        return [{"results": self._search(query, options)} for query in queries]

    def _search(self, query: str, options: Options) -> list[dict[str, Any]]:
        """Each query takes a turn of its own, so that a long request does not keep the others waiting."""
        with self._turn:
            self._refresh()
            return self._index.search(query, options.top, options.where)

    def _posted(self, request: PostedQuery) -> dict[str, Any]:
        return self.answer([request.query], request.model_dump(exclude={"query"}))[0]

    def _got(self, request: UrlQuery) -> dict[str, Any]:
        return self.answer([request.query], {"top": request.top, "where": request.where})[0]

    def routes(self) -> list[Route]:
        return [
            json_route("GET", "/search", self._got, UrlQuery),
            json_route("POST", "/search", self._posted, PostedQuery),
        ]
