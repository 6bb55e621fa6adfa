"""A pretrained transformer as a source of token features. Its subwords are pooled back onto the user's tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fewword.errors import InputError
from fewword.pretrained.hub import hub_library, load_from_hub
from fewword.text.store import offsets_of

SUBWORDS = 5  # of one token: the first four and the last. So a piece of 96 tokens always fits in 512 positions
POSITIONS = 484
TOKENS_A_CALL = 768


class Pretrained(nn.Module):
    def __init__(self, transformer: Any, tokeniser: Any) -> None:
        super().__init__()
        self.transformer, self.tokeniser = transformer, tokeniser
        self.width: int = transformer.config.hidden_size
        plain, framed = (tokeniser("a", add_special_tokens=special)["input_ids"] for special in (False, True))
        self.before = framed[: framed.index(plain[0])]
        self.after = framed[len(self.before) + len(plain) :]
        self.scale = float(transformer.get_input_embeddings().weight.detach().std())

    @classmethod
    def load(cls, name: str, tuned: bool = False) -> Self:
        """From a folder or the Hugging Face hub."""
        transformers = hub_library("encoder")
        transformer = load_from_hub(transformers.AutoModel, name, use_safetensors=True, dtype=torch.float32)
        config = transformer.config
        if config.is_encoder_decoder or getattr(config, "max_position_embeddings", 0) < POSITIONS:
            raise InputError(
                f"{name}: not a text encoder with 512 positions. Try sentence-transformers/all-MiniLM-L6-v2."
            )
        transformer.requires_grad_(tuned).get_input_embeddings().requires_grad_(False)
        return cls(transformer, load_from_hub(transformers.AutoTokenizer, name)).eval()

    def save(self, folder: Path) -> None:
        self.transformer.save_pretrained(folder)
        self.tokeniser.save_pretrained(folder)
        for path in folder.glob("*.safetensors"):
            path.chmod((folder / "config.json").stat().st_mode)

    def subwords(self, words: Sequence[str]) -> np.ndarray:
        """(words, SUBWORDS), padded with -1. Each word is split on its own, so no subword spans two tokens."""
        table = np.full((len(words), SUBWORDS), -1, np.int64)
        found = self.tokeniser([f" {word}" for word in words], add_special_tokens=False)["input_ids"] if words else []
        for row, ids in zip(table, found, strict=True):
            kept = (ids[:-1][: SUBWORDS - 1] + ids[-1:]) or [self.tokeniser.unk_token_id or 0]
            row[: len(kept)] = kept
        return table

    def alone(self, subwords: Tensor) -> Tensor:
        """(words, width): the mean of each word's input embeddings."""
        present = (subwords >= 0).unsqueeze(-1)
        embedded = self.transformer.get_input_embeddings()(subwords.clamp(min=0))
        return (embedded * present).sum(1) / present.sum(1) / self.scale

    def _read(self, subwords: np.ndarray, lengths: np.ndarray) -> Tensor:
        token, slot = np.nonzero(subwords >= 0)
        piece = np.repeat(np.arange(len(lengths)), lengths)[token]
        sizes = np.bincount(piece, minlength=len(lengths))
        place = np.arange(len(piece)) - offsets_of(sizes)[piece] + len(self.before)
        ids = np.full(
            (len(lengths), len(self.before) + sizes.max() + len(self.after)), self.tokeniser.pad_token_id or 0
        )
        ids[:, : len(self.before)], ids[piece, place] = self.before, subwords[token, slot]
        ends = sizes + len(self.before)
        ids[np.arange(len(ids))[:, None], ends[:, None] + np.arange(len(self.after))] = self.after
        mask = np.arange(ids.shape[1]) < (ends + len(self.after))[:, None]
        arrays = (ids, mask, piece * ids.shape[1] + place, token, np.bincount(token)[:, None])
        inputs, present, at, owner, counts = (torch.from_numpy(array).to(self.transformer.device) for array in arrays)
        states = self.transformer(input_ids=inputs, attention_mask=present).last_hidden_state.flatten(0, 1)
        states = nn.functional.layer_norm(states.index_select(0, at).float(), (self.width,))
        return states.new_zeros(len(subwords), self.width).index_add(0, owner, states) / counts

    def forward(self, subwords: np.ndarray, lengths: np.ndarray) -> Tensor:
        """subwords: (tokens, SUBWORDS), piece after piece. Returns (tokens, width): the mean of each token's states."""
        offsets, step = offsets_of(lengths), max(TOKENS_A_CALL // int(lengths.max()), 1)
        calls = [(first, min(first + step, len(lengths))) for first in range(0, len(lengths), step)]
        return torch.cat([self._read(subwords[offsets[a] : offsets[b]], lengths[a:b]) for a, b in calls])
