"""The training loop: a budget of steps or minutes, a learning-rate schedule, progress and curves."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from fewword.errors import InputError
from fewword.training.devices import has_bfloat16

Batch = TypeVar("Batch")
OnMetrics = Callable[[int, dict[str, float]], None]

WARM_UP = 0.03  # of the budget; the rate then falls in a straight line to zero
CHECKS = 10


@dataclass(frozen=True)
class Budget:
    """`minutes`, when given, replaces `steps`; the result then depends on the machine's speed."""

    steps: int
    minutes: float | None = None

    def spent(self, step: int, seconds: float) -> float:
        return step / self.steps if self.minutes is None else seconds / 60 / self.minutes


@dataclass
class History:
    steps: int = 0
    seconds: float = 0.0
    batch_seconds: float = 0.0  # the part of `seconds` spent building batches
    curve: list[dict[str, float]] = field(default_factory=list)


def run_training(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    draw: Callable[[int, float], Batch],
    loss_of: Callable[[Batch], Tensor],
    budget: Budget,
    *,
    label: str,
    validate: Callable[[], dict[str, float]] = dict,
    on_metrics: OnMetrics | None = None,
    mixed_precision: bool = True,
) -> History:
    """Train on `draw(step, share of the budget spent)`. `validate` runs ten times, outside the budget's clock."""
    device = next(network.parameters()).device
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    history, losses, spent = History(), [], 0.0
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1.0, desc=label, bar_format=layout, mininterval=1 if sys.stderr.isatty() else 20) as bar:
        while spent < 1:
            started = time.perf_counter()
            batch = draw(history.steps, spent)
            history.batch_seconds += time.perf_counter() - started
            for group, rate in groups:
                group["lr"] = rate * min(0.02 + spent / WARM_UP, 1 - spent)
            network.train()
            with torch.autocast(device.type, torch.bfloat16, enabled=mixed_precision and has_bfloat16(device)):
                loss = loss_of(batch)
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise InputError(f"{label}: training diverged at step {history.steps + 1}. Lower the learning rate.")
            network.zero_grad()
            loss.backward()
            for optimiser in optimisers:
                optimiser.step()
            history.steps += 1
            history.seconds += time.perf_counter() - started
            before, spent = spent, min(budget.spent(history.steps, history.seconds), 1.0)
            if int(spent * CHECKS) > int(before * CHECKS):
                network.eval()
                metrics = {"loss": sum(losses) / len(losses), **validate()}
                history.curve.append({"step": history.steps, **metrics})
                losses.clear()
                bar.set_postfix(metrics, refresh=False)
                if on_metrics:
                    on_metrics(history.steps, metrics)
            bar.update(max(spent - bar.n - 1e-9, 0))
    network.eval()
    return history
