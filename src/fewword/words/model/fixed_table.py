"""The base vectors as the networks read them: a fixed table, in the precision of the step."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewword.words.data.contexts import PADDING

MARKS = -PADDING  # window entries below zero: padding, the masked word, an unknown word
ROWS_IN_CACHE = 4_096


def working_type(like: Tensor) -> torch.dtype:
    device = like.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else like.dtype


def _in_parts(factor: Tensor, ids: Tensor, table: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    words = max(ROWS_IN_CACHE // ids.shape[1], 1) if ids.is_cpu else len(ids)
    return zip(factor.split(words), (F.embedding(some, table) for some in ids.split(words)), strict=True)


class _WeightedSums(torch.autograd.Function):
    """Gathers a few rows at a time, and again on the way back. To hold them all would be a quarter of a step."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, ids: Tensor, table: Tensor) -> Tensor:
        ctx.save_for_backward(ids, table)
        return torch.cat([some @ rows for some, rows in _in_parts(weights, ids, table)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.cat([some @ rows.mT for some, rows in _in_parts(gradient, *ctx.saved_tensors)]), None, None


class FixedTable(nn.Module):
    """A fixed table with a zero row for each mark. It is rebuilt from the base vectors, never saved."""

    table: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.register_buffer("table", F.pad(rows, (0, 0, MARKS, 0)), persistent=False)
        self._copies: dict[tuple[torch.dtype, torch.device], Tensor] = {}

    def _working(self) -> Tensor:
        key = (working_type(self.table), self.table.device)
        if key not in self._copies:
            self._copies[key] = self.table.to(key[0])
        return self._copies[key]

    def forward(self, ids: Tensor) -> Tensor:
        return F.embedding(ids, self._working())

    def sums(self, weights: Tensor, ids: Tensor) -> Tensor:
        # weights: (words, heads, tokens); ids: (words, tokens)
        table = self._working()
        return _WeightedSums.apply(weights.to(table.dtype), ids, table)  # (words, heads, dimensions)
