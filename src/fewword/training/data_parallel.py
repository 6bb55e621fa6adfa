"""Data-parallel training under torchrun. Every process draws the same batch and computes its own rows of it.

The processes' losses add up to the loss of the whole batch, so their summed gradients are those of one process.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from fewword.devices import choose_device
from fewword.errors import InputError


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    count: int = 1

    def own(self, rows: int) -> slice:
        """The rows of a batch that this process computes."""
        if rows < self.count:
            raise InputError(f"A batch of {rows} cannot be shared by {self.count} processes. Use fewer processes.")
        return slice(self.rank, None, self.count)

    def share(self, rows: int) -> float:
        """What a mean over this process's rows counts for in the mean over all."""
        return len(range(rows)[self.own(rows)]) / rows

    def gathered(self, own: Tensor, rows: int) -> Tensor:
        """All-gather, with gradients, for a loss with in-batch negatives. Divide that loss by `count`."""
        whole = own.new_zeros(rows, *own.shape[1:])
        whole[self.own(rows)] = own.detach()
        distributed.all_reduce(whole)
        own.register_hook(lambda gradient: gradient * self.count)  # no other process has the gradient of these rows
        whole[self.own(rows)] = own
        return whole

    def total(self, value: float) -> float:
        """The sum of every process's value."""
        if self.count == 1:
            return value
        held = torch.tensor(value, dtype=torch.float64, device=choose_device())
        distributed.all_reduce(held)
        return held.item()

    def sum_gradients(self, parameters: Iterable[Tensor]) -> None:
        if self.count == 1:
            return
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(flat)
        for gradient, summed in zip(gradients, flat.split([each.numel() for each in gradients]), strict=True):
            gradient.copy_(summed.view(gradient.shape))


_peers: ContextVar[ProcessGroup | None] = ContextVar("peers", default=None)


def current() -> ProcessGroup:
    return _peers.get() or ProcessGroup()


@contextmanager
def joined() -> Iterator[None]:
    """Train together with the other processes that torchrun started."""
    takes_any_gpu = choose_device() == torch.device("cuda")
    if takes_any_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    a_gpu_each = takes_any_gpu and torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    distributed.init_process_group("nccl" if a_gpu_each else "gloo")
    token = _peers.set(ProcessGroup(distributed.get_rank(), distributed.get_world_size()))
    try:
        yield
    finally:
        _peers.reset(token)
        distributed.destroy_process_group()
