"""Lexical substitution: a masked language model scores the words that could fill a word's place in a context."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewword.devices import choose_device
from fewword.errors import InputError
from fewword.formats.atomic_output import read_json
from fewword.pretrained.conversion import PROBES, graphs_of
from fewword.pretrained.graph import BULK, INT8, Graphs
from fewword.pretrained.load import (
    hub_library,
    load_tokeniser,
    load_transformer,
    origin_of,
    pretrained_folder,
    save_transformer,
    text_encoder_config,
)
from fewword.pretrained.runtime import TokenBatch, masked_mean, run_in_batches
from fewword.pretrained.vocabulary import frame_of, plain_copy, usual_by_rank, whole_words
from fewword.text.arrays import numbered

WORDS_A_CALL = 512
SIDE_PIECES = 30  # The most subwords that are read on each side of the hidden word.

Context = Sequence[str]  # A sentence, cut at each mention of a word. The first mention is the one that is guessed.


def can_guess_words(folder: Path) -> bool:
    """Whether the model says that it is a masked language model."""
    config = read_json(folder / "config.json") if (folder / "config.json").is_file() else {}
    return any(name.endswith("ForMaskedLM") for name in config.get("architectures") or [])


def _load_with_head(folder: Path) -> tuple[Any, bool]:
    """The model, with its masked-LM head if it was saved with one; and whether it was."""
    if type(text_encoder_config(folder)) in hub_library().MODEL_FOR_MASKED_LM_MAPPING:
        model, loaded = load_transformer(folder, "AutoModelForMaskedLM", output_loading_info=True)
        if not loaded["missing_keys"]:
            return model, True
    return load_transformer(folder), False


class MaskStates(nn.Module):
    """A masked language model that gives each token's state as it enters the output embeddings."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, ids: Tensor, present: Tensor | None = None) -> Tensor:
        found = []

        def keep_states(_: Any, arguments: tuple[Tensor]) -> Tensor:
            found.append(arguments[0])
            return arguments[0][:0]  # Scoring the vocabulary at every place would take a third of the time.

        with self.transformer.get_output_embeddings().register_forward_pre_hook(keep_states):
            self.transformer(input_ids=ids, attention_mask=present)
        return found[0]


@dataclass
class ContextReader:
    transformer: Any
    tokeniser: Any
    guesses_words: bool  # It is a masked language model.
    origin: dict[str, str | None]
    _remembered: dict[tuple[str, ...], np.ndarray] | None = None

    @classmethod
    def load(cls, name: str) -> Self:
        folder = pretrained_folder(name)
        transformer, guesses_words = _load_with_head(folder)
        tokeniser = load_tokeniser(folder)
        if tokeniser.mask_token_id is None and tokeniser.unk_token_id is None:
            raise InputError(f"{name}: has no token that can hide a word. Try distilbert/distilbert-base-uncased.")
        transformer.to(choose_device()).eval()
        return cls(transformer, tokeniser, guesses_words, origin_of(name, folder))

    def save(self, folder: Path) -> None:
        save_transformer(self.transformer, self.tokeniser, folder)

    @cached_property
    def splitter(self) -> Any:
        return plain_copy(self.tokeniser.backend_tokenizer)

    @cached_property
    def whole_words(self) -> tuple[list[str], np.ndarray]:
        return whole_words(self.splitter)

    def word_table(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The output embeddings and biases of these tokens. Their logits are `states @ weights.T + biases`."""
        head = self.transformer.get_output_embeddings()
        weights = head.weight.detach().cpu().numpy()[ids]
        biases = np.zeros(len(ids), np.float32) if head.bias is None else head.bias.detach().cpu().numpy()[ids]
        return weights, biases

    def _inputs(self, contexts: Sequence[Context]) -> tuple[list[list[int]], np.ndarray]:
        """Each context's ids, and the place of its hidden word."""
        mask = self.tokeniser.unk_token_id if self.tokeniser.mask_token_id is None else self.tokeniser.mask_token_id
        opening, closing = frame_of(self.splitter)
        parts = [part.rstrip() for context in contexts for part in context]
        encoded = iter(self.splitter.encode_batch_fast(parts, add_special_tokens=False))
        texts = []
        places = []
        for context in contexts:
            before = opening + next(encoded).ids[-SIDE_PIECES:]
            after = list(chain.from_iterable([mask, *next(encoded).ids] for _ in context[1:]))
            texts.append(before + after[: SIDE_PIECES + 1] + closing)
            places.append(len(before))
        return texts, np.array(places)

    def _states(self, all_places: np.ndarray, batch: TokenBatch) -> Tensor:
        places = all_places[batch.numbers]
        texts = np.arange(len(places))
        if self.guesses_words:
            return MaskStates(self.transformer)(batch.ids, batch.present)[texts, places]
        states = self.transformer(input_ids=batch.ids, attention_mask=batch.present).last_hidden_state
        return torch.cat([states[texts, places], masked_mean(states, batch.present)], dim=1)

    @cached_property
    def _graphs(self) -> Graphs | None:
        probes, _ = self._inputs([(text[: len(text) // 2], text[len(text) // 2 :]) for text in PROBES])
        return graphs_of(MaskStates(self.transformer), f"mask states {self.transformer.config.model_type}", probes)

    @torch.no_grad()
    def _run(self, contexts: Sequence[Context], rough: bool) -> np.ndarray:
        texts, places = self._inputs(contexts)
        if rough and self.guesses_words and len(texts) >= BULK and self._graphs and self._graphs.has(INT8):
            return np.stack(self._graphs.run(INT8, texts, places))
        padding = self.tokeniser.pad_token_id or 0
        states = run_in_batches(partial(self._states, places), texts, padding, self.transformer.device, rough)
        return states.cpu().numpy()

    def read(self, contexts: Sequence[Context]) -> np.ndarray:
        """A row for each context: the hidden state at the mask, as it enters the output embeddings.

        Any other encoder gives its last state at the word, followed by the mean of all its last states.
        """
        if self._remembered is None:
            return self._run(contexts, rough=False)
        keys = [tuple(context) for context in contexts]
        if unread := sorted(set(keys) - self._remembered.keys()):
            self._remembered.update(zip(unread, self._run(unread, rough=True), strict=True))
        return np.stack([self._remembered[key] for key in keys])

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        """Inside this, states are cached by context, and may be computed in int8 or half precision."""
        before = self._remembered
        self._remembered = {} if before is None else before
        try:
            yield
        finally:
            self._remembered = before


class SubstituteScorer:
    """Scores a masked language model's whole words as substitutes for a hidden word, from the states that it gives."""

    def __init__(self, reader: ContextReader, ids: np.ndarray, keys: Sequence[str], discount: float) -> None:
        """A word with the hidden word's key, such as its stem, is never a substitute for it.

        `discount` is the share of a word's prior logit that is subtracted (logit adjustment), so `the` does not win.
        """
        self._weights, self._biases = map(torch.from_numpy, reader.word_table(ids))
        self._key_numbers: dict[str, int] = {}
        self._keys = torch.from_numpy(numbered(keys, self._key_numbers))
        self._discount = discount
        self._usual = torch.from_numpy(usual_by_rank(ids))

    def calibrate(self, mean_state: Tensor) -> None:
        """Take the prior logits from the mean state of many contexts. Until then they follow Zipf's law."""
        self._usual = self._weights @ mean_state + self._biases

    def scores(self, states: Tensor, keys: Sequence[str]) -> Tensor:
        """(hidden words, substitutes), as logits."""
        own = torch.tensor([self._key_numbers.get(key, -1) for key in keys])
        scores = F.linear(states, self._weights, self._biases - self._discount * self._usual)
        return scores.masked_fill(own[:, None] == self._keys, -1e4)

    def in_parts(self, states: Tensor, keys: Sequence[str]) -> Iterator[Tensor]:
        """`scores` for a few words at a time, which bounds the memory."""
        for first in range(0, len(states), WORDS_A_CALL):
            yield self.scores(states[first : first + WORDS_A_CALL], keys[first : first + WORDS_A_CALL])
