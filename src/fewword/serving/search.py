"""The routes of a served index. When the index is built again, the next request gets the new one."""

import logging
import threading
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from starlette.routing import Route

from fewword.errors import InputError
from fewword.registry.requests import check_size, texts_of
from fewword.sentences.index.folder import MANIFEST, standing_index
from fewword.sentences.index.searching import Index, parse_where
from fewword.serving.replies import json_route
from fewword.settings import Settings

log = logging.getLogger(__name__)

MOST_RESULTS = 1_000
Value = str | int | float


class Options(Settings):
    top: int = Field(default=10, ge=1, le=MOST_RESULTS)
    where: dict[str, Value | list[Value]] = Field(default_factory=dict)

    @property
    def conditions(self) -> dict[str, list[str]]:
        as_lists = {column: each if isinstance(each, list) else [each] for column, each in self.where.items()}
        return {column: list(map(str, values)) for column, values in as_lists.items()}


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
        with self._turn, torch.inference_mode():
            self._refresh()
            return [{"results": self._index.search(query, options.top, options.conditions)} for query in queries]

    def _posted(self, fields: dict[str, Any]) -> dict[str, Any]:
        query = fields.pop("query", None)
        if not isinstance(query, str):
            raise InputError("the request needs a `query`, which is a text.")
        check_size([query])
        return self.answer([query], fields)[0]

    def _got(self, fields: dict[str, Any]) -> dict[str, Any]:
        """An address holds only text."""
        if str(fields.get("top")).isdecimal():
            fields["top"] = int(fields["top"])
        if "where" in fields:
            fields["where"] = parse_where([fields["where"]])
        return self._posted(fields)

    def routes(self) -> list[Route]:
        return [json_route("/search", self._got, "GET"), json_route("/search", self._posted, "POST")]
