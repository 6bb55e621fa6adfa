"""The stages that prepare data. Each reads its inputs from the workspace and fills the folder `out`."""

import logging
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fewword.datasets.benchmarks import benchmark_words
from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import write_json
from fewword.text.languages import warn_if_another
from fewword.text.sentence_splitting import Batches, log_or_refuse, read_sentences, stored_sentences, write_sentences
from fewword.text.token_store import TokenStore
from fewword.text.tokeniser import Tokeniser
from fewword.vectors.files import read_vectors
from fewword.vectors.phrases import join_phrases
from fewword.vectors.pinned import Pinned
from fewword.vectors.skipgram import BaseVectors, take_origin, train_skipgram
from fewword.words.data.contexts import Text
from fewword.words.data.episodes import Targets, TrainingData, choose_targets, freeze_contexts, read_through
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stage_outputs import timed, written_sentences

log = logging.getLogger(__name__)


def ingest(workspace: Workspace, params: Params, out: Path) -> None:
    tally = Tally()
    write_sentences(read_sentences([workspace.text], params.ingest, tally), out / "text.parquet")
    write_json(out / "tally.json", {"text": tally.as_dict()})


def ingest_from_shards(workspace: Workspace, language: str, parts: dict[Path, Tally], out: Path) -> None:
    """Join shards that were read elsewhere, to the very output that `ingest` gives."""
    tally = Tally()

    def renumbered() -> Iterator[pl.DataFrame]:
        for part, counted in parts.items():
            for batch in stored_sentences(part).tables:
                yield batch.with_columns(pl.col("document") + tally.kept["documents"])
            tally.add(counted)

    write_sentences(Batches(language, renumbered()), out / "text.parquet")
    log_or_refuse([workspace.text], tally)
    write_json(out / "tally.json", {"text": tally.as_dict()})


def _tokeniser_for(workspace: Workspace, language: str) -> Tokeniser:
    """The text follows the user's vectors. Pinned vectors keep the rules that they were trained with."""
    if workspace.vector_file is None:
        return Tokeniser.new().take_language(language)
    given = read_vectors(workspace.vector_file)
    if pinned := Pinned.load(workspace.data / "vectors", given):
        return take_origin(given, pinned.origin).tokeniser
    return Tokeniser.new(given.words).take_language(language)


def corpus(workspace: Workspace, params: Params, out: Path) -> None:
    language, tables = stored_sentences(workspace.output("ingest") / "text.parquet")
    tokeniser = _tokeniser_for(workspace, language)
    warn_if_another(params.ingest.language, tokeniser.rules.language)
    store = TokenStore.build(tables, out, tokeniser)
    log.info("Stored %s tokens of %s spellings.", f"{len(store.tokens):,}", f"{len(store.words):,}")


def vectors(workspace: Workspace, params: Params, out: Path) -> None:
    store = TokenStore.open(workspace.output("corpus"))
    if workspace.vector_file:
        given = read_vectors(workspace.vector_file)
        pinned = Pinned.load(workspace.data / "vectors", given)
        base = pinned.for_corpus(store) if pinned else BaseVectors.given(given, store)
        base.save(out)
        log.info("Using %s as it is: space %s.", workspace.vector_file.relative_to(workspace.root), given.space_id)
    else:
        with timed("vectors"):
            train_skipgram(store, params.vectors, str(workspace.text)).save(out)


def episodes(workspace: Workspace, params: Params, out: Path) -> None:
    base = BaseVectors.load(workspace.output("vectors"))
    text = read_through(TokenStore.open(workspace.output("corpus")), base.vectors, str(workspace.text))
    choose_targets(text, base.fresh, params.episodes, benchmark_words(workspace.data / "benchmarks")).save(out)


def open_text(workspace: Workspace) -> Text:
    base = BaseVectors.load(workspace.output("vectors")).vectors
    store = TokenStore.open(workspace.output("corpus"))
    store.written = written_sentences(workspace)
    return Text(join_phrases(store, base), base)


def contexts(workspace: Workspace, params: Params, out: Path) -> None:
    frozen = freeze_contexts(open_text(workspace), Targets.load(workspace.output("episodes")), params.contexts)
    frozen.write_parquet(out / "contexts.parquet")


def open_training_data(workspace: Workspace) -> TrainingData:
    frozen = pl.read_parquet(workspace.output("contexts") / "contexts.parquet")
    return TrainingData(open_text(workspace), Targets.load(workspace.output("episodes")), frozen)


def require_test_words(workspace: Workspace, data: TrainingData) -> None:
    if not data.held_out("test"):
        raise InputError(
            f"{workspace.text}: too little text to evaluate a model: no test word has two sentences of fresh text. "
            "Add text, or use `fewword words train`, which falls back on a baseline."
        )


DATA_STAGES = {"ingest": ingest, "corpus": corpus, "vectors": vectors, "episodes": episodes, "contexts": contexts}
