"""Vectors for new words, word highlights and sentence vectors, from text with few labels.

The public surface is the names in `__all__`, and in those of `fewword.words`, `fewword.tagger` and `fewword.sentences`.
Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewword.errors import InputError

if TYPE_CHECKING:
    from fewword.estimators import SentenceVectorizer
    from fewword.glossary.api import Glossary
    from fewword.loading import load
    from fewword.search.api import SearchIndex
    from fewword.sentences.api import SentenceEncoder
    from fewword.tagger.api import Tagger
    from fewword.words.api import WordModel

__all__ = [
    "Glossary",
    "InputError",
    "SearchIndex",
    "SentenceEncoder",
    "SentenceVectorizer",
    "Tagger",
    "WordModel",
    "load",
]
_LAZY = {
    "load": "fewword.loading",
    "WordModel": "fewword.words.api",
    "Glossary": "fewword.glossary.api",
    "Tagger": "fewword.tagger.api",
    "SearchIndex": "fewword.search.api",
    "SentenceEncoder": "fewword.sentences.api",
    "SentenceVectorizer": "fewword.estimators",
}  # importing torch takes seconds


def __getattr__(name: str) -> Any:
    if name in ("words", "tagger", "sentences"):
        return import_module(f"fewword.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'fewword' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
