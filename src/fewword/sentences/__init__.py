"""Sentence vectors and search. `train` and `index` are the public names here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewword.sentences.training import train

__all__ = ["index", "train"]
_LAZY = {"train": ".training", "index": "..search.api"}  # late, so that the data stages need no torch


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'fewword.sentences' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
