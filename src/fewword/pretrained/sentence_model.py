"""A pretrained encoder of whole texts, with its own pooling and prompts. It reads any length, and reads bulk fast."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import nn

from fewword.errors import InputError
from fewword.pretrained.batches import alike_in_length
from fewword.pretrained.eight_bits import in_eight_bits
from fewword.pretrained.encoders import modules_of
from fewword.pretrained.hub import sentence_transformer
from fewword.pretrained.vocabulary import plain_copy
from fewword.vectors.precision import has_bfloat16, quickly
from fewword.vectors.word_vectors import unit

Role = Literal["query", "document"] | None  # An encoder may have a prompt for each.
PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus"), None: ()}
TOKENS_A_BATCH = 768
BULK = 200  # From this many texts on, the encoder computes in eight or sixteen bits.
SPARE_TOKENS = 8  # A window ends between words, and so may be a little longer than its share.
LONGEST_WINDOW = 512


class Windows(NamedTuple):
    texts: list[str]
    owners: np.ndarray
    lengths: np.ndarray  # in tokens


def _cuts(text: str, tokens: Encoding, room: int) -> list[int]:
    """Where to cut a text into windows of about equal length: at the start of a word, if there is one near."""
    count = -(-len(tokens) // max(room - SPARE_TOKENS, 1))
    starts = np.array(tokens.offsets)[:, 0]
    words = np.array(tokens.word_ids)
    firsts = np.arange(1, count) * len(tokens) // count
    word_starts = np.searchsorted(words, words[firsts])
    return [0, *starts[np.where(firsts - word_starts < SPARE_TOKENS, word_starts, firsts)].tolist(), len(text)]


class SentenceModel:
    def __init__(self, model: Any) -> None:
        """`model` is a SentenceTransformer."""
        self.model = model.eval()

    @classmethod
    def open(cls, folder: Path, without_last: int = 0) -> Self:
        """A model of sentence-transformers, transformers or model2vec, less that many of its last modules."""
        modules_of(folder)  # This refuses a model that needs code of its own.
        try:
            model = sentence_transformer(folder).float()
        except Exception as error:  # Each of its file readers has errors of its own.
            cause = str(error).strip().partition("\n")[0][:200]
            raise InputError(f"{folder}: cannot be loaded as a sentence encoder ({cause}).") from None
        for name, _ in list(model.named_children())[::-1][:without_last]:
            delattr(model, name)
        return cls(model)

    @cached_property
    def dimensions(self) -> int:
        return int(self.model.encode(["a"], show_progress_bar=False).shape[1])

    @cached_property
    def tokeniser(self) -> Tokenizer:
        return plain_copy(getattr(self.model.tokenizer, "backend_tokenizer", self.model.tokenizer))

    @cached_property
    def _bulk_model(self) -> Any:
        is_for_integers = self.model.device.type == "cpu" and "x86" in torch.backends.quantized.supported_engines
        return in_eight_bits(self.model) if is_for_integers and not has_bfloat16(self.model.device) else self.model

    @property
    def _longest(self) -> int:
        return int(min(self.model.max_seq_length or LONGEST_WINDOW, LONGEST_WINDOW))

    def prompt(self, role: Role) -> str:
        prompts = self.model.prompts
        names = [*PROMPT_NAMES[role], self.model.default_prompt_name]
        return next((prompts[name] for name in names if prompts.get(name)), "")

    def windows(self, texts: Sequence[str], role: Role) -> Windows:
        """Each text whole if it fits the model, and otherwise in parts that do."""
        room = self._longest - len(self.tokeniser.encode(self.prompt(role)))
        parts = []
        owners = []
        lengths = []
        for number, tokens in enumerate(self.tokeniser.encode_batch(list(texts), add_special_tokens=False)):
            text = texts[number]
            cuts = _cuts(text, tokens, room) if len(tokens) > room else [0, len(text)]
            parts += [text[start:end] for start, end in pairwise(cuts)]
            owners += [number] * (len(cuts) - 1)
            lengths += [len(tokens) // (len(cuts) - 1)] * (len(cuts) - 1)
        return Windows(parts, np.array(owners, np.int64), np.array(lengths, np.int64))

    def embed(self, windows: Windows, role: Role, in_bulk: bool) -> np.ndarray:
        """A unit vector for each window. Those of about one length share a batch."""
        model = self._bulk_model if in_bulk else self.model
        vectors = np.zeros((len(windows.texts), self.dimensions), np.float32)
        for rows in alike_in_length(windows.lengths + 2, TOKENS_A_BATCH):
            texts = [windows.texts[row] for row in rows]
            options = {"batch_size": len(rows), "convert_to_tensor": True, "show_progress_bar": False}
            with quickly(model.device, in_bulk):
                vectors[rows] = model.encode(texts, prompt=self.prompt(role), **options).float().cpu().numpy()
        return unit(vectors)

    def encode(self, texts: Sequence[str], role: Role = None) -> np.ndarray:
        """Unit vectors. A long text gets the mean of its windows, and one with no token gets zeros."""
        windows = self.windows(texts, role)
        parts = self.embed(windows, role, in_bulk=len(texts) >= BULK)
        vectors = np.zeros((len(texts), self.dimensions), np.float32)
        np.add.at(vectors, windows.owners, parts * (windows.lengths > 0)[:, None])
        return unit(vectors)

    @property
    def is_static(self) -> bool:
        return isinstance(self.model.tokenizer, Tokenizer)

    def with_token_rows(self, rows: np.ndarray, merge: np.ndarray) -> Self:
        """A copy whose vector is `merge` times the old unit vector followed by the pooled `rows` of the text's tokens.

        It is made of sentence-transformers' own modules, after the old ones. Only its pooling can join two features,
        and it does so when the old vector stands in for the first token's state.
        """
        from sentence_transformers.sentence_transformer import modules

        weight = torch.from_numpy(np.ascontiguousarray(merge))
        added = [
            modules.WordEmbeddings(self.model.tokenizer, rows),
            modules.Normalize(module_output_name="cls_token_embeddings"),
            modules.Pooling(rows.shape[1], ("cls", "mean_sqrt_len_tokens"), include_prompt=False),
            modules.Dense(merge.shape[1], len(merge), False, nn.Identity(), init_weight=weight),
            modules.Normalize(),
        ]
        model = deepcopy(self.model)
        for module in added:
            model.append(module.to(model.device))
        return type(self)(model)
