"""What the benchmarks of new tokens share: the halves, extending by the command's own code, and simpler rows."""

import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from fewword.devices import half_precision
from fewword.pretrained.add_tokens import write_with_tokens
from fewword.pretrained.encoder import open_encoder
from fewword.pretrained.load import FOR_ENGLISH, pretrained_folder, sentence_transformer
from fewword.pretrained.vocabulary import pieces_of
from fewword.text.sentence_splitting import IngestSettings
from fewword.tokens.extend import extend_encoder
from fewword.words.settings import TokenSettings
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params


def original() -> Path:
    return pretrained_folder(FOR_ENGLISH.encoder)


def in_chosen_half(names: Sequence[str], workspace: Workspace) -> np.ndarray:
    """These sets have one split, so a hash halves it. `evaluate-words.split` says which half is scored."""
    is_dev = np.array([zlib.crc32(name.encode()) % 2 == 0 for name in names])
    return is_dev if load_params(workspace).evaluate_words.split == "dev" else ~is_dev


def extended(texts: Sequence[str], folder: Path, listed: Sequence[str] = ()) -> tuple[Path, list[str], float]:
    """The extended model, its new words, and the minutes that this took."""
    folder.mkdir()
    (folder / "corpus.txt").write_text("\n\n".join(texts), "utf-8")
    (folder / "words.txt").write_text("\n".join(listed), "utf-8")
    words = folder / "words.txt" if listed else None
    started = time.perf_counter()
    table = extend_encoder(folder / "corpus.txt", folder / "model", words, IngestSettings(), TokenSettings())
    return folder / "model", table.filter("added")["word"].to_list(), (time.perf_counter() - started) / 60


def with_mean_rows(words: Sequence[str], folder: Path, of_pieces: bool) -> Path:
    """Each word as the mean of its pieces (Gee et al. 2022), or of all rows, which is transformers' default."""
    encoder = open_encoder(original())
    table = encoder.table
    rows = [table[ids if of_pieces else slice(None)].mean(dim=0) for ids in pieces_of(words, encoder.tokeniser)]
    write_with_tokens(encoder, words, torch.stack(rows), folder)
    return folder


def encode(folder: Path, texts: Sequence[str]) -> np.ndarray:
    """By sentence-transformers, as a user of the folder would."""
    model = sentence_transformer(folder)
    with half_precision(model.device):
        return model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
