"""What distilbert adds to the trained model, with the word and its stem hidden from it; and which part adds it."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.common import markdown, trained_model
from fewword.pretrained.load import FOR_ENGLISH
from fewword.pretrained.substitutes import ContextReader
from fewword.report.tables import pivot
from fewword.vectors.neighbours import Neighbourhoods
from fewword.words.data.contexts import Episodes
from fewword.words.data.episodes import HeldOut
from fewword.words.evaluate import AS_WRITTEN, WITH_ENCODER, WITH_SPELLING, FileWithout, score_words, summarise
from fewword.words.fit.fit_evidence import fit_weights
from fewword.words.fit.fit_model import choose_evidence
from fewword.words.folder import open_model
from fewword.words.model.encoder_evidence import MOST_READ, EncoderEvidence, mixed
from fewword.words.predictor import HICE, TUNED, Method
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params


def _leaning_away(method: Method, evidence: EncoderEvidence, dev: HeldOut, window: int) -> Method:
    """The method with the one step of the mixture that needs no encoder: leaning away from the nearest known words."""

    def parts(episodes: Episodes) -> tuple[torch.Tensor, ...]:
        guesses = F.normalize(torch.from_numpy(method(episodes)), dim=1)
        return guesses, evidence.rivals(guesses, episodes), torch.from_numpy(episodes.counts).log().float()

    by_k = [parts(dev.episodes(k, window)) for k in dev.shots if k <= MOST_READ]
    guesses, rivals, log_shots = map(torch.cat, zip(*by_k, strict=True))
    weights = torch.from_numpy(fit_weights(guesses, rivals, log_shots, np.tile(dev.rows, len(by_k)), evidence.vectors))

    def leaning(episodes: Episodes) -> np.ndarray:
        own_guesses, own_rivals, own_shots = parts(episodes)
        return mixed(own_guesses, own_rivals, own_shots, weights).numpy()

    return leaning


def run(workspace: Workspace, out: Path) -> None:
    model = open_model(trained_model(workspace))
    data = open_training_data(workspace)
    dev = data.held_out("dev")
    words = data.held_out(load_params(workspace).evaluate_words.split)
    words = replace(words, positions=words.positions[:, :MOST_READ])
    started = time.perf_counter()
    choose_evidence(model, ContextReader.load(FOR_ENGLISH.reader), data, dev)
    minutes = (time.perf_counter() - started) / 60
    assert model.evidence is not None
    alone = partial(model.predict, method=HICE)
    methods: dict[str, Method] = {
        WITH_ENCODER: model.predict,
        f"{WITH_ENCODER}, not leaning away": partial(model.predict, distinct=False),
        f"{WITH_SPELLING}, leaning away": _leaning_away(alone, model.evidence, dev, model.window),
        WITH_SPELLING: alone,
        f"{TUNED}, leaning away": _leaning_away(model.linear.predict, model.evidence, dev, model.window),
        TUNED: model.linear.predict,
    }
    with model.in_bulk():
        rows = summarise(score_words(methods, words, model.window))
        truth = Neighbourhoods(words.rows, model.vectors)
        episodes = words.episodes(MOST_READ, model.window)
        overlaps = [f"{truth.overlap(method(episodes)).mean():.3f}" for method in methods.values()]
        written = FileWithout(model, words).findings(AS_WRITTEN, MOST_READ).summary()
    table = pivot(rows, lambda row: "{:.3f}, {:.2f} [{:.2f}, {:.2f}]".format(row["mrr"], *row["ratio"]))
    text = [
        f"MRR of {len(words):,} held-out words, and as a multiple of tuned à la carte's. Fitting the encoder's "
        f"evidence took {minutes:.1f} minutes.",
        markdown([row | {"overlap at K = 6": overlap} for row, overlap in zip(table, overlaps, strict=True)]),
        "Written with the encoder, from six contexts: pair F1 {f1:.3f}, overlap {overlap:.3f}.".format(**written),
    ]
    (out / "tables.md").write_text("\n\n".join(text) + "\n", "utf-8")
