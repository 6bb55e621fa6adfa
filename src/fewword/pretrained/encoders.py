"""A pretrained text encoder as a table of token rows, and a way to embed texts in which some rows are new."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F

from fewword.errors import InputError
from fewword.formats.output import read_json
from fewword.pretrained.batches import Batch, batches_of
from fewword.pretrained.hub import hub_library, load_from_hub
from fewword.pretrained.vocabulary import frame_of, pieces_of, plain_copy, whole_words
from fewword.training.devices import choose_device
from fewword.vectors.precision import quickly

STATIC_WEIGHTS = "model.safetensors"
STATIC_TABLES = ("embeddings", "embedding.weight")  # These are model2vec's name and sentence-transformers' name.


class Encoder(ABC):
    """An id beyond the end of `table` stands for one of the `new_rows` that are given with the texts."""

    folder: Path  # The whole model.
    inner: Path  # The part that holds the tokeniser and the table.
    tokeniser: Tokenizer
    table: Tensor  # (tokens, width)

    @cached_property
    def whole_words(self) -> tuple[list[str], np.ndarray]:
        return whole_words(self.tokeniser)

    def _rows(self, ids: Tensor, new_rows: Tensor | None) -> Tensor:
        known = F.embedding(ids.clamp(max=len(self.table) - 1), self.table)
        if new_rows is None:
            return known
        number = ids - len(self.table)
        return torch.where(number[..., None] >= 0, F.embedding(number.clamp(min=0), new_rows), known)

    @abstractmethod
    def _embed(self, batch: Batch, new_rows: Tensor | None) -> Tensor:
        """One vector for each text of a batch."""

    def _framed(self, text: Sequence[int]) -> Sequence[int]:
        return text

    def embed(self, texts: Sequence[Sequence[int]], new_rows: Tensor | None = None) -> Tensor:
        """A unit vector for each short text of token ids. Gradients reach `new_rows`."""
        batches = list(batches_of([self._framed(text) for text in texts], 0, self.table.device))
        vectors = torch.cat([self._embed(batch, new_rows).float() for batch in batches])
        order = np.argsort(np.concatenate([batch.numbers for batch in batches]))
        return F.normalize(vectors[order], dim=-1)

    def embed_words(self, words: Sequence[str]) -> Tensor:
        """Each word by itself, as the model reads it now."""
        return self.embed(pieces_of(words, self.tokeniser))

    def embed_rows(self, rows: Tensor) -> Tensor:
        """Each row by itself, as a new token."""
        return self.embed([[len(self.table) + number] for number in range(len(rows))], rows.to(self.table.device))


def _mean(states: Tensor, present: Tensor) -> Tensor:
    return (states * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True).clamp(min=1)


class StaticEncoder(Encoder):
    """A model2vec model: a text's vector is the mean of its tokens' rows."""

    def __init__(self, folder: Path, inner: Path) -> None:
        self.folder = folder
        self.inner = inner
        try:
            self.tokeniser = plain_copy(Tokenizer.from_file(str(inner / "tokenizer.json")))
            tensors = load_file(inner / STATIC_WEIGHTS)
            table = next(tensors[name] for name in STATIC_TABLES if name in tensors).float()
        except Exception as error:  # The tokenizers library raises nothing more particular.
            raise InputError(f"{inner}: cannot be loaded as a static model ({error}).") from None
        if "mapping" in tensors:
            table = table[tensors["mapping"].long()]
        self.table = table * tensors["weights"].float()[:, None] if "weights" in tensors else table

    def _embed(self, batch: Batch, new_rows: Tensor | None) -> Tensor:
        return _mean(self._rows(batch.ids, new_rows), batch.present)


class TransformerEncoder(Encoder):
    """A text's vector is the mean of the last states, or the first of them where the model asks for that."""

    def __init__(self, folder: Path, inner: Path, takes_first: bool) -> None:
        self.folder = folder
        self.inner = inner
        self._takes_first = takes_first
        transformers = hub_library()
        model = load_from_hub(transformers.AutoModel, str(inner), use_safetensors=True, dtype=torch.float32)
        self._transformer = model.get_encoder() if model.config.is_encoder_decoder else model
        self._transformer.to(choose_device()).eval().requires_grad_(False)
        self.table = model.get_input_embeddings().weight
        self._scale = getattr(model.get_input_embeddings(), "embed_scale", 1.0)
        self.tokeniser = plain_copy(load_from_hub(transformers.AutoTokenizer, str(inner)).backend_tokenizer)
        self._opening, self._closing = frame_of(self.tokeniser)

    def _framed(self, text: Sequence[int]) -> Sequence[int]:
        return [*self._opening, *text, *self._closing]

    def _embed(self, batch: Batch, new_rows: Tensor | None) -> Tensor:
        rows = self._rows(batch.ids, new_rows) * self._scale
        with quickly(rows.device):
            states = self._transformer(inputs_embeds=rows, attention_mask=batch.present).last_hidden_state
        return states[:, 0] if self._takes_first else _mean(states, batch.present)


def modules_of(folder: Path) -> dict[str, Path]:
    """The folder of each module of a sentence-transformers model, by the name of its class."""
    listing = folder / "modules.json"
    modules = read_json(listing) if listing.is_file() else []
    for module in modules:
        if not module["type"].startswith("sentence_transformers."):
            raise InputError(f"{listing}: {module['type']} is the model's own code, which fewword never runs.")
    return {module["type"].rpartition(".")[2]: folder / module["path"] for module in modules}


def _holds_static_table(folder: Path) -> bool:
    try:
        with safe_open(folder / STATIC_WEIGHTS, "pt") as file:
            return not set(STATIC_TABLES).isdisjoint(file.keys())
    except (OSError, SafetensorError):
        return False


def open_encoder(folder: Path) -> Encoder:
    """A model of sentence-transformers, transformers or model2vec."""
    modules = modules_of(folder)
    inner = next(iter(modules.values()), folder)
    if _holds_static_table(inner):
        return StaticEncoder(folder, inner)
    pooling = read_json(modules["Pooling"] / "config.json") if "Pooling" in modules else {}
    takes_first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
    return TransformerEncoder(folder, inner, bool(takes_first))
