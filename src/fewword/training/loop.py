"""The one training loop, and its optimisers: Muon for a network's weight matrices, and AdamW for the rest."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from fewword.devices import half_precision, has_bfloat16, repeatable
from fewword.errors import InputError
from fewword.training import checkpoints, data_parallel
from fewword.training.checkpoints import Progress

log = logging.getLogger(__name__)


Batch = TypeVar("Batch")
OnMetrics = Callable[[int, dict[str, float]], None]

WARM_UP = 0.03  # of the budget; the learning rate then decays linearly to zero
FIRST_RATE = 0.02  # the share of the full rate at which the warm-up starts
CHECKS = 10

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


@dataclass(frozen=True)
class Budget:
    """`minutes`, when given, replaces `steps`; the result then depends on the machine's speed."""

    steps: int
    minutes: float | None = None

    def spent(self, step: int, seconds: float) -> float:
        return step / self.steps if self.minutes is None else seconds / 60 / self.minutes


@dataclass(frozen=True)
class Stopping:
    """Reduce-on-plateau with early stopping, for the papers' own schedules."""

    epoch: int  # steps
    cut: float  # the factor by which the learning rate decays
    is_cut_after: Callable[[int], bool]  # whether to decay, given the epochs since the best score
    patience: float = math.inf  # Training stops after this many epochs without a new best score,
    least_rate: float = 0.0  # or when the rate is under this share of its first value.

    def rate_share(self, scores: Sequence[float]) -> float:
        """After the epochs that had these scores. Zero means that training is over."""
        share = 1.0
        best = -math.inf
        waited = 0
        for score in scores:
            waited = 0 if score > best else waited + 1
            best = max(best, score)
            if waited and self.is_cut_after(waited):
                share *= self.cut
        return 0.0 if waited >= self.patience or share < self.least_rate else share


def run_training(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    draw: Callable[[int, float], Batch],
    loss_of: Callable[[Batch], Tensor],
    budget: Budget,
    *,
    label: str,
    validate: Callable[[], dict[str, float]] = dict,
    keep_best: str | None = None,
    on_metrics: OnMetrics | None = None,
    mixed_precision: bool = True,
    stopping: Stopping | None = None,
    clip: float | None = None,
) -> Progress:
    """Train on `draw(step, share of the budget spent)`. `validate` runs ten times, outside the budget's clock.

    With `keep_best`, the network ends as it was when that metric was highest. `stopping` follows that metric, which
    is then taken after each epoch. `clip` is the maximum gradient norm.
    """
    device = next(network.parameters()).device
    team = data_parallel.current()
    seed = torch.initial_seed()
    folder = checkpoints.current_folder.get()
    progress = folder.start_training(network, optimisers) if folder else Progress()
    if 0 < progress.spent < 1 and team.rank == 0:
        log.info("%s: going on from the checkpoint at step %s.", label, f"{progress.steps:,}")
    report = on_metrics or (lambda step, metrics: None)
    for point in progress.curve:
        report(int(point["step"]), {name: value for name, value in point.items() if name != "step"})
    full_rates = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]

    def rate_share() -> float:
        if stopping and keep_best:
            return stopping.rate_share([point[keep_best] for point in progress.curve])
        return min(FIRST_RATE + progress.spent / WARM_UP, 1 - progress.spent)

    def checks_done() -> int:
        return progress.steps // stopping.epoch if stopping else int(progress.spent * CHECKS)

    def step() -> None:
        started = time.perf_counter()
        if team.count > 1:  # dropout of its own in each process, and the same again after a resume
            torch.manual_seed((seed + progress.steps * team.count + team.rank) % 2**63)
        batch = draw(progress.steps, progress.spent)
        progress.batch_seconds += time.perf_counter() - started
        for group, rate in full_rates:
            group["lr"] = rate * rate_share()
        network.train()
        with half_precision(device, mixed_precision):
            loss = loss_of(batch)
        progress.losses.append(team.total(loss.item()))
        if not math.isfinite(progress.losses[-1]):
            raise InputError(f"{label}: training diverged at step {progress.steps + 1}. Lower the learning rate.")
        network.zero_grad()
        loss.backward()
        team.sum_gradients(network.parameters())
        if clip:
            nn.utils.clip_grad_norm_(network.parameters(), clip)
        for optimiser in optimisers:
            optimiser.step()
        progress.steps += 1
        progress.seconds += team.total(time.perf_counter() - started) / team.count
        progress.spent = min(budget.spent(progress.steps, progress.seconds), 1.0)

    def check() -> dict[str, float]:
        network.eval()
        metrics = {"loss": sum(progress.losses) / len(progress.losses), **validate()}
        metrics = {name: float(value) for name, value in metrics.items()}  # a checkpoint cannot hold numpy's numbers
        if keep_best and all(metrics[keep_best] >= point[keep_best] for point in progress.curve):
            progress.best = deepcopy(network.state_dict())
        progress.curve.append({"step": progress.steps, **metrics})
        progress.losses.clear()
        report(progress.steps, metrics)
        return metrics

    bar = tqdm(
        total=1.0,
        initial=progress.spent,
        desc=label,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        mininterval=1 if sys.stderr.isatty() else 20,
        disable=team.rank > 0 or progress.spent == 1,
    )
    with repeatable(device), bar:
        while progress.spent < 1:
            checked = checks_done()
            step()
            if checks_done() > checked or progress.spent == 1:
                bar.set_postfix(check(), refresh=False)
                progress.spent = progress.spent if rate_share() else 1.0
            if folder and team.rank == 0:
                folder.save_if_due(network, optimisers, progress)
            bar.update(max(progress.spent - bar.n - 1e-9, 0))  # tqdm warns if rounding takes it past the total
    if folder and folder.loop_only:
        raise checkpoints.Trained
    if progress.best:
        network.load_state_dict(progress.best)
    network.eval()
    return progress


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near one, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if has_bfloat16(matrix.device) else torch.float32)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al. 2024), and scaled to the size of an AdamW step.

    torch's own version always computes in bfloat16, which is many times slower on a processor that lacks it.
    """

    def __init__(self, matrices: Sequence[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is not None:
                    momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                    momentum.lerp_(matrix.grad, 1 - group["momentum"])
                    update = orthogonalised(matrix.grad.lerp(momentum, group["momentum"]))
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.add_(update, alpha=-group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def make_optimisers(
    matrices: Sequence[nn.Parameter], everything: Iterable[nn.Parameter], rate: float, weight_decay: float
) -> list[torch.optim.Optimizer]:
    """With no `matrices` and no decay, this is plain Adam."""
    taken = {id(matrix) for matrix in matrices}
    rest = [parameter for parameter in everything if id(parameter) not in taken]
    adam = torch.optim.AdamW(rest, rate, weight_decay=weight_decay, fused=True)
    return [adam, Muon(matrices, rate, weight_decay)] if matrices else [adam]
