"""The MAML update of Hu et al. (2019): θ* = θ - α ∇L_source(θ), then follow the gradient of L_new(θ*)."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel


def meta_loss(loss: nn.Module, source: Sequence[Any], new: Any, inner_rate: float, second_order: bool) -> Tensor:
    """`loss(new)` after an inner step on each batch of `source`; its gradient is the meta-gradient.

    First-order treats the inner gradients as constants. Second-order differentiates through them.
    """
    weights: dict[str, Tensor] = dict(loss.named_parameters())
    with sdpa_kernel(SDPBackend.MATH) if second_order else nullcontext():  # fused attention has no second derivative
        for batch in source:
            inner = functional_call(loss, weights, (batch,))
            slopes = torch.autograd.grad(inner, [*weights.values()], create_graph=second_order, materialize_grads=True)
            for name, slope in zip(weights, slopes, strict=True):
                weights[name] = weights[name] - inner_rate * slope
        return functional_call(loss, weights, (new,))
