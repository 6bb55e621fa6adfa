"""Runs a transformer in torch, in batches of like length."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from fewword.devices import half_precision

TOKENS_A_BATCH = 2_048


class TokenBatch(NamedTuple):
    numbers: np.ndarray  # of its texts, among all
    ids: Tensor  # (texts, tokens)
    present: Tensor  # (texts, tokens), false for padding


def alike_in_length(lengths: np.ndarray, tokens_a_batch: int) -> list[np.ndarray]:
    """The numbers of each batch's texts. Texts of about one length share a batch."""
    order = np.argsort(lengths, kind="stable")
    batch_of = np.cumsum(lengths[order]) // tokens_a_batch
    return np.split(order, np.flatnonzero(np.diff(batch_of)) + 1) if len(order) else []


def run_in_batches(
    forward: Callable[[TokenBatch], Tensor],
    texts: Sequence[Sequence[int]],
    padding: int,
    device: torch.device,
    rough: bool,
) -> Tensor:
    """A row for each text of token ids, in their order. With `rough`, it may compute in half precision."""
    lengths = np.array([len(text) for text in texts], np.int64)
    batches = alike_in_length(lengths, TOKENS_A_BATCH)
    outputs = []
    for numbers in tqdm(batches, desc="encoding", unit="batch", delay=5, leave=False):
        rows = [torch.tensor(texts[number], dtype=torch.long) for number in numbers]
        ids = pad_sequence(rows, batch_first=True, padding_value=padding)
        present = torch.arange(ids.shape[1]) < torch.from_numpy(lengths[numbers])[:, None]
        with half_precision(device, rough):
            outputs.append(forward(TokenBatch(numbers, ids.to(device), present.to(device))).float())
    return torch.cat(outputs)[np.argsort(np.concatenate(batches))]


def masked_mean(states: Tensor, present: Tensor) -> Tensor:
    return (states * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True).clamp(min=1)
