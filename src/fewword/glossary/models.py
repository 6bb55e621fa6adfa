"""The two pretrained models that a glossary asks. Each is loaded when it is first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewword.pretrained.load import defaults_for, pretrained_folder
from fewword.pretrained.substitutes import ContextReader
from fewword.pretrained.text_encoder import TextEncoder

Encode = Callable[[Sequence[str]], np.ndarray]


@dataclass
class Models:
    language: str

    @cached_property
    def reader(self) -> ContextReader:
        """A masked language model, which says what fits a word's places."""
        return ContextReader.load(defaults_for(self.language).reader)

    @cached_property
    def encoder(self) -> TextEncoder:
        return TextEncoder(pretrained_folder(defaults_for(self.language).encoder))

    def encode(self, phrases: Sequence[str]) -> np.ndarray:
        """A unit vector for each word or short phrase."""
        return self.encoder.encode(phrases)
