"""Writes a copy of a pretrained model with new tokens. Every old weight keeps its value, its file and its dtype."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer
from torch import Tensor

from fewword.errors import InputError
from fewword.formats.atomic_output import read_json, write_json
from fewword.formats.scripts import has_unspaced
from fewword.pretrained.encoder import MODEL2VEC_TABLE, STATIC_WEIGHTS, PretrainedEncoder, first_module
from fewword.pretrained.load import load_tokeniser
from fewword.pretrained.vocabulary import pieces_of

# Weights in any other form would still have the old size, and the card describes the old model.
NOT_COPIED = (".*", "README.md", "onnx", "openvino", "coreml", "*.bin", "*.h5", "*.msgpack", "*.onnx", "*.ot")
BY_TOKEN = re.compile(r"embed|wte|shared|head|predictions|vocab|logits|decoder\.(weight|bias)$")
INPUT_TABLE = re.compile(r"(word_embeddings|tok_embeddings|embed_tokens|embed_in|wte|shared|^embeddings)\.weight$")
UNLIKELY = -100.0  # With this bias, a language model never predicts a new token, so its old predictions stand.


def as_tokens(words: Sequence[str], tokeniser: Tokenizer) -> list[AddedToken]:
    """Tokens that match whole words only. Where a space is part of a word's first piece, they take it in too.

    A word in a script without spaces has letters on both sides, so it matches anywhere. One such as `CT`, which the
    tokeniser would fold into an old token, matches only as it is written.
    """
    bare = tokeniser.encode("a", add_special_tokens=False).ids
    two_spaces = tokeniser.encode("a  ", add_special_tokens=False).ids
    reads_spaces = two_spaces != bare or type(tokeniser.model).__name__ == "Unigram"
    fold = tokeniser.normalizer.normalize_str if tokeniser.normalizer else str
    is_folded_away = [fold(word) != word and tokeniser.token_to_id(fold(word)) is not None for word in words]
    return [
        AddedToken(word, single_word=not has_unspaced(word), lstrip=reads_spaces, normalized=not as_written)
        for word, as_written in zip(words, is_folded_away, strict=True)
    ]


def can_be_tokens(words: Sequence[str], tokeniser: Tokenizer) -> list[bool]:
    """Whether each word would be read as one new token. One that is spelt like an old piece would not."""
    trial = Tokenizer.from_str(tokeniser.to_str())
    old = set(trial.get_vocab().values())
    trial.add_tokens(as_tokens(words, tokeniser))
    return [len(ids) == 1 and ids[0] not in old for ids in pieces_of(words, trial)]


def _with_rows(tensor: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    """A table may have spare rows beyond its tokeniser's last id. They are used first."""
    further = max(int(ids.max()) + 1 - len(tensor), 0)
    grown = torch.cat([tensor, tensor.new_zeros(further, *tensor.shape[1:])])
    grown[ids] = rows.to(tensor.dtype)
    return grown


def _save_weights(tensors: dict[str, Tensor], path: Path) -> None:
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    mode = path.stat().st_mode
    save_file({name: tensor.contiguous().clone() for name, tensor in tensors.items()}, path, metadata)
    path.chmod(mode)


def _grow_static(inner: Path, tokens: list[AddedToken], rows: Tensor) -> None:
    tokeniser = Tokenizer.from_file(str(inner / "tokenizer.json"))
    tokeniser.add_tokens(tokens)
    tokeniser.save(str(inner / "tokenizer.json"), pretty=False)
    ids = torch.tensor([tokeniser.token_to_id(token.content) for token in tokens])
    tensors = load_file(inner / STATIC_WEIGHTS)
    name = MODEL2VEC_TABLE if MODEL2VEC_TABLE in tensors else "embedding.weight"
    table = tensors[name]
    if "weights" in tensors:  # The row's norm goes into its weight, so that an integer table can hold it.
        weights = rows.norm(dim=1) / table.float().norm(dim=1).median()
        tensors["weights"] = _with_rows(tensors["weights"], ids, weights)
        rows = rows / weights[:, None]
    if not table.is_floating_point():
        rows = rows.round().clamp(torch.iinfo(table.dtype).min, torch.iinfo(table.dtype).max)
    if "mapping" in tensors:
        places = len(table) + torch.arange(len(rows))
        tensors["mapping"] = _with_rows(tensors["mapping"].long(), ids, places)
        ids = places
    tensors[name] = _with_rows(table, ids, rows)
    _save_weights(tensors, inner / STATIC_WEIGHTS)


def _grown_weight(name: str, tensor: Tensor, table: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    """Input embeddings and their tied copies get the new rows. An untied output layer gets its mean row."""
    if tensor.shape == (1, len(table)):
        return _with_rows(tensor[0], ids, torch.tensor(UNLIKELY))[None]
    if tensor.ndim == 1:
        return _with_rows(tensor, ids, torch.tensor(UNLIKELY))
    is_input = INPUT_TABLE.search(name) or (tensor.shape == table.shape and torch.equal(tensor.float(), table))
    return _with_rows(tensor, ids, rows if is_input else tensor.float().mean(dim=0))


def _grow_transformer(inner: Path, table: Tensor, tokens: list[AddedToken], rows: Tensor) -> None:
    tokeniser = load_tokeniser(inner)
    tokeniser.add_tokens(tokens)
    tokeniser.save_pretrained(inner)
    ids = torch.tensor(tokeniser.convert_tokens_to_ids([token.content for token in tokens]))
    for path in inner.glob("*.safetensors"):
        tensors = load_file(path)
        for name, tensor in tensors.items():
            has_a_row_a_token = tensor.shape[:1] == (len(table),) or tensor.shape == (1, len(table))
            if has_a_row_a_token and BY_TOKEN.search(name) and not re.search("position|[Nn]orm|dense", name):
                tensors[name] = _grown_weight(name, tensor, table, ids, rows)
        _save_weights(tensors, path)
    config = read_json(inner / "config.json")
    write_json(inner / "config.json", config | {"vocab_size": max(len(table), int(ids.max()) + 1)})


def write_with_tokens(encoder: PretrainedEncoder, words: Sequence[str], rows: Tensor, out: Path) -> None:
    """Fill the folder `out` with the encoder, in which each of `words` is one token with its row of `rows`."""
    ignored = shutil.ignore_patterns(*NOT_COPIED)
    shutil.copytree(encoder.folder, out, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder in (out, *filter(Path.is_dir, out.rglob("*"))):  # The original may be read-only.
        folder.chmod(folder.stat().st_mode | 0o700)
    if not words:
        return
    inner = first_module(out)
    if not inner.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{encoder.folder / 'modules.json'}: names a part outside the model's folder.")
    tokens = as_tokens(words, encoder.tokeniser)
    if encoder.is_static:
        _grow_static(inner, tokens, rows.cpu())
    else:
        _grow_transformer(inner, encoder.table.cpu(), tokens, rows.cpu())
