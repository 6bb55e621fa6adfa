"""Checkpoints: all that a training needs to go on from where it stopped, in one file."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from fewword.devices import choose_device
from fewword.formats.atomic_output import atomic_write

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


@dataclass
class CheckpointFolder:
    """Holds a file for each training that runs inside `resuming`, numbered in the order in which they start."""

    folder: Path
    every: float  # seconds
    loop_only: bool
    training: int = 0
    last_saved: float = 0.0

    @property
    def path(self) -> Path:
        return self.folder / f"{self.training}.pt"

    def start_training(self, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer]) -> Progress:
        """The saved progress, with the network, its optimisers and the random state put back. Or else a new start."""
        self.training += 1
        self.last_saved = time.monotonic()
        if not any(self.folder.glob(f"{self.training}.*")):
            return Progress()
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
        except Exception as error:  # the kind of error depends on where the file is damaged
            cause = type(error).__name__
            log.warning("%s: damaged, or of an older kind (%s), so training starts again.", self.path, cause)
            return Progress()
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        torch.set_rng_state(saved["cpu_random"])
        if saved["gpu_random"] is not None and choose_device().type == "cuda":
            torch.cuda.set_rng_state(saved["gpu_random"], choose_device())
        return Progress(**saved["progress"])

    def save_if_due(self, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer], progress: Progress) -> None:
        """Training goes on if this fails: a full disk may have room again by the time that it ends."""
        if progress.spent < 1 and time.monotonic() - self.last_saved < self.every:
            return
        saved = {
            "progress": vars(progress),
            "network": network.state_dict(),
            "optimisers": [optimiser.state_dict()["state"] for optimiser in optimisers],  # without the lowered rates
            "cpu_random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state(choose_device()) if choose_device().type == "cuda" else None,
        }
        try:
            with atomic_write(self.path) as draft:
                torch.save(saved, draft)
        except (OSError, RuntimeError) as error:  # torch reports a failed write as a RuntimeError
            log.warning("%s: no checkpoint could be written (%s).", self.path, error)
        self.last_saved = time.monotonic()


class Trained(Exception):
    """Ends a `loop_only` block after its last checkpoint. The stage that resumes from it finishes the model."""


current_folder: ContextVar[CheckpointFolder | None] = ContextVar("checkpoint_folder", default=None)


@contextmanager
def resuming(folder: Path, every: float, loop_only: bool = False) -> Iterator[None]:
    """Each training inside keeps a checkpoint in `folder`, whose name must change with its inputs and parameters.

    With `loop_only`, the block ends as soon as the first training's last checkpoint is written.
    """
    token = current_folder.set(CheckpointFolder(folder, every, loop_only))
    try:
        with suppress(Trained):
            yield
    finally:
        current_folder.reset(token)
