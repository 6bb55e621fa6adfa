"""The default model adapted to biomedical text and to tweets, for the downstream taggers."""

from pathlib import Path

from benchmarks.common import trained_model
from fewword.datasets.benchmarks import benchmark_words
from fewword.text.corpus import read_corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.words.fit.adaptation import adapt_model, training_data_for
from fewword.words.folder import open_model, save_model
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace
from fewword.workspace.params import load_params

DOMAINS = ("biomedical", "tweets")


def run(workspace: Workspace, out: Path) -> None:
    default = open_model(trained_model(workspace))
    source = open_training_data(workspace)
    settings = load_params(workspace).adapt_words
    for domain in DOMAINS:
        with read_corpus([workspace.data / "domain" / domain], IngestSettings(), default.vectors.tokeniser) as (
            store,
            name,
        ):
            new = training_data_for(
                default, store, name, settings.seed, reserved=benchmark_words(workspace.data / "benchmarks")
            )
            adapted, _ = adapt_model(default, new, source, settings)
            (out / domain).mkdir()
            save_model(adapted, out / domain)
