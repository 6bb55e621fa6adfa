"""`/metrics`, for Prometheus: requests, errors, times and the version in use."""

import time
from collections.abc import Callable
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self, current: Callable[[], Any], paths: set[str]) -> None:
        self._current = current
        self._paths = paths
        self._registry = own = CollectorRegistry()
        self._requests = Counter("fewword_requests", "Requests that were answered.", ["route", "status"], registry=own)
        self._errors = Counter("fewword_errors", "Requests that were refused or failed.", ["route"], registry=own)
        self._seconds = Histogram("fewword_request_seconds", "The time of an answer.", ["route"], registry=own)
        self._model = Gauge("fewword_model_info", "The model in use.", ["kind", "version", "space_id"], registry=own)

    def counting(self, app: ASGIApp) -> ASGIApp:
        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http" or scope["path"] == "/metrics":
                return await app(scope, receive, send)
            route = scope["path"] if scope["path"] in self._paths else "other"  # Each label costs memory for good.
            status = 500

            async def noting(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            started = time.perf_counter()
            try:
                return await app(scope, receive, noting)
            finally:
                self._seconds.labels(route).observe(time.perf_counter() - started)
                self._requests.labels(route, status).inc()
                self._errors.labels(route).inc(status >= 400)

        return counted

    def page(self, _: Request) -> Response:
        model = self._current()
        self._model.clear()
        self._model.labels(model.kind, model.version or "", model.space_id or "").set(1)
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)


def measured_app(routes: list[Route], current: Callable[[], Any]) -> Starlette:
    metrics = Metrics(current, {route.path for route in routes})
    return Starlette(routes=[*routes, Route("/metrics", metrics.page)], middleware=[Middleware(metrics.counting)])
