"""The routes that make a served tagger an ML backend of Label Studio."""

import logging
from typing import Any

from starlette.routing import Route

from fewword.errors import InputError
from fewword.serving.live_model import LiveModel
from fewword.serving.replies import json_route
from fewword.tagger.label_studio import Project

log = logging.getLogger(__name__)


class Backend:
    def __init__(self, live: LiveModel) -> None:
        self._live = live
        self._configs: dict[str, Any] = {}  # by project, for a client that sends none with its tasks

    @property
    def _version(self) -> str:
        """Label Studio asks again for a task's prediction only when this has changed."""
        return f"fewword-{self._live.model.version or self._live.model.fingerprint}"

    def health(self, _: dict[str, Any]) -> dict[str, Any]:
        return {"status": "UP", "model_class": "fewword"}

    def setup(self, request: dict[str, Any]) -> dict[str, Any]:
        """A configuration that could show no prediction is refused here, where Label Studio shows the reason."""
        Project.of_config(request.get("schema"), self._live.model.labels)
        self._configs[str(request.get("project"))] = request["schema"]
        return {"model_version": self._version}

    def predict(self, request: dict[str, Any]) -> dict[str, Any]:
        tasks = request.get("tasks")
        if not isinstance(tasks, list):
            raise InputError("the request needs `tasks`, a list.")
        config = request.get("label_config") or self._configs.get(str(request.get("project")))
        project = Project.of_config(config, self._live.model.labels)
        texts = list(map(project.text_of, tasks))
        if texts and all(text is None for text in texts):
            raise InputError(f"no task has a text in its field {project.field!r}.")
        if None in texts:
            log.warning("%d tasks have no text in %r, and get an empty prediction.", texts.count(None), project.field)
        with self._live.turn:
            results = self._live.model.tag([text or "" for text in texts])
            version = self._version
        return {"results": [project.prediction(result, version) for result in results]}

    def webhook(self, _: dict[str, Any]) -> dict[str, Any]:
        """A served model never changes by itself. It learns from an export, through `tagger train --corrections`."""
        return {"status": "ok"}

    def routes(self) -> list[Route]:
        posts = [json_route(f"/{each.__name__}", each, "POST") for each in (self.setup, self.predict, self.webhook)]
        return [json_route("/health", self.health, "GET"), *posts]
