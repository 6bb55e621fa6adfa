"""The routes that make a served tagger an ML backend of Label Studio."""

import logging
from typing import Any

from pydantic import Field
from starlette.routing import Route

from fewword.errors import InputError
from fewword.serving.live_model import LiveModel
from fewword.serving.requests import OpenRequest, json_route
from fewword.tagger.label_studio import Project

log = logging.getLogger(__name__)


class Setup(OpenRequest):
    project: str | int | None = None
    config: str | None = Field(default=None, alias="schema")


class Tasks(OpenRequest):
    tasks: list[Any]
    project: str | int | None = None
    label_config: str | None = None


class Backend:
    def __init__(self, live: LiveModel) -> None:
        self._live = live
        self._configs: dict[str, Any] = {}  # by project, for a client that sends none with its tasks

    @property
    def _version(self) -> str:
        """Label Studio asks again for a task's prediction only when this has changed."""
        return f"fewword-{self._live.model.version or self._live.model.fingerprint}"

    def _project(self, config: str | None, name: str | int | None) -> Project:
        """Label Studio does not show why it was refused, so the cause goes to the log too."""
        try:
            return Project.of_config(config, self._live.model.labels)
        except InputError as error:
            log.warning("Refused Label Studio's project %r: %s", name, error)
            raise

    def setup(self, request: Setup) -> dict[str, Any]:
        """A configuration that could show no prediction is refused here."""
        self._project(request.config, request.project)
        self._configs[str(request.project)] = request.config
        return {"model_version": self._version}

    def predict(self, request: Tasks) -> dict[str, Any]:
        config = request.label_config or self._configs.get(str(request.project))
        project = self._project(config, request.project)
        texts = list(map(project.text_of, request.tasks))
        if texts and all(text is None for text in texts):
            raise InputError(f"no task has a text in its field {project.field!r}.")
        if None in texts:
            log.warning("%d tasks have no text in %r, and get an empty prediction.", texts.count(None), project.field)
        with self._live.turn:
            results = self._live.model.tag([text or "" for text in texts])
            version = self._version
        return {"results": [project.prediction(result, version) for result in results]}

    def routes(self) -> list[Route]:
        """The webhook does nothing: a served model learns only from an export, through `tagger train --corrections`."""
        return [
            json_route("GET", "/health", lambda: {"status": "UP", "model_class": "fewword"}),
            json_route("POST", "/setup", self.setup, Setup),
            json_route("POST", "/predict", self.predict, Tasks),
            json_route("POST", "/webhook", lambda: {"status": "ok"}),
        ]
