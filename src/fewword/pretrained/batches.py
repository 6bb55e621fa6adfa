"""Texts of different lengths as padded batches, with little padding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

TOKENS_A_BATCH = 2_048


class Batch(NamedTuple):
    numbers: np.ndarray  # of its texts, among all
    ids: Tensor  # (texts, tokens)
    present: Tensor  # (texts, tokens), false for padding


def alike_in_length(lengths: np.ndarray, tokens_a_batch: int) -> list[np.ndarray]:
    """The numbers of each batch's texts. Texts of about one length share a batch."""
    order = np.argsort(lengths, kind="stable")
    batch_of = np.cumsum(lengths[order]) // tokens_a_batch
    return np.split(order, np.flatnonzero(np.diff(batch_of)) + 1) if len(order) else []


def batches_of(texts: Sequence[Sequence[int]], padding: int, device: torch.device) -> Iterator[Batch]:
    lengths = np.array([len(text) for text in texts], np.int64)
    for numbers in alike_in_length(lengths, TOKENS_A_BATCH):
        rows = [torch.tensor(texts[number], dtype=torch.long) for number in numbers]
        ids = pad_sequence(rows, batch_first=True, padding_value=padding)
        present = torch.arange(ids.shape[1]) < torch.from_numpy(lengths[numbers])[:, None]
        yield Batch(numbers, ids.to(device), present.to(device))
