"""Training steps: how many examples a second, and what share of the machine's matrix-multiply rate they reach."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.common import trained_model
from benchmarks.speed.measuring import write_tables
from fewword.devices import has_bfloat16
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought import fit as sentences
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.tagger import fit as tagger
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.text.token_store import TokenStore
from fewword.training.checkpoints import Trained
from fewword.training.loop import Budget, run_training
from fewword.words.fit import fit_model
from fewword.words.folder import open_model
from fewword.words.lookup import Lookup
from fewword.words.settings import TrainSettings
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace

PAPER_SIZE = TrainSettings(preset="paper", architecture="paper").with_preset()  # the lighter form of the network
ROUNDS = 7


def multiply_rate(dtype: torch.dtype) -> float:
    """Operations a second on large square matrices, at the better of two sizes."""
    rates = []
    for size in (1024, 2048):
        matrix = torch.randn(size, size).to(dtype)
        times = []
        for _ in range(7):
            started = time.perf_counter()
            matrix @ matrix
            times.append(time.perf_counter() - started)
        rates.append(2 * size**3 / median(times))
    return max(rates)


def _lstm(inputs: Any, from_input: Any, from_state: Any, *_: Any, **__: Any) -> int:
    """torch's counter lacks this operation. It is given shapes."""
    return 2 * inputs[0] * inputs[1] * from_input[0] * (from_input[1] + from_state[1])


class Loop:
    """What a model's own fitting gives the training loop, run for a few steps at a time."""

    def __init__(self, name: str, batch: int, steps: int, module: ModuleType, fit: Callable[[], object]) -> None:
        with patch.object(module, "run_training", side_effect=Trained) as caught, suppress(Trained):
            fit()
        mixed = caught.call_args.kwargs.get("mixed_precision", True)
        network, optimisers, draw, loss = caught.call_args.args[:4]
        self._run = partial(
            run_training, network, optimisers, draw, loss, Budget(steps), label=name, mixed_precision=mixed
        )
        self.name = name
        self._examples = batch * steps
        self._dtype = torch.bfloat16 if mixed and has_bfloat16(torch.device("cpu")) else torch.float32
        aten = torch.ops.aten
        lstm = {aten.mkldnn_rnn_layer: _lstm, aten.mkldnn_rnn_layer_backward: lambda *shapes, **_: 2 * _lstm(*shapes)}
        with FlopCounterMode(display=False, custom_mapping=lstm) as counter:
            self._run()
        self._operations = counter.get_total_flops()

    def measure(self) -> tuple[float, float, float]:
        """Examples a second, operations a second, and the machine's rate just before and after."""
        before = multiply_rate(self._dtype)
        seconds = self._run().seconds
        after = multiply_rate(self._dtype)
        return self._examples / seconds, self._operations / seconds, (before + after) / 2


def _loops(workspace: Workspace) -> list[Loop]:
    """The words models' steps are whole cycles of the number of contexts."""
    data = open_training_data(workspace)
    model = open_model(trained_model(workspace))
    lookup = Lookup(model.vectors)
    store = TokenStore.open(workspace.output("corpus"))
    fce = read_labelled(next((workspace.data / "benchmarks/fce").glob("*train*")), Columns())
    paper, default = (
        partial(fit_model.train_network, replace(model, settings=settings), data, None)
        for settings in (PAPER_SIZE, TrainSettings())
    )
    tagging = partial(
        tagger.fit, fce.text, fce.targets, fce.labels, fce.text, TaggerSettings(batch_size=64), lookup, None
    )
    encoding = partial(sentences.fit, store, Pairs.of(store, ""), lookup, EncoderSettings(), None)
    return [
        Loop("paper-size HiCE", PAPER_SIZE.batch_size, 10, fit_model, paper),
        Loop("words", TrainSettings().batch_size, 44, fit_model, default),
        Loop("tagger, on FCE", 64, 60, tagger, tagging),
        Loop("sentences", EncoderSettings().batch_size, 8, sentences, encoding),
    ]


def _spread(values: np.ndarray, form: str) -> str:
    return f"{np.median(values):{form}} ({values.min():{form}} to {values.max():{form}})"


def run(workspace: Workspace, out: Path) -> None:
    loops = _loops(workspace)
    examples, operations, rates = np.array([[loop.measure() for loop in loops] for _ in range(ROUNDS)]).T
    rows = [
        {
            "model": loop.name,
            "examples a second": f"{np.median(examples[at]):,.0f}",
            "times paper-size": _spread(examples[at] / examples[0], ".1f") if at == 1 else "",
            "GFLOP/s": f"{np.median(operations[at]) / 1e9:.0f}",
            "the machine's": f"{np.median(rates[at]) / 1e9:.0f}",
            "share": _spread(operations[at] / rates[at], ".0%"),
        }
        for at, loop in enumerate(loops)
    ]
    write_tables(out, rows)
