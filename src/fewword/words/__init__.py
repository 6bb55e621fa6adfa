"""Vectors for new words, and their glossary. `train` and `glossary` are the public names here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewword.glossary.build import glossary
    from fewword.words.training import train

__all__ = ["glossary", "train"]
_LAZY = {"train": "fewword.words.training", "glossary": "fewword.glossary.build"}  # The data stages need no torch.


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'fewword.words' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
