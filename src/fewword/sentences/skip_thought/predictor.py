"""A trained GRU encoder in memory: it gives texts vectors, and with a decoder it continues a text."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from fewword.errors import InputError
from fewword.formats.paragraphs import Paragraph
from fewword.formats.scripts import has_unspaced
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.decoders import Decoders
from fewword.sentences.skip_thought.encoder import GRUEncoder
from fewword.sentences.skip_thought.inputs import SentenceInputs, SentenceReader
from fewword.storage.model_folder import require_finite
from fewword.text.characters import checked_text
from fewword.text.sentence_splitting import split_sentences
from fewword.vectors.word_vectors import unit

DIRECTIONS = {"uni": [1], "bi": [2], "combine": [1, 2]}  # how many directions each of the encoders reads in
SENTENCES_A_BATCH = 512  # given to the network together

CHOICES = 20  # Each word is drawn from this many of the likeliest.
FEWEST_WORDS = 3


class GRUPredictor:
    def __init__(self, settings: EncoderSettings, reader: SentenceReader, facts: dict[str, Any] | None = None) -> None:
        self.settings = settings
        self.reader = reader
        self.facts = facts or {}  # how it was made and how it scored, for the card
        self.encoders = [
            GRUEncoder(settings, directions, len(reader.vocabulary), reader.lookup.vectors.dimensions)
            for directions in DIRECTIONS[settings.directions]
        ]
        self.network = nn.ModuleList(self.encoders)
        self.decoder: Decoders | None = None  # It writes the next sentence, from the first encoder's vector.

    def new_decoders(self, encoder: GRUEncoder, sides: int = 2) -> Decoders:
        return Decoders(self.settings, len(self.reader.vocabulary), encoder.word_width, encoder.width, sides)

    @property
    def dimensions(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @cached_property
    def space_id(self) -> str:
        digest = hashlib.sha256(self.reader.lookup.vectors.space_id.encode())
        for value in self.network.state_dict().values():
            digest.update(value.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @torch.no_grad()
    def vectors_of(self, inputs: SentenceInputs, sentences: np.ndarray) -> np.ndarray:
        """Unit vectors, each from the whole of its sentence and nothing else. A sentence with no word gives zeros."""
        vectors = np.zeros((len(sentences), self.dimensions), np.float32)
        lengths = inputs.lengths(sentences)
        order = np.argsort(lengths, kind="stable")
        order = order[lengths[order] > 0]
        for first in range(0, len(order), SENTENCES_A_BATCH):
            rows = order[first : first + SENTENCES_A_BATCH]
            batch = inputs.batch(sentences[rows], self.device)
            longest_first = torch.cat([encoder(batch) for encoder in self.encoders], dim=1)
            vectors[rows] = unit(longest_first[batch.places].cpu().numpy())
        require_finite(vectors)
        return vectors

    def encode(self, texts: Sequence[str], role: str | None = None) -> np.ndarray:
        """It reads a query and a document alike."""
        return self.vectors_of(self.reader.read(self.reader.store_of(texts)), np.arange(len(texts)))


def _next_sentence(model: GRUPredictor, before: str, draws: np.random.Generator) -> list[str]:
    assert model.decoder is not None
    encoder = model.encoders[0]
    inputs = model.reader.read(model.reader.store_of([before]))
    vector = encoder(inputs.batch(np.arange(1), model.device))[0]
    numbers: list[int] = []
    while len(numbers) < model.settings.max_tokens:
        written = encoder.words(torch.tensor(numbers, dtype=torch.long, device=model.device))
        scores = model.decoder.next_word_scores(written, vector)
        scores[0] = -torch.inf  # the unknown word
        if len(numbers) < FEWEST_WORDS:
            scores[model.decoder.end] = -torch.inf
        best = scores.topk(min(CHOICES, len(scores)))
        number = int(draws.choice(best.indices.cpu().numpy(), p=best.values.double().softmax(dim=0).cpu().numpy()))
        if number == model.decoder.end:
            break
        numbers.append(number)
    return [model.reader.vocabulary[number - 1] for number in numbers]


def _as_written(words: list[str]) -> str:
    """The model knows neither capitals nor punctuation."""
    if all(map(has_unspaced, words)):
        return "".join(words)
    text = " ".join(words).replace(" 's", "'s")
    return f"{text[:1].upper()}{text[1:]}."


@torch.no_grad()
def continuation(model: object, text: str, sentences: int, seed: int) -> list[str]:
    """The sentences that follow the text's last one. Each is written from the vector of the one before."""
    if not isinstance(model, GRUPredictor) or model.decoder is None:
        raise InputError("This model has no decoder, so it cannot write. `sentences train --preset paper` makes one.")
    given = split_sentences(Paragraph(" ".join(checked_text(text).split())), model.reader.rules.language)
    with_words = [sentence for sentence in given if model.reader.store_of([sentence]).words]
    if not with_words:
        raise InputError("The text has no word to go on from.")
    draws = np.random.default_rng(seed)
    written = with_words[-1:]
    for _ in range(sentences):
        written.append(_as_written(_next_sentence(model, written[-1], draws)))
    return written[1:]
