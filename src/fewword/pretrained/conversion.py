"""Converts a torch network for ONNX Runtime, quantises it to int8, and checks both graphs against torch."""

import gc
import logging
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from filelock import FileLock
from torch import Tensor, nn

from fewword.formats.atomic_output import atomic_folder, write_json
from fewword.pretrained.graph import (
    EXACT,
    HAS_RUNTIME,
    INT8,
    RECORD,
    Graphs,
    Ids,
    cache_place,
    open_session,
    run_session,
)
from fewword.storage.digests import record_digests
from fewword.vectors.word_vectors import unit

log = logging.getLogger(__name__)

# Any text shows the outlying channels; fixed ones give the same graph for every collection.
PROBES = [
    "Why?",
    " She tuned the cello before the concert, and then it began to rain. ",
    "In 2019, 43% of patients (n = 1,204) given IL-2 improved; the flow over the wing was not measured. See p. 7!",
    "def mean(rows): return sum(rows) / len(rows)  # Größe, 東京の天気は晴れです。",
    "The committee met again, and put off its decision. " * 14,  # It is longer than a local attention's window.
]
SMOOTHING = 0.7  # SmoothQuant's alpha
LEAST_COSINES = {EXACT: 0.9999, INT8: 0.98}
FEWEST_WEIGHTS = 2_000_000  # A smaller network is fast enough in torch.
KEPT = 8  # networks in the cache


class Smoothed(nn.Module):
    """A linear layer whose outlying input channels are scaled into its weights (SmoothQuant), so that int8 suits it."""

    def __init__(self, layer: nn.Linear, factors: Tensor) -> None:
        super().__init__()
        self.layer = layer
        self.factors = factors
        layer.weight = nn.Parameter(layer.weight / factors, requires_grad=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layer(inputs * self.factors)


def _linear_layers(network: nn.Module) -> dict[str, nn.Linear]:
    return {name: part for name, part in network.named_modules() if isinstance(part, nn.Linear)}


def _smooth(network: nn.Module, probes: Ids) -> None:
    layers = _linear_layers(network)
    seen: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers.values()}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], _: Tensor) -> None:
        if inputs[0].numel():
            seen[layer].append(inputs[0].flatten(end_dim=-2).abs().amax(dim=0))

    hooks = [layer.register_forward_hook(note) for layer in layers.values()]
    for ids in probes:
        network(torch.tensor([ids]))
    for hook in hooks:
        hook.remove()
    shared: dict[bytes, Tensor] = {}  # Layers with one input get one factor, and so that input is quantised once.
    for name, layer in layers.items():
        if seen[layer]:
            largest = torch.stack(seen[layer]).amax(dim=0)
            factors = (largest.clamp(min=largest.quantile(0.9)) + 1e-6) ** -SMOOTHING
            network.set_submodule(name, Smoothed(layer, shared.setdefault(factors.numpy().tobytes(), factors)))


@contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


@torch.no_grad()
def _export(network: nn.Module, probes: Ids, folder: Path) -> None:
    from onnxscript import optimizer

    copy = deepcopy(network).eval()
    _smooth(copy, probes)
    any_size = torch.export.Dim.DYNAMIC
    example = torch.tensor([probes[1]] * 2)
    shapes = ({0: any_size, 1: any_size},)
    options: dict[str, Any] = {"input_names": ["ids"], "opset_version": 23, "optimize": False, "verbose": False}
    program = torch.onnx.export(copy, (example,), dynamic_shapes=shapes, **options)
    assert program is not None
    optimizer.optimize(program.model)  # torch would also fuse rotary positions, which then fail on a batch.
    program.save(folder / EXACT, external_data=True)


def _quantise(folder: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    # With weights of seven bits, a processor without VNNI does not overflow.
    weights = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
    quantize_dynamic(folder / EXACT, folder / INT8, ["MatMul"], use_external_data_format=True, **weights)


def _agreeing(network: nn.Module, probes: Ids, expected: Sequence[np.ndarray], folder: Path) -> list[str]:
    """The names of the graphs that give what is expected."""
    names = []
    with _quietly():
        _export(network, probes, folder)
        gc.collect()  # The exporter leaves copies of the weights in reference cycles.
        _quantise(folder)
        gc.collect()
    for name, least in LEAST_COSINES.items():
        found = run_session(open_session(folder / name), [*probes, *probes])  # So batches are tried too.
        cosines = [(unit(a) * unit(b)).sum(axis=-1).mean() for a, b in zip(found, [*expected, *expected], strict=True)]
        if not np.mean(cosines) >= least:
            break
        names.append(name)
    return names


def _make_room(cache: Path) -> None:
    folders = sorted((path.parent for path in cache.glob(f"*/{RECORD}")), key=lambda folder: folder.stat().st_mtime)
    for folder in folders[:-KEPT]:
        shutil.rmtree(folder, ignore_errors=True)


def is_worth_converting(network: nn.Module) -> bool:
    on_processor = all(weights.is_cpu for weights in network.parameters())
    size = sum(layer.weight.numel() for layer in _linear_layers(network).values())
    return HAS_RUNTIME and on_processor and size >= FEWEST_WEIGHTS


def converted(
    network: nn.Module,
    digest: str,
    probes: Ids,
    expected: Callable[[], Sequence[np.ndarray]],
    files: Mapping[str, str] | None = None,
) -> Graphs | None:
    """The graphs of a network that takes (texts, tokens) of ids. The cache keeps them, with those other `files`."""
    place = cache_place(digest)
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(place.with_name(".lock")):
            if graphs := Graphs.cached(digest):
                return graphs
            log.info("Converting the pretrained model to run faster. This is done once, and kept in %s.", place.parent)
            with atomic_folder(place) as draft:
                try:
                    names = _agreeing(network, probes, expected(), draft)
                except (OSError, MemoryError):
                    raise
                except Exception as error:  # The exporter and the runtime each have errors of their own.
                    log.debug("It cannot be converted: %s", error)
                    names = []
                if not names:
                    log.info("It could not be converted, and runs in torch.")
                    for path in list(draft.iterdir()):
                        path.unlink()
                for name, text in (files or {}).items():
                    (draft / name).write_text(text, "utf-8")
                write_json(draft / RECORD, {"graphs": names})
                record_digests(draft, RECORD)
            _make_room(place.parent)
    except OSError as error:
        log.info("The pretrained model runs in torch, since %s cannot be written: %s.", place.parent, error.strerror)
    return Graphs.cached(digest)


def graphs_of(network: nn.Module, settings: str, probes: Ids) -> Graphs | None:
    """For a network in memory. `settings` has whatever decides its outputs, beside its weights."""
    if not is_worth_converting(network):
        return None
    digest = xxhash.xxh3_128(settings.encode())
    for weights in network.state_dict().values():
        digest.update(weights.contiguous().numpy().data)

    @torch.no_grad()
    def expected() -> list[np.ndarray]:
        return [network(torch.tensor([ids]))[0].numpy() for ids in probes]

    return Graphs.cached(digest.hexdigest()) or converted(network, digest.hexdigest(), probes, expected)
