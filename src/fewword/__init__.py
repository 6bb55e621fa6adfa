"""Vectors for new words from a few sentences.

The public surface is `load`, `WordModel`, `Tagger`, `InputError`, and `train` in `fewword.words` and
`fewword.tagger`. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewword.errors import InputError

if TYPE_CHECKING:
    from fewword.loading import load
    from fewword.tagger.api import Tagger
    from fewword.words.api import WordModel

__all__ = ["InputError", "Tagger", "WordModel", "load"]
_LAZY = {
    "load": "fewword.loading",
    "WordModel": "fewword.words.api",
    "Tagger": "fewword.tagger.api",
}  # importing torch takes seconds


def __getattr__(name: str) -> Any:
    if name in ("words", "tagger"):
        return import_module(f"fewword.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'fewword' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
