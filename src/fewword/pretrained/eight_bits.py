"""A sentence encoder that multiplies whole numbers, which is faster on a processor without bfloat16."""

import warnings
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

# Any text shows which inputs of a layer run large. A fixed one makes the copy the same for all collections.
PROBES = [
    "Why?",
    "She tuned the cello before the concert, and then it began to rain.",
    "In 2019, 43% of patients (n = 1,204) given IL-2 improved; the flow over the wing was not measured. See p. 7!",
]
SHIFTED = 0.7  # the share of an input's size, on a logarithmic scale, that the weights take over
LARGEST_WEIGHT = 127
LEAST_COSINE = 0.98


class WholeNumbers(nn.Module):
    """A few inputs are far larger than the rest, and would leave those hardly a bit. The weights take part of that."""

    def __init__(self, layer: nn.Linear, largest_inputs: Tensor) -> None:
        super().__init__()
        inputs = largest_inputs.clamp(min=largest_inputs.quantile(0.9)) + 1e-6
        self.factors = layer.weight.abs().amax(dim=0).clamp(min=1e-4) ** (1 - SHIFTED) / inputs**SHIFTED
        weights = layer.weight / self.factors
        steps = weights.abs().amax(dim=1).clamp(min=1e-9) / LARGEST_WEIGHT
        with warnings.catch_warnings(action="ignore"):  # torch says that this function will move.
            whole = torch.quantize_per_channel(weights, steps, torch.zeros(len(steps)).long(), 0, torch.qint8)
        self.packed = torch.ops.quantized.linear_prepack(whole, layer.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic(inputs * self.factors, self.packed, False)


@torch.no_grad()
def in_eight_bits(model: Any) -> Any:
    """A copy of a SentenceTransformer. Its first module, the transformer, is the part that changes.

    A model whose vectors this would spoil is given back as it is.
    """
    copy = deepcopy(model)
    transformer = copy[0]
    layers = {name: part for name, part in transformer.named_modules() if isinstance(part, nn.Linear)}
    largest: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        largest[layer] = inputs[0].flatten(end_dim=-2).abs().amax(dim=0)

    hooks = [layer.register_forward_pre_hook(note) for layer in layers.values()]
    exact = copy.encode(PROBES, normalize_embeddings=True, show_progress_bar=False)
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        if layer in largest:
            transformer.set_submodule(name, WholeNumbers(layer, largest[layer]))
    rough = copy.encode(PROBES, normalize_embeddings=True, show_progress_bar=False)
    return copy if (exact * rough).sum(axis=1).mean() > LEAST_COSINE else model
