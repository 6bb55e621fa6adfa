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


def batches_of(texts: Sequence[Sequence[int]], padding: int, device: torch.device) -> Iterator[Batch]:
    """Texts of about one length share a batch."""
    lengths = np.array([len(text) for text in texts], np.int64)
    order = np.argsort(lengths, kind="stable")
    batch_of = np.cumsum(lengths[order]) // TOKENS_A_BATCH
    for numbers in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1) if len(order) else []:
        rows = [torch.tensor(texts[number], dtype=torch.long) for number in numbers]
        ids = pad_sequence(rows, batch_first=True, padding_value=padding)
        present = torch.arange(ids.shape[1]) < torch.from_numpy(lengths[numbers])[:, None]
        yield Batch(numbers, ids.to(device), present.to(device))
