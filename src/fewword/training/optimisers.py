"""Muon for a network's weight matrices, and AdamW for the rest."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fewword.devices import has_bfloat16

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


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
