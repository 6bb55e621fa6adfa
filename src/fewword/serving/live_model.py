"""The model that a server answers with. Behind an alias, it is exchanged whenever the alias moves."""

import logging
import os
import re
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewword.errors import InputError
from fewword.loading import is_uri, load, resolve_uri
from fewword.registry.predict import Answers, Row, answer, tried_out

if TYPE_CHECKING:
    from fewword.registry.downloads import Resolved

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
RETRY_SECONDS = 30.0  # A version that could not be loaded is downloaded again after this long.
# MLflow would wait for minutes on a registry that is away, and so be late to see it come back.
PATIENCE = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


class LiveModel:
    def __init__(self, name: str) -> None:
        """`name` is a folder or a URI. A fault in this first load is raised; those in later ones are logged."""
        self.name = name
        self.model: Any = None
        self.turn = threading.Lock()
        self._loaded: Resolved | None = None
        self._files: tempfile.TemporaryDirectory[str] | None = None
        self._store: str | None = None
        self._last_try: tuple[Resolved | None, float] = (None, 0.0)
        if is_uri(name):
            os.environ.update(PATIENCE | dict(os.environ))
            self.refresh()
        else:
            self.model = tried_out(load(name))

    @property
    def can_move(self) -> bool:
        return self._loaded is not None and self._loaded.uri != self.name

    def answer(self, rows: list[Row], params: Mapping[str, Any]) -> Answers:
        """Requests take turns: one keeps the cores busy, and an encoder's tokeniser cannot be shared by threads."""
        import torch

        with self.turn, torch.inference_mode():
            return answer(self.model, rows, params)

    def refresh(self) -> None:
        """Load the version that the URI names now. Requests go to the old one until the new one has proved itself."""
        wanted = resolve_uri(self.name, self._store)
        self._store = wanted.store  # If it goes away, no other registry may take its place.
        tried, when = self._last_try
        if wanted == self._loaded or (wanted == tried and time.monotonic() - when < RETRY_SECONDS):
            return
        from fewword.registry.downloads import download

        self._last_try = (wanted, time.monotonic())
        files = tempfile.TemporaryDirectory(prefix="fewword-", ignore_cleanup_errors=True)
        try:
            model = tried_out(load(download(wanted, Path(files.name))))
            if self.model is not None and model.kind != self.model.kind:
                raise InputError(f"a {model.kind} model, which cannot stand in for a {self.model.kind} model.")
        except Exception as error:
            files.cleanup()
            raise InputError(f"{wanted.uri}: {str(error).replace(files.name, '')}") from error
        model.version = wanted.version or model.version
        old_files = self._files
        with self.turn:
            self.model = model
        self._loaded = wanted
        self._files = files
        self._last_try = (None, 0.0)
        if old_files:
            old_files.cleanup()
        log.info("%s is version %s, in space %s.", self.name, model.version, model.space_id)

    def follow(self) -> None:
        """Refresh for ever. Call in a thread of its own."""
        last_fault = ""
        while True:
            time.sleep(POLL_SECONDS)
            try:
                self.refresh()
                last_fault = ""
            except Exception as error:  # Whatever the registry does, the server must go on answering.
                fault = re.sub(r" at 0x\w+", "", " ".join(str(error).split()))
                if fault != last_fault:
                    log.warning("Keeping version %s: %s", self.model.version, fault)
                last_fault = fault
