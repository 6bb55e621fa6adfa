"""Runs a transformer quickly: batches of like length, and int8 quantisation."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from fewword.devices import half_precision, has_bfloat16
from fewword.vectors.word_vectors import unit

TOKENS_A_BATCH = 2_048

# Calibration texts. Any text shows the outlying channels; fixed ones give the same model for every collection.
PROBES = [
    "Why?",
    "She tuned the cello before the concert, and then it began to rain.",
    "In 2019, 43% of patients (n = 1,204) given IL-2 improved; the flow over the wing was not measured. See p. 7!",
]
SMOOTHING = 0.7  # SmoothQuant's alpha
LARGEST_WEIGHT = 127
LARGEST_INPUT = 255
LEAST_COSINE = 0.98


class TokenBatch(NamedTuple):
    numbers: np.ndarray  # of its texts, among all
    ids: Tensor  # (texts, tokens)
    present: Tensor  # (texts, tokens), false for padding


def alike_in_length(lengths: np.ndarray, tokens_a_batch: int) -> list[np.ndarray]:
    """The numbers of each batch's texts. Texts of about one length share a batch."""
    order = np.argsort(lengths, kind="stable")
    batch_of = np.cumsum(lengths[order]) // tokens_a_batch
    return np.split(order, np.flatnonzero(np.diff(batch_of)) + 1) if len(order) else []


def run_in_batches(
    forward: Callable[[TokenBatch], Tensor],
    texts: Sequence[Sequence[int]],
    padding: int,
    device: torch.device,
    rough: bool,
) -> Tensor:
    """A row for each text of token ids, in their order. With `rough`, it may compute in half precision."""
    lengths = np.array([len(text) for text in texts], np.int64)
    batches = alike_in_length(lengths, TOKENS_A_BATCH)
    outputs = []
    for numbers in tqdm(batches, desc="encoding", unit="batch", delay=5, leave=False):
        rows = [torch.tensor(texts[number], dtype=torch.long) for number in numbers]
        ids = pad_sequence(rows, batch_first=True, padding_value=padding)
        present = torch.arange(ids.shape[1]) < torch.from_numpy(lengths[numbers])[:, None]
        with half_precision(device, rough):
            outputs.append(forward(TokenBatch(numbers, ids.to(device), present.to(device))).float())
    return torch.cat(outputs)[np.argsort(np.concatenate(batches))]


def masked_mean(states: Tensor, present: Tensor) -> Tensor:
    return (states * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True).clamp(min=1)


class QuantizedLinear(nn.Module):
    """An int8 linear layer. Input channels with outlying values are scaled into the weights first (SmoothQuant)."""

    def __init__(self, layer: nn.Linear, largest_inputs: Tensor) -> None:
        super().__init__()
        inputs = largest_inputs.clamp(min=largest_inputs.quantile(0.9)) + 1e-6
        self.factors = layer.weight.abs().amax(dim=0).clamp(min=1e-4) ** (1 - SMOOTHING) / inputs**SMOOTHING
        weights = layer.weight / self.factors
        self.steps = weights.abs().amax(dim=1).clamp(min=1e-9) / LARGEST_WEIGHT
        self.zero_points = torch.zeros(len(self.steps), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((weights / self.steps[:, None]).round().to(torch.int8), None)
        self.bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = inputs * self.factors
        lowest, highest = map(float, torch.aminmax(scaled))
        lowest = min(lowest, 0)
        step = (max(highest, 0) - lowest) / (LARGEST_INPUT - 1) or 1.0  # One level is left for rounding.
        zero_point = math.ceil(-lowest / step)
        levels = scaled.mul_(1 / step).add_(zero_point + 0.5)
        whole = levels.to(torch.int16).to(torch.uint8)  # The direct cast takes three times as long.
        weights = (self.packed, self.steps, self.zero_points, self.bias)
        as_floats: tuple[Any, ...] = (1.0, 0, torch.float32, "none", [], "")  # no output scale, and no activation
        return torch.ops.onednn.qlinear_pointwise(whole, step, zero_point, *weights, *as_floats)


def gains_from_int8(device: torch.device) -> bool:
    has_int8 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return has_int8 and not has_bfloat16(device)


@torch.no_grad()
def quantize(network: nn.Module, probe: Callable[[], np.ndarray]) -> bool:
    """Make the network's linear layers int8, and say whether its vectors stay close. `probe` runs it on `PROBES`."""
    layers = {name: part for name, part in network.named_modules() if isinstance(part, nn.Linear)}
    largest: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        largest[layer] = inputs[0].flatten(end_dim=-2).abs().amax(dim=0)

    hooks = [layer.register_forward_pre_hook(note) for layer in layers.values()]
    exact = probe()
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        if layer in largest:
            network.set_submodule(name, QuantizedLinear(layer, largest[layer]))
    return (unit(exact) * unit(probe())).sum(axis=1).mean() > LEAST_COSINE
