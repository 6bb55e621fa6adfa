"""The routes of a served glossary. When it is made again, the next request gets the new one."""

import logging
import threading
from pathlib import Path
from typing import Any

from starlette.responses import HTMLResponse
from starlette.routing import Route

from fewword.errors import InputError
from fewword.glossary.api import Glossary
from fewword.registry.predict import check_size, texts_of
from fewword.serving.requests import json_route
from fewword.settings import Settings
from fewword.storage.digests import MANIFEST

log = logging.getLogger(__name__)


class TermRequest(Settings):
    term: str


class TextRequest(Settings):
    text: str


class LiveGlossary:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turn = threading.Lock()
        self._stamp = (folder / MANIFEST).stat().st_mtime_ns
        self._glossary = Glossary.open(folder)

    def _current(self) -> Glossary:
        with self._turn:
            try:
                if (stamp := (self._folder / MANIFEST).stat().st_mtime_ns) != self._stamp:
                    self._stamp = stamp
                    self._glossary = Glossary.open(self._folder)
            except (InputError, OSError) as error:
                log.warning("Keeping the glossary as it was: %s", error)
            return self._glossary

    def answer(self, rows: list[Any], params: Any) -> list[dict[str, Any]]:
        """For each text, its `terms`."""
        Settings.parse(params, "the request")
        return [{"terms": marks} for marks in self._current().mark_many(texts_of(rows))]

    def _lookup(self, request: TermRequest) -> dict[str, Any]:
        return {"entries": self._current().lookup(request.term)}

    def _mark(self, request: TextRequest) -> dict[str, Any]:
        check_size([request.text])
        return self.answer([request.text], {})[0]

    def routes(self) -> list[Route]:
        return [
            json_route("GET", "/", lambda: HTMLResponse(self._current().page())),
            json_route("GET", "/lookup", self._lookup, TermRequest),
            json_route("POST", "/lookup", self._lookup, TermRequest),
            json_route("GET", "/mark", self._mark, TextRequest),
            json_route("POST", "/mark", self._mark, TextRequest),
        ]
