"""A served index or glossary in a folder. When it is made again, the next request gets the new one."""

import logging
import threading
from pathlib import Path
from typing import Any

from fewword.errors import InputError
from fewword.loading import load
from fewword.registry.predict import tried_out
from fewword.search import folder as index_folder
from fewword.storage.digests import MANIFEST

log = logging.getLogger(__name__)


class LiveFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turn = threading.Lock()
        self._stamp = self._current_stamp()
        self._model = tried_out(load(folder))

    def _current_stamp(self) -> int:
        standing = index_folder.standing_index(self._folder)
        return (standing / index_folder.MANIFEST if standing else self._folder / MANIFEST).stat().st_mtime_ns

    @property
    def model(self) -> Any:
        with self._turn:
            try:
                if (stamp := self._current_stamp()) != self._stamp:
                    self._stamp = stamp
                    self._model = tried_out(load(self._folder))
            except (InputError, OSError) as error:
                log.warning("Keeping the %s as it was: %s", self._model.kind, error)
            return self._model
