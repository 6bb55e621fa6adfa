"""`fewword tagger review`: the page and its routes, on this machine's own address and for its own pages alone."""

import re
import threading
import time
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp

from fewword.errors import InputError
from fewword.report.pages import page_parts
from fewword.serving import guard, server
from fewword.serving.live_model import LiveModel
from fewword.serving.requests import json_route
from fewword.settings import Settings
from fewword.tagger.api import Tagger
from fewword.tagger.exports import colours
from fewword.tagger.review.class_session import ClassSession
from fewword.tagger.review.retraining import Retraining
from fewword.tagger.review.session import Change, Filters, Listing
from fewword.tagger.review.sheet import ReviewedSheet
from fewword.tagger.review.word_session import WordSession

HOST = "127.0.0.1"
HEAD_START = 8.0  # The rows are scored for at most this many seconds before the page opens.
POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"
SHEET_TYPES = {"csv": "text/csv", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}


def tagger_of(live: LiveModel) -> Tagger:
    if not isinstance(live.model, Tagger):
        raise InputError(f"{live.name}: not a tagger model, but a {live.model.kind} model.")
    return live.model


class Download(Filters):
    format: Literal["csv", "xlsx"] = "xlsx"
    filtered: bool = False


class Choice(Settings):
    number: int


class Review:
    def __init__(self, sheet: ReviewedSheet, live: LiveModel, corrections: Path) -> None:
        tagger: Any = tagger_of(live)
        self.live = live
        self.session = (ClassSession if tagger.has_classes else WordSession)(sheet, tagger, live.turn, corrections)
        self.scored = self.session.scored
        is_folder = Path(live.name).is_dir()
        model_name = Path(live.name).resolve().name if is_folder else "tagger"
        name = re.sub(r"-corrected-\d+$", "", model_name) + "-corrected"
        first_name = model_name if is_folder else f"{live.name}, version {tagger.version}"
        self.retraining = Retraining(self.session, first_name, name, self._serve_with)

    def _serve_with(self, tagger: Tagger) -> None:
        self.live.model = tagger

    def keep_scoring(self) -> None:
        """Call in a thread of its own. It rests while the model is retrained."""
        self.session.read_ahead(self.retraining.first)
        while True:
            if self.retraining.status["state"] == "running" or not self.scored.score_some():
                time.sleep(0.05)

    def page(self) -> Response:
        tagger = self.scored.tagger
        names = {"name": self.session.sheet.path.name, "corrections": self.session.store.path.name}
        about = {"language": tagger.language, "has_classes": tagger.has_classes, "identity": self.session.identity}
        html = "".join(page_parts("review.html", colours=colours(self.session.labels), **names, **about))
        return HTMLResponse(html, headers={"content-security-policy": POLICY, "cache-control": "no-store"})

    def status(self) -> dict[str, Any]:
        models = {"models": self.retraining.models, "in_use": self.retraining.in_use, "identity": self.session.identity}
        return self.session.progress() | models | {"retraining": self.retraining.status}

    def retrain(self) -> dict[str, Any]:
        self.retraining.start()
        return self.status()

    def use(self, choice: Choice) -> dict[str, Any]:
        self.retraining.use(choice.number)
        return self.status()

    def sheet(self, request: Download) -> Response:
        while self.retraining.status["state"] == "running":
            time.sleep(0.05)
        kind = request.format
        name = quote(f"{self.session.sheet.path.stem}-reviewed.{kind}")
        headers = {"content-disposition": f"attachment; filename*=utf-8''{name}"}
        content = self.session.download(kind == "xlsx", request if request.filtered else None)
        return Response(content, 200, headers, SHEET_TYPES[kind])

    def app(self) -> ASGIApp:
        routes = [
            json_route("GET", "/", self.page),
            json_route("GET", "/review/status", self.status),
            json_route("GET", "/review/sheet", self.sheet, Download),
            json_route("POST", "/review/rows", self.session.page, Listing),
            json_route("POST", "/review/change", self.session.change, Change),
            json_route("POST", "/review/retrain", self.retrain),
            json_route("POST", "/review/use", self.use, Choice),
        ]
        return Starlette(routes=[*routes, *server.model_routes(self.live)])


def serve_review(sheet: ReviewedSheet, live: LiveModel, corrections: Path, port: int, proxies: list[str]) -> None:
    """Answer the page until the process is stopped."""
    with server.listen(HOST, port) as listener:
        review = Review(sheet, live, corrections)
        opening = time.monotonic() + HEAD_START
        while time.monotonic() < opening and review.scored.score_some():
            pass
        threading.Thread(target=review.keep_scoring, daemon=True).start()
        print(f"Review {sheet.path} at http://{HOST}:{listener.getsockname()[1]}/", flush=True)
        guard.run(review.app(), listener, proxies)
