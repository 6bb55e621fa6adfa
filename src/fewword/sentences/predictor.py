"""A sentence encoder in memory: texts in, vectors out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from fewword.sentences.model.inputs import Inputs, Reader
from fewword.sentences.model.network import Encoder
from fewword.sentences.settings import EncoderSettings
from fewword.text.store import TokenStore
from fewword.vectors.word_vectors import unit

DIRECTIONS = {"uni": [1], "bi": [2], "combine": [1, 2]}
SENTENCES_A_BATCH = 512


@dataclass
class Predictor:
    settings: EncoderSettings
    reader: Reader
    network: nn.ModuleList = field(init=False)
    facts: dict[str, Any] = field(default_factory=dict)  # how it was made and how it scored, for the card

    def __post_init__(self) -> None:
        sizes = (len(self.reader.vocabulary), self.reader.lookup.vectors.dimensions)
        self.network = nn.ModuleList(
            Encoder(self.settings, ways, *sizes) for ways in DIRECTIONS[self.settings.directions]
        )

    @property
    def encoders(self) -> list[Encoder]:
        return [each for each in self.network if isinstance(each, Encoder)]

    @property
    def dimensions(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def space_id(self) -> str:
        digest = hashlib.sha256(self.reader.lookup.vectors.space_id.encode())
        for value in self.network.state_dict().values():
            digest.update(value.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @torch.no_grad()
    def vectors_of(self, inputs: Inputs, sentences: np.ndarray) -> np.ndarray:
        """Unit vectors, each from the whole of its sentence and nothing else. A sentence with no word gives zeros."""
        lengths = inputs.offsets[sentences + 1] - inputs.offsets[sentences]
        vectors, order = np.zeros((len(sentences), self.dimensions), np.float32), np.argsort(lengths, kind="stable")
        order = order[lengths[order] > 0]
        for first in range(0, len(order), SENTENCES_A_BATCH):
            batch = inputs.batch(sentences[at := order[first : first + SENTENCES_A_BATCH]], self.device)
            found = torch.cat([encoder(batch, encoder.embed(batch)) for encoder in self.encoders], dim=1)
            vectors[at] = unit(found[batch.places].cpu().numpy())
        return vectors

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return self.vectors_of(self.reader.read(TokenStore.of_texts(texts)), np.arange(len(texts)))
