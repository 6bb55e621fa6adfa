"""The page of a served index, and the routes that it calls. Each answer has the `stamp` of the index that gave it."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from fewword.formats.cell_types import cell_text
from fewword.registry.predict import MOST_RESULTS
from fewword.report.pages import page_parts
from fewword.search.api import SearchIndex
from fewword.search.collection import PLACES
from fewword.search.marks import marked_excerpt, marked_sections, terms_in
from fewword.search.query import Index, Reading
from fewword.serving.requests import json_reply, json_route
from fewword.settings import Settings


class Listing(Settings):
    query: str = ""
    like: str | None = None  # a document's id
    where: list[str] = Field(default_factory=list)
    top: int = Field(default=10, ge=1, le=MOST_RESULTS)


class Opening(Settings):
    id: str
    query: str = ""


class Ids(Settings):
    ids: list[str]


def _place(passage: dict[str, Any]) -> str:
    page, heading = (passage.get(name) for name in PLACES)
    return ", ".join(filter(None, [page and f"page {page}", heading]))


def _cells(row: dict[str, Any]) -> list[tuple[str, str]]:
    shown = {
        name: ", ".join(map(str, cell)) if isinstance(cell, list) else cell_text(cell) for name, cell in row.items()
    }
    return [(name, cell) for name, cell in shown.items() if cell and name not in ("id", "title")]


def _reading(index: Index, query: str) -> Reading | None:
    return index.reading(query) if query.strip() else None


def _about(index: Index) -> dict[str, Any]:
    names = [name for name in index.documents.column_names if name not in ("id", "title")]
    filters = [{"column": name} | choices for name in names if (choices := index.column(name).choices())]
    return {"documents": len(index.documents), "language": index.language, "filters": filters}


def _listed(index: Index, request: Listing) -> dict[str, Any]:
    """One more than `top` is looked for, to tell whether there are more."""
    reading = None if request.like is not None else _reading(index, request.query)
    if request.like is not None:
        found = index.similar(request.like, request.top + 1, request.where)
    elif reading:
        found = index.search(request.query, request.top + 1, request.where)
    else:
        found = index.first(request.top + 1, request.where)
    places = [name for name in PLACES if name in index.passages.column_names]
    results = []
    for row in found[: request.top]:
        why = row.pop("why") if reading and (reading.aliases or reading.corrections) else []
        cells = {name: cell for name, cell in row.items() if name not in ("score", "text", *places)}
        results.append(
            {
                "id": row["id"],
                "title": marked_excerpt(row["title"], reading, index.language),
                "text": marked_excerpt(row["text"], reading, index.language),
                "place": _place({name: row[name] for name in places}),
                "cells": _cells(cells),
                "why": why,
            }
        )
    shown = [request.query, *("".join(part for part, _ in result["text"]) for result in results)]
    answer = {"results": results, "notes": found.notes, "terms": terms_in(shown, index)}
    return answer | {"hasMore": request.top < min(len(found), MOST_RESULTS)}


def _document(index: Index, request: Opening) -> dict[str, Any]:
    rows = index.passages_of(request.id)
    passages = index.passages.take(rows).to_pylist()
    cells = index.cells_of(int(index.owners[rows[0]]))
    texts = [passage["text"] for passage in passages]
    parts = marked_sections(texts, _reading(index, request.query), index.language)
    sections = [{"place": _place(passage), "text": own} for passage, own in zip(passages, parts, strict=True)]
    terms = terms_in([cells["title"], *texts], index)
    return {"id": request.id, "title": cells["title"], "cells": _cells(cells), "sections": sections, "terms": terms}


def _matching(index: Index, request: Listing) -> dict[str, Any]:
    """The ids for the map to bring out: those of a search's results, or else of all that meet the conditions."""
    if request.like is not None or request.query.strip():
        return {"ids": [result["id"] for result in _listed(index, request)["results"]]}
    allowed = index.allowed(request.where)
    return {
        "ids": None if allowed is None else index.documents["id"].take(np.unique(index.owners[allowed])).to_pylist()
    }


def _whole_texts(index: Index, request: Ids) -> dict[str, Any]:
    passages = pl.DataFrame({"id": index.documents["id"].take(index.owners), "text": index.passages["text"]})
    texts = dict(
        passages.filter(pl.col("id").is_in(request.ids)).group_by("id").agg(pl.col("text").str.join("\n")).rows()
    )
    return {"texts": [texts.get(each) for each in request.ids]}


def page_routes(current: Callable[[], SearchIndex]) -> list[Route]:
    drawing = threading.Lock()

    @lru_cache(1)
    def drawn(index: Index) -> dict[str, Any]:
        from fewword.search.map import map_of_index  # Its libraries take seconds to import.

        return map_of_index(index)

    def stamped(index: Index, content: dict[str, Any]) -> Response:
        reply = json_reply(content | {"stamp": index.stamp})
        reply.headers["Cache-Control"] = "no-store"
        return reply

    def in_turn(answer: Callable[..., dict[str, Any]]) -> Callable[..., Response]:
        def answered(*request: Settings) -> Response:
            index = current()
            with index.turn:
                return stamped(index.engine, answer(index.engine, *request))

        return answered

    def draw() -> Response:
        """It may take a minute, and needs no encoder. So searches go on meanwhile."""
        with drawing:
            index = current().engine
            return stamped(index, drawn(index))

    return [
        json_route("GET", "/", lambda: HTMLResponse("".join(page_parts("search.html")))),
        json_route("GET", "/page/stamp", lambda: stamped(current().engine, {})),
        json_route("GET", "/page/about", in_turn(_about)),
        json_route("GET", "/page/results", in_turn(_listed), Listing),
        json_route("GET", "/page/matching", in_turn(_matching), Listing),
        json_route("GET", "/page/document", in_turn(_document), Opening),
        json_route("POST", "/page/texts", in_turn(_whole_texts), Ids),
        json_route("GET", "/page/map", draw),
    ]
