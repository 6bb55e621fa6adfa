"""Vectors for new words. `train` is the one public name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewword.words.training import train

__all__ = ["train"]


def __getattr__(name: str) -> Any:
    if name != "train":
        raise AttributeError(f"module 'fewword.words' has no attribute {name!r}")
    return import_module("fewword.words.training").train  # late, so that the data stages need no torch
