"""MAML, fine-tuning and neither, on a small and a large corpus. Dev and gate words choose each method's rate."""

import time
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.common import trained_model
from benchmarks.papers.common import write_tables
from fewword.metrics import Interval
from fewword.text.corpus import read_corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.training.maml import authors_meta_loss
from fewword.words.data.episodes import TrainingData
from fewword.words.fit.adaptation import adapted_network, compare_on, training_data_for
from fewword.words.fit.batches import EpisodeSampler
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.folder import open_model
from fewword.words.predictor import HICE, WordsPredictor
from fewword.words.settings import AdaptSettings
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace

DOMAINS = ("pubmedqa", "biomedical")
METHODS = ("fine-tune", "maml")
RATES = (0.0003, 0.001, 0.003)
STEPS = 160


def _gradient_cosine(model: WordsPredictor, new: TrainingData, source: TrainingData) -> float:
    """Of the two methods' first gradients, on one batch of the new corpus."""
    assert model.network is not None
    defaults = AdaptSettings()
    settings = model.settings.model_copy(update={"batch_size": defaults.batch_size})
    loss = EpisodeLoss(model.network, model.vectors, settings).to(model.network.device)
    batch = EpisodeSampler(new, settings, rivals=source).draw(0)
    old = map(EpisodeSampler(source, settings).draw, range(defaults.adam_steps))
    gradients = []
    for value_of in (lambda: authors_meta_loss(loss, [(old, batch)], defaults.adam_rate), lambda: loss(batch)):
        slopes = torch.autograd.grad(value_of(), list(loss.parameters()), materialize_grads=True)
        gradients.append(torch.cat([slope.flatten() for slope in slopes]))
    return torch.cosine_similarity(gradients[0], gradients[1], dim=0).item()


def _tuned(
    model: WordsPredictor, new: TrainingData, source: TrainingData, method: str
) -> tuple[WordsPredictor, dict[str, str]]:
    started = time.perf_counter()
    tried = {}
    for rate in RATES:
        settings = AdaptSettings.parse({"method": method, "steps": STEPS, "learning_rate": rate}, "the benchmark")
        tried[rate] = replace(model, network=adapted_network(model, new, source, settings))
    seconds = (time.perf_counter() - started) / len(RATES)
    best = max(tried, key=lambda rate: tried[rate].reciprocal_ranks(new.held_out("dev", "gate"), HICE).mean())
    return tried[best], {"rate": str(best), "training": f"{seconds:.0f} s"}


def run(workspace: Workspace, out: Path) -> None:
    model = replace(open_model(trained_model(workspace)), method=HICE)
    source = open_training_data(workspace)
    rows = []
    contrasts = []
    for domain in DOMAINS:
        with read_corpus([workspace.data / "domain" / domain], IngestSettings(), model.vectors.tokeniser) as (
            store,
            name,
        ):
            new = training_data_for(model, store, name, seed=0)
            test = new.held_out("test")
            corpus = {"corpus": f"{domain}: {len(store.tokens):,} tokens, {len(test)} test words"}
            adapted = {}
            for method in METHODS:
                adapted[method], facts = _tuned(model, new, source, method)
                found = compare_on(model, adapted[method], test)
                scores = {"neither": f"{found['before']:.3f}", "adapted": f"{found['after']:.3f}"}
                rows.append(
                    corpus | {"method": method} | facts | scores | {"gain": str(Interval(*found["difference"]))}
                )
            lead = compare_on(adapted["maml"], adapted["fine-tune"], test)["difference"]
            cosine = f"{_gradient_cosine(model, new, source):.3f}"
            contrasts.append(corpus | {"fine-tuning less MAML": str(lead), "cosine of their gradients": cosine})
    write_tables(out, {"MRR from contexts alone, the mean over K = 2, 4 and 6": rows, "The two methods": contrasts})
