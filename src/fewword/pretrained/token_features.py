"""A pretrained transformer as a source of token features. Its subwords are pooled back onto the user's tokens."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fewword.pretrained.conversion import PROBES, graphs_of
from fewword.pretrained.graph import EXACT, Graphs
from fewword.pretrained.load import (
    load_tokeniser,
    load_transformer,
    pretrained_folder,
    save_transformer,
    text_encoder_config,
)
from fewword.pretrained.vocabulary import frame_of, plain_copy
from fewword.text.arrays import offsets_of

SUBWORDS = 5  # of one token: the first four and the last. So a piece of 96 tokens always fits in 512 positions
SPARE_POSITIONS = 4  # for the special tokens, and those that RoBERTa leaves unused
TOKENS_A_CALL = 768
TOKENS_BEFORE_CONVERTING = 40_000
TUNED_LAYERS = 2


def middle_layers(depth: int) -> range:
    """The layers that transfer best to tagging. The top ones specialise in the pretraining task."""
    return range(math.ceil(depth / 2), math.ceil(depth * 5 / 6) + 1)


class LayerMean(nn.Module):
    """Each subword's state: the mean over a transformer's last layers."""

    def __init__(self, transformer: Any, averaged: int) -> None:
        super().__init__()
        self.transformer = transformer
        self.averaged = averaged

    def forward(self, ids: Tensor, present: Tensor | None = None) -> Tensor:
        read = self.transformer(input_ids=ids, attention_mask=present, output_hidden_states=True)
        layers = [*read.hidden_states[:-1], read.last_hidden_state][-self.averaged :]
        return torch.stack(layers).float().mean(dim=0)


class TokenEncoder(nn.Module):
    def __init__(self, transformer: Any, tokeniser: Any, averaged: int = 1) -> None:
        """A token's state is the mean over the last `averaged` layers."""
        super().__init__()
        self.transformer = transformer
        self.tokeniser = tokeniser
        self.averaged = averaged
        self._tokens_read = 0
        self._is_frozen = True
        self.width: int = transformer.config.hidden_size
        self.embedding_width: int = transformer.get_input_embeddings().weight.shape[1]
        positions = getattr(transformer.config, "max_position_embeddings", 0)
        self.longest_piece = (positions - SPARE_POSITIONS) // SUBWORDS if positions > 0 else sys.maxsize
        self.before, self.after = frame_of(plain_copy(tokeniser.backend_tokenizer))
        self.scale = float(transformer.get_input_embeddings().weight.detach().std())

    @classmethod
    def load(cls, name: str, averaged: int = 1, to_middle: bool = False) -> Self:
        """From a folder or the Hugging Face hub. With `to_middle`, it averages the middle layers and drops the rest."""
        folder = pretrained_folder(name)
        config = text_encoder_config(folder)
        if to_middle:
            layers = middle_layers(config.num_hidden_layers)
            averaged = len(layers)
            config.num_hidden_layers = layers[-1]
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: layers[-1]]
        transformer = load_transformer(folder, config=config).requires_grad_(False)
        return cls(transformer, load_tokeniser(folder), averaged).eval()

    def unfreeze(self, top_only: bool) -> list[nn.Parameter]:
        """Unfreeze the top layers or all, never the embeddings. With shared layers, as in ALBERT, it is always all."""
        self._is_frozen = False
        depth = self.transformer.config.num_hidden_layers
        stacks = [part for part in self.transformer.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
        tuned = stacks[0][-TUNED_LAYERS:] if top_only and stacks else self.transformer
        tuned.requires_grad_(True)
        self.transformer.get_input_embeddings().requires_grad_(False)
        return [weight for weight in self.parameters() if weight.requires_grad]

    def save(self, folder: Path) -> None:
        save_transformer(self.transformer, self.tokeniser, folder)

    def subwords(self, words: Sequence[str]) -> np.ndarray:
        """(words, SUBWORDS), padded with -1. Each word is split on its own, so no subword spans two tokens."""
        table = np.full((len(words), SUBWORDS), -1, np.int64)
        found = self.tokeniser([f" {word}" for word in words], add_special_tokens=False)["input_ids"] if words else []
        for row, ids in zip(table, found, strict=True):
            kept = (ids[:-1][: SUBWORDS - 1] + ids[-1:]) or [self.tokeniser.unk_token_id or 0]
            row[: len(kept)] = kept
        return table

    def alone(self, subwords: Tensor) -> Tensor:
        """(words, embedding width): the mean of each word's input embeddings."""
        present = (subwords >= 0).unsqueeze(-1)
        embedded = self.transformer.get_input_embeddings()(subwords.clamp(min=0))
        return (embedded * present).sum(1) / present.sum(1) / self.scale

    def _read(self, subwords: np.ndarray, lengths: np.ndarray) -> Tensor:
        """Run the transformer once. Each row of its input is a piece's subwords between special tokens, padded."""
        on_device = partial(torch.as_tensor, device=self.transformer.device)
        counts = (subwords >= 0).sum(axis=1)  # (tokens,)
        sizes = np.add.reduceat(counts, offsets_of(lengths)[:-1])[:, None]  # (pieces, 1)
        place = np.arange(-len(self.before), sizes.max() + len(self.after))  # the first subword is at 0
        is_subword = (place >= 0) & (place < sizes)  # (pieces, places)
        attended = place < sizes + len(self.after)
        ids = np.full(attended.shape, self.tokeniser.pad_token_id or 0)
        ids[:, place < 0] = self.before
        ids[is_subword] = subwords[subwords >= 0]
        ids[attended & (place >= sizes)] = np.tile(self.after, len(sizes))
        states = LayerMean(self.transformer, self.averaged)(on_device(ids), on_device(attended))
        return self._pooled(states[on_device(is_subword)], counts)

    def _pooled(self, states: Tensor, counts: np.ndarray) -> Tensor:
        """From a state for each subword, and each token's number of them."""
        on_device = partial(torch.as_tensor, device=states.device)
        states = nn.functional.layer_norm(states, (self.width,))
        owners = on_device(np.repeat(np.arange(len(counts)), counts))
        return states.new_zeros(len(counts), self.width).index_add(0, owners, states) / on_device(counts[:, None])

    @cached_property
    def _graphs(self) -> Graphs | None:
        probes = self.tokeniser(PROBES, truncation=True, max_length=SUBWORDS * min(self.longest_piece, 96))["input_ids"]
        settings = f"mean of {self.averaged} layers {self.transformer.config.model_type}"
        return graphs_of(LayerMean(self.transformer, self.averaged), settings, probes)

    def _read_converted(self, graphs: Graphs, subwords: np.ndarray, lengths: np.ndarray) -> Tensor:
        """The exact graph gives what torch gives, so a text's score does not depend on how many others there are."""
        counts = (subwords >= 0).sum(axis=1)
        pieces = np.split(subwords[subwords >= 0], offsets_of(counts)[offsets_of(lengths)[1:-1]])
        states = graphs.run(EXACT, [[*self.before, *piece.tolist(), *self.after] for piece in pieces])
        inner = slice(len(self.before), -len(self.after) or None)
        return self._pooled(torch.from_numpy(np.concatenate([each[inner] for each in states])), counts)

    def _repays_conversion(self) -> bool:
        """Native bfloat16 is faster than the exact graph."""
        only_reads = self._is_frozen and not torch.is_grad_enabled() and not self.transformer.training
        return only_reads and not torch.is_autocast_enabled("cpu") and self._tokens_read >= TOKENS_BEFORE_CONVERTING

    def forward(self, subwords: np.ndarray, lengths: np.ndarray) -> Tensor:
        """subwords: (tokens, SUBWORDS), piece after piece. Returns (tokens, width): the mean of each token's states."""
        self._tokens_read += len(subwords)
        is_bulk = len(subwords) > TOKENS_A_CALL  # A served text must never wait for a conversion.
        if is_bulk and self._repays_conversion() and self._graphs and self._graphs.has(EXACT):
            return self._read_converted(self._graphs, subwords, lengths)
        pieces_a_call = max(TOKENS_A_CALL // int(lengths.max()), 1)
        cuts = np.arange(pieces_a_call, len(lengths), pieces_a_call)
        subwords_by_call = np.split(subwords, offsets_of(lengths)[cuts])
        return torch.cat(list(map(self._read, subwords_by_call, np.split(lengths, cuts))))
