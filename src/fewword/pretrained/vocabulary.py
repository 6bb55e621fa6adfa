"""What a subword tokeniser makes of words: their pieces, and which of its tokens are whole words."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

if TYPE_CHECKING:  # A registered model without an encoder is loaded where this library is not installed.
    from tokenizers import Tokenizer

_WORD = r"^\p{L}[\p{L}\p{M}]*$"


def pieces_of(words: Sequence[str], tokeniser: "Tokenizer") -> list[list[int]]:
    """The ids of each word as it is read after a space, in the middle of a sentence."""
    encodings = tokeniser.encode_batch_fast([f" {word}" for word in words], add_special_tokens=False)
    return [encoding.ids for encoding in encodings]


def whole_words(tokeniser: "Tokenizer") -> tuple[list[str], np.ndarray]:
    """The words that are read as a single token, and the ids of those tokens."""
    by_id = pl.DataFrame(list(tokeniser.get_vocab().items()), ["token", "id"], orient="row").sort("id")
    texts = tokeniser.decode_batch([[number] for number in by_id["id"]])
    table = by_id.with_columns(word=pl.Series(texts).str.strip_chars()).filter(pl.col("word").str.contains(_WORD))
    read_as = pl.Series(pieces_of(table["word"].to_list(), tokeniser), dtype=pl.List(pl.Int64))
    table = table.filter((read_as.list.len() == 1) & (read_as.list.first() == table["id"]))
    return table["word"].to_list(), table["id"].to_numpy(writable=True)


def plain_copy(tokeniser: "Tokenizer") -> "Tokenizer":
    """A copy that neither pads nor cuts a text, whatever its file asks for."""
    copy = type(tokeniser).from_str(tokeniser.to_str())
    copy.no_padding()
    copy.no_truncation()
    copy.encode_special_tokens = True  # So "[MASK]" in a user's text stays text.
    return copy


def frame_of(tokeniser: "Tokenizer") -> tuple[list[int], list[int]]:
    """The special tokens that go before a text, and those that go after it."""
    framed = tokeniser.encode("a")
    inner = [place for place, special in enumerate(framed.special_tokens_mask) if not special]
    return framed.ids[: inner[0]], framed.ids[inner[-1] + 1 :]


def unknown_id(tokeniser: "Tokenizer") -> int | None:
    """The token for text that cannot be spelt. A byte-level tokeniser has none."""
    model = json.loads(tokeniser.to_str())["model"]
    return tokeniser.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")


def usual_by_rank(ids: np.ndarray) -> np.ndarray:
    """The log of how common each token is, by Zipf's law: tokenisers number their tokens from the commonest down."""
    return -np.log(np.argsort(np.argsort(ids)) + 10.0).astype(np.float32)
