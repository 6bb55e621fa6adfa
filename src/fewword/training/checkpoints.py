"""Checkpoints: all that a training needs to go on from where it stopped, in one safetensors file."""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from fewword.formats.output import atomic_write

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """What changes in training, besides the network and its optimisers."""

    steps: int = 0
    seconds: float = 0.0
    batch_seconds: float = 0.0  # the part of `seconds` spent building batches
    curve: list[dict[str, float]] = field(default_factory=list)
    spent: float = 0.0  # the share of the budget
    losses: list[float] = field(default_factory=list)  # since the last point of the curve
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights at the best point, if those are kept


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


@dataclass
class Checkpoint:
    path: Path
    every: float  # seconds
    network: nn.Module
    optimisers: Sequence[torch.optim.Optimizer]
    _saved: float = field(default_factory=time.monotonic)

    @property
    def _on_gpu(self) -> bool:
        return next(self.network.parameters()).is_cuda

    def save_if_due(self, progress: Progress) -> None:
        """Training goes on if this fails: a full disk may have room again by the time that it ends."""
        if progress.spent < 1 and time.monotonic() - self._saved < self.every:
            return
        facts = dict(vars(progress))
        parts: dict[str, Mapping[str, Tensor]] = {"network": self.network.state_dict(), "best": facts.pop("best")}
        parts["random"] = {"cpu": torch.get_rng_state()} | ({"gpu": torch.cuda.get_rng_state()} if self._on_gpu else {})
        for number, optimiser in enumerate(self.optimisers):
            parts |= {f"optimiser{number}.{at}": state for at, state in optimiser.state_dict()["state"].items()}
        tensors = {
            f"{part}.{name}": value.to("cpu", copy=True).contiguous()
            for part, values in parts.items()
            for name, value in values.items()
        }
        try:
            with atomic_write(self.path) as draft:
                save_file(tensors, draft, {"progress": json.dumps(facts)})
        except (OSError, SafetensorError) as error:
            log.warning("%s: no checkpoint could be written (%s).", self.path, error)
        self._saved = time.monotonic()

    def restore(self) -> Progress:
        """The saved progress, with the network, its optimisers and the random state put back. Or else a new start."""
        if not self.path.exists():
            return Progress()
        try:
            with safe_open(self.path, "pt") as file:
                facts, names = json.loads(file.metadata()["progress"]), file.keys()
                tensors = {name: file.get_tensor(name).clone() for name in names}
        except (OSError, SafetensorError) as error:
            log.warning("%s: damaged (%s), so training starts again.", self.path, error)
            return Progress()
        self.network.load_state_dict(_under("network.", tensors))
        for number, optimiser in enumerate(self.optimisers):
            state: dict[int, dict[str, Any]] = {}
            for key, value in _under(f"optimiser{number}.", tensors).items():
                at, _, name = key.partition(".")
                state.setdefault(int(at), {})[name] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        torch.set_rng_state(tensors["random.cpu"])
        if self._on_gpu and "random.gpu" in tensors:
            torch.cuda.set_rng_state(tensors["random.gpu"])
        return Progress(**facts, best=_under("best.", tensors))


class Trained(Exception):
    """The loop has ended, and whoever trains next from this checkpoint will do the rest."""


@dataclass
class Keeper:
    folder: Path
    every: float
    loop_only: bool
    trainings: int = 0

    def next(self, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer]) -> Checkpoint:
        self.trainings += 1
        return Checkpoint(self.folder / f"{self.trainings}.safetensors", self.every, network, optimisers)


keeper: ContextVar[Keeper | None] = ContextVar("keeper", default=None)


@contextmanager
def resuming(folder: Path, every: float, loop_only: bool = False) -> Iterator[None]:
    """Each training inside keeps a checkpoint in `folder`, whose name must change with its inputs and parameters.

    With `loop_only`, the block ends as soon as the first training's last checkpoint is written.
    """
    token = keeper.set(Keeper(folder, every, loop_only))
    try:
        yield
    except Trained:
        pass
    finally:
        keeper.reset(token)
