"""The stages that prepare data. Each reads its inputs from the workspace and fills the folder `out`."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from fewword.datasets.word_benchmarks import benchmark_words
from fewword.errors import Tally
from fewword.formats.output import write_json
from fewword.text.ingest import IngestSettings, read_sentences, stored_sentences, write_sentences
from fewword.text.store import TokenStore
from fewword.vectors.base_vectors import BaseVectors, train_skipgram
from fewword.vectors.files import read_vectors
from fewword.vectors.phrases import join_phrases
from fewword.vectors.pinned import Pinned
from fewword.words.data.contexts import Text
from fewword.words.data.episodes import Targets, choose_targets, freeze_contexts
from fewword.words.data.training_data import TrainingData, read_through
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stages.names import timed

log = logging.getLogger(__name__)


Read = Callable[[Sequence[Path], IngestSettings, Tally], Iterator[pl.DataFrame]]


def ingest(workspace: Workspace, params: Params, out: Path, read: Read = read_sentences) -> None:
    folders = {"text": workspace.text}
    if workspace.files("labelled"):
        folders["labelled"] = workspace.data / "labelled"
    tallies = {name: Tally() for name in folders}
    for name, folder in folders.items():
        write_sentences(read([folder], params.ingest, tallies[name]), out / f"{name}.parquet")
    write_json(out / "tally.json", {name: tally.as_dict() for name, tally in tallies.items()})


def corpus(workspace: Workspace, params: Params, out: Path) -> None:
    store = TokenStore.build(stored_sentences(workspace.output("ingest") / "text.parquet"), out)
    log.info("Stored %s tokens of %s spellings.", f"{len(store.tokens):,}", f"{len(store.words):,}")


@timed
def vectors(workspace: Workspace, params: Params, out: Path) -> None:
    store = TokenStore.open(workspace.output("corpus"))
    if workspace.vector_file:
        given = read_vectors(workspace.vector_file)
        pinned = Pinned.load(workspace.data / "vectors", given)
        (pinned.for_corpus(store) if pinned else BaseVectors.given(given, store)).save(out)
        log.info("Using %s as it is: space %s.", workspace.vector_file.relative_to(workspace.root), given.space_id)
    else:
        train_skipgram(store, params.vectors, str(workspace.text)).save(out)


def episodes(workspace: Workspace, params: Params, out: Path) -> None:
    base = BaseVectors.load(workspace.output("vectors"))
    text = read_through(TokenStore.open(workspace.output("corpus")), base.vectors, str(workspace.text))
    choose_targets(text, base.fresh, params.episodes, benchmark_words(workspace.data / "benchmarks")).save(out)


def open_text(workspace: Workspace) -> Text:
    base = BaseVectors.load(workspace.output("vectors")).vectors
    return Text(join_phrases(TokenStore.open(workspace.output("corpus")), base), base)


def contexts(workspace: Workspace, params: Params, out: Path) -> None:
    frozen = freeze_contexts(open_text(workspace), Targets.load(workspace.output("episodes")), params.contexts)
    frozen.write_parquet(out / "contexts.parquet")


def open_training_data(workspace: Workspace) -> TrainingData:
    frozen = pl.read_parquet(workspace.output("contexts") / "contexts.parquet")
    return TrainingData(open_text(workspace), Targets.load(workspace.output("episodes")), frozen)
