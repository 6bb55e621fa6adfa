"""Device choice, threads, mixed precision, deterministic algorithms, and a dropout that is faster on the CPU."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from fewword.environment import DEVICE, environment
from fewword.errors import InputError

Batch = TypeVar("Batch")

MOST_THREADS = 8  # Each holds a batch in memory.


def choose_device() -> torch.device:
    """Apple's GPU lacks float64 and several kernels that the models use, so a Mac computes on its processor."""
    name = os.environ.get(DEVICE) or "auto"
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"device: expected auto, cpu, cuda or cuda:N, found {name!r}.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device: {name} is not here; torch sees {torch.cuda.device_count()} GPUs. Choose cpu.")
    return device


@contextmanager
def on_device(name: str | None) -> Iterator[None]:
    """Inside this, the device that is named replaces the automatic choice. A wrong name is refused at once."""
    with environment(**({DEVICE: name} if name else {})):
        choose_device()
        yield


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Use deterministic algorithms on a GPU, which otherwise sums in no fixed order, whatever the seed."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def side_by_side(work: Callable[[Batch], None], batches: Iterable[Batch]) -> None:
    """Works on a batch on each core. For short steps, that is far faster than sharing each one among the cores."""
    cores = torch.get_num_threads()
    threads = min(cores, MOST_THREADS)
    if threads == 1 or (isinstance(batches, Sized) and len(batches) < threads):
        for batch in batches:
            work(batch)
        return
    started: deque[Future[None]] = deque()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            for batch in batches:
                started.append(pool.submit(work, batch))
                if len(started) > 2 * threads:  # Batches are made only a little before they are needed.
                    started.popleft().result()
            for each in started:
                each.result()
    finally:
        torch.set_num_threads(cores)  # A thread that starts later takes the last number that was set.


def has_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies in bfloat16 itself. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu.get_capabilities()["avx512_bf16"]


def half_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Autocast to bfloat16 where it is native. Products are then about four times as fast, and good to two digits."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu):
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)  # Four 16-bit draws from each 64-bit one.
        return x * (draws >= round(self.p * 2**16) - 2**15).to(x.dtype).div_(1 - self.p)
