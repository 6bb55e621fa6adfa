"""Sentence vectors learned from running text. `train` is the one public name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewword.sentences.training import train

__all__ = ["train"]


def __getattr__(name: str) -> Any:
    if name != "train":
        raise AttributeError(f"module 'fewword.sentences' has no attribute {name!r}")
    return import_module("fewword.sentences.training").train  # late, so that the data stages need no torch
