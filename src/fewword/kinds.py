"""The kinds of model, and the public class of each."""

from importlib import import_module
from pathlib import Path
from typing import Any

from fewword.errors import InputError
from fewword.formats.model_folder import kind_of, registered_version

CLASSES = {"words": "WordModel", "tagger": "Tagger", "sentences": "SentenceEncoder"}


def open_public(folder: Path) -> Any:
    if (kind := kind_of(folder)) not in list(CLASSES):
        raise InputError(f"{folder}: this fewword knows no model of the kind {kind!r}. Upgrade fewword.")
    model = getattr(import_module(f"fewword.{kind}.api"), CLASSES[kind]).open(folder)
    model.version = registered_version(folder)
    return model
