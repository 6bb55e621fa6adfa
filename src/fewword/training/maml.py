"""MAML as in Hu et al. (2019): some steps on the source take θ to θ*, and θ follows the gradient of L_new(θ*)."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel


def take_adam_steps(loss: nn.Module, batches: Iterable[Any], rate: float) -> None:
    """From θ to θ*, in place, with an optimiser that is new each time."""
    optimiser = torch.optim.Adam(loss.parameters(), rate, fused=True)
    for batch in batches:
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
        torch.clear_autocast_cache()  # It holds the old weights in half precision.


def authors_meta_loss(loss: nn.Module, trials: Sequence[tuple[Iterable[Any], Any]], rate: float) -> Tensor:
    """First-order MAML, as the authors have it: the mean loss on the new corpus at θ*, with the mean gradient there.

    Each trial has some batches of the source, and one of the new corpus. The weights end where they began.
    """
    weights = list(loss.parameters())
    start = [weight.detach().clone() for weight in weights]
    slopes = [torch.zeros_like(weight) for weight in weights]
    total = 0.0
    for source, new in trials:
        take_adam_steps(loss.train(), source, rate)
        at_end = loss.eval()(new)
        total += at_end.item()
        found = torch.autograd.grad(at_end, weights, materialize_grads=True)
        with torch.no_grad():
            for weight, first, slope, own in zip(weights, start, slopes, found, strict=True):
                slope += own
                weight.copy_(first)
        torch.clear_autocast_cache()
    # A surrogate: each term is zero, and has the accumulated gradient as its own.
    terms = [(slope * (weight - first)).sum() for weight, first, slope in zip(weights, start, slopes, strict=True)]
    return (total + torch.stack(terms).sum()) / len(trials)


def meta_loss(loss: nn.Module, source: Sequence[Any], new: Any, inner_rate: float, second_order: bool) -> Tensor:
    """`loss(new)` after a plain gradient step on each batch of `source`; its gradient is the meta-gradient.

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
