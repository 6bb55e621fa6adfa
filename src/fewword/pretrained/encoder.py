"""A pretrained text encoder, run through sentence-transformers with its own pooling and prompts.

It encodes texts of any length, and texts of token ids in which some tokens are new.
"""

import sys
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from fewword.devices import choose_device, half_precision
from fewword.errors import InputError
from fewword.formats.atomic_output import read_json
from fewword.pretrained.graph import BULK
from fewword.pretrained.load import (
    ROUTERS,
    card_prompts,
    check_tokeniser,
    check_whole,
    modules_of,
    sentence_transformer,
)
from fewword.pretrained.runtime import TokenBatch, alike_in_length, masked_mean, run_in_batches
from fewword.pretrained.vocabulary import frame_of, pieces_of, plain_copy, unknown_id, whole_words
from fewword.pretrained.windows import Role, Windows, windows_of

STATIC_WEIGHTS = "model.safetensors"
MODEL2VEC_TABLE = "embeddings"
PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}
WINDOW_TOKENS_A_BATCH = 768
LONGEST_WINDOW = 512


class FromIds(nn.Module):
    """A SentenceTransformer that takes texts of one length as their ids."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor) -> Tensor:
        features = self.model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
        return features["sentence_embedding"][:, : self.model.truncate_dim]


class PretrainedEncoder:
    def __init__(self, model: Any, folder: Path) -> None:
        """`model` is a SentenceTransformer, and `folder` is where it came from."""
        self.model = model.eval().requires_grad_(False)
        self.folder = folder
        self.is_static = isinstance(model.tokenizer, Tokenizer)  # If so, a text's vector is the mean of its rows.
        self.has_router = any(type(module).__name__ in ROUTERS for module in model)
        self._tokenisers: dict[nn.Module, Tokenizer] = {}

    @cached_property
    def dimensions(self) -> int:
        return int(self.model.encode(["a"], show_progress_bar=False).shape[1])

    def _input_module(self, role: Role) -> Any:
        """A router may send queries and documents to different encoders."""
        first = self.model[0]
        if type(first).__name__ not in ROUTERS:
            return first
        return first.sub_modules[role if role in first.sub_modules else first.default_route][0]

    def _tokeniser_of(self, module: Any) -> Tokenizer:
        if module not in self._tokenisers:
            self._tokenisers[module] = plain_copy(getattr(module.tokenizer, "backend_tokenizer", module.tokenizer))
        return self._tokenisers[module]

    @property
    def tokeniser(self) -> Tokenizer:
        return self._tokeniser_of(self._input_module(None))

    def refuse_router(self) -> None:
        if self.has_router:
            raise InputError(
                f"{self.folder}: its Router module reads queries and documents apart, so it can encode and search, "
                "but it cannot be adapted or give its tokens. Name another encoder."
            )

    @cached_property
    def whole_words(self) -> tuple[list[str], np.ndarray]:
        return whole_words(self.tokeniser)

    @cached_property
    def _embeddings(self) -> Any:
        self.refuse_router()
        return self.model[0].embedding if self.is_static else self.model[0].auto_model.get_input_embeddings()

    @property
    def table(self) -> Tensor:
        """(tokens, width): the input embeddings."""
        return self._embeddings.weight

    def from_ids(self) -> FromIds:
        return FromIds(self.model)

    def prompt(self, role: Role) -> str:
        """The default prompt is for texts with no role. A query or a document has its own, or none."""
        prompts = self.model.prompts
        names = PROMPT_NAMES[role] if role else [self.model.default_prompt_name]
        return next((prompts[name] for name in names if prompts.get(name)), "")

    def limit(self, role: Role) -> int:
        """The most tokens that it reads at once."""
        reader = self._input_module(role)
        return int(
            min(getattr(reader, f"{role}_length", None) or reader.max_seq_length or LONGEST_WINDOW, LONGEST_WINDOW)
        )

    def room(self, role: Role) -> int:
        """What the prompt and the special tokens leave of the limit."""
        return self.limit(role) - len(self._tokeniser_of(self._input_module(role)).encode(self.prompt(role)))

    def windows(self, texts: Sequence[str], role: Role) -> Windows:
        return windows_of(texts, self._tokeniser_of(self._input_module(role)), self.room(role))

    def _of_windows(self, windows: Windows, role: Role, in_bulk: bool) -> np.ndarray:
        vectors = np.zeros((len(windows.texts), self.dimensions), np.float32)
        for rows in alike_in_length(windows.lengths + 2, WINDOW_TOKENS_A_BATCH):
            some = [windows.texts[row] for row in rows]
            options = {"batch_size": len(rows), "convert_to_tensor": True, "show_progress_bar": False}
            with half_precision(self.model.device, in_bulk):
                vectors[rows] = (
                    self.model.encode(some, prompt=self.prompt(role), task=role, **options).float().cpu().numpy()
                )
        return vectors

    def encode(self, texts: Sequence[str], role: Role = None) -> np.ndarray:
        """Unit vectors. A text with no token gets zeros."""
        windows = self.windows(texts, role)
        return windows.unit_mean(self._of_windows(windows, role, in_bulk=len(texts) >= BULK))

    def encode_exactly(self, texts: Sequence[str]) -> np.ndarray:
        """For a text that fits the model, the very vector that sentence-transformers gives."""
        windows = self.windows(texts, None)
        return windows.mean(self._of_windows(windows, None, in_bulk=False))

    @cached_property
    def _prompt_ids(self) -> list[int]:
        return self.tokeniser.encode(self.prompt(None).rstrip(), add_special_tokens=False).ids

    @cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        """The ids that go before a text, its prompt among them, and those that go after it."""
        opening, closing = ([], []) if self.is_static else frame_of(self.tokeniser)
        return opening + self._prompt_ids, closing

    def _forward(self, new_rows: Tensor | None, batch: TokenBatch) -> Tensor:
        known = len(self.table)
        rows = F.embedding(batch.ids.clamp(max=known - 1), self.table)
        if new_rows is not None:
            rows = torch.where(
                batch.ids[..., None] >= known, F.embedding((batch.ids - known).clamp(min=0), new_rows), rows
            )
        first, *later = self.model
        features: dict[str, Any]
        if self.is_static:
            features = {"sentence_embedding": masked_mean(rows, batch.present)}
        else:
            scale = getattr(self._embeddings, "embed_scale", 1.0)
            features = first({"inputs_embeds": rows * scale, "attention_mask": batch.present.long()})
        if self._prompt_ids:  # The pooling may leave the prompt out.
            features["prompt_length"] = len(self._frame[0])
        for module in later:
            features = module(features)
        return features["sentence_embedding"][:, : self.model.truncate_dim]

    def embed(self, texts: Sequence[Sequence[int]], new_rows: Tensor | None = None) -> Tensor:
        """A unit vector for each short text of token ids. Ids beyond `table` are `new_rows`, which get gradients."""
        opening, closing = self._frame
        framed = [[*opening, *text, *closing] for text in texts]
        vectors = run_in_batches(partial(self._forward, new_rows), framed, 0, self.table.device, not self.is_static)
        return F.normalize(vectors, dim=-1)

    def embed_words(self, words: Sequence[str]) -> Tensor:
        """Each word by itself, as the model reads it now."""
        return self.embed(pieces_of(words, self.tokeniser))

    def embed_rows(self, rows: Tensor) -> Tensor:
        """Each row by itself, as a new token."""
        return self.embed([[len(self.table) + number] for number in range(len(rows))], rows.to(self.table.device))

    def with_token_rows(self, rows: np.ndarray, merge: np.ndarray) -> Self:
        """A copy whose vector is `merge` times the old unit vector followed by the pooled `rows` of the text's tokens.

        It is made of sentence-transformers' own modules, after the old ones. Only its pooling can join two features,
        and it does so when the old vector stands in for the first token's state.
        """
        from sentence_transformers.sentence_transformer import modules

        weight = torch.from_numpy(np.ascontiguousarray(merge))
        added: list[nn.Module] = [
            modules.WordEmbeddings(self.model.tokenizer, rows),
            modules.Normalize(module_output_name="cls_token_embeddings"),
            modules.Pooling(rows.shape[1], ("cls", "mean_sqrt_len_tokens"), include_prompt=False),
            modules.Dense(merge.shape[1], len(merge), False, nn.Identity(), init_weight=weight),
            modules.Normalize(),
        ]
        width = self.model.encode(["a"], truncate_dim=sys.maxsize, show_progress_bar=False).shape[1]
        if width > self.dimensions:  # `truncate_dim` applies only after the last module.
            cut = torch.eye(self.dimensions, width)
            added.insert(0, modules.Dense(width, self.dimensions, False, nn.Identity(), init_weight=cut))
        model = deepcopy(self.model)
        for module in added:
            model.append(module.to(model.device))
        return type(self)(model, self.folder)


def first_module(folder: Path) -> Path:
    """The part of a model that holds its tokeniser and its embeddings."""
    return modules_of(folder)[0].folder


def _is_model2vec(folder: Path) -> bool:
    try:
        with safe_open(folder / STATIC_WEIGHTS, "pt") as file:
            return MODEL2VEC_TABLE in set(file.keys())
    except (OSError, SafetensorError):
        return False


def _from_model2vec(folder: Path) -> Any:
    """sentence-transformers alone would miss its shared rows and weights, and would average unknown tokens in."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize, StaticEmbedding

    tokeniser = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tensors = load_file(folder / STATIC_WEIGHTS)
    table = tensors[MODEL2VEC_TABLE].float()
    if "mapping" in tensors:
        table = table[tensors["mapping"].long()]
    if "weights" in tensors:
        table *= tensors["weights"].float()[:, None]
    static = StaticEmbedding(tokeniser, table)
    if (unknown := unknown_id(tokeniser)) is not None:
        table[unknown] = 0
        static.embedding.padding_idx = unknown  # It is then left out of the mean's count too.
    normalises = read_json(folder / "config.json").get("normalize")
    modules: list[nn.Module] = [static, *([Normalize()] if normalises else [])]
    return SentenceTransformer(modules=modules, device="cpu")


def _take_roles(model: Any, folder: Path) -> None:
    """Give it the prompts of its card, and each router a route for texts with no role."""
    if prompts := card_prompts(folder):
        model.prompts |= prompts
        model.default_prompt_name = "default" if "default" in prompts else None
    for module in model:
        if type(module).__name__ in ROUTERS:
            routes = list(module.sub_modules)
            module.default_route = module.default_route or ("document" if "document" in routes else routes[0])
            model.encode_query("a", show_progress_bar=False)  # These two fail if a role has no route.
            model.encode_document("a", show_progress_bar=False)


def open_encoder(folder: Path, without_last: int = 0) -> PretrainedEncoder:
    """A model of sentence-transformers, transformers or model2vec, less that many of its last modules."""
    check_whole(folder, str(folder))
    inner = first_module(folder)
    try:
        model = _from_model2vec(inner) if _is_model2vec(inner) else sentence_transformer(folder)
        _take_roles(model, folder)
    except Exception as error:  # Each of its file readers has errors of its own.
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{folder}: cannot be loaded as a sentence encoder ({cause}).") from None
    if not isinstance(model.tokenizer, Tokenizer):
        check_tokeniser(model.tokenizer, folder)
    for name, _ in list(model.named_children())[::-1][:without_last]:
        delattr(model, name)
    return PretrainedEncoder(model.to(choose_device(), torch.float32), folder)
