"""`WordModel`: what `fewword.load` returns for a words model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.input_files import open_source
from fewword.formats.jsonl import read_records
from fewword.glossary.meanings import GlossaryOption, meanings_stated
from fewword.storage.model_folder import Model
from fewword.text.characters import SLOT
from fewword.text.corpus import Corpus
from fewword.text.sentence_splitting import IngestSettings
from fewword.vectors.word_vectors import Vectors
from fewword.words import folder as card
from fewword.words.data.mentions import locate
from fewword.words.extend import NO_CONTEXT, find_extension, read_inputs, write_extension
from fewword.words.folder import read_model, save_model
from fewword.words.predictor import WordsPredictor
from fewword.words.settings import ExtendSettings

DEFINITIONS_NEED = ["jinja2", "rapidfuzz", "stopwordsiso", "wordfreq"]
NO_MENTION = f"no usable context: no sentence holds the word or {SLOT}"


@dataclass(frozen=True)
class Inference:
    """One word's result. With no usable context, `error` says why and `vector` and `confidence` are None."""

    word: str
    vector: np.ndarray | None = None
    confidence: float | None = None
    contexts_used: int = 0
    neighbours: list[str] = field(default_factory=list)
    error: str | None = None
    means: str | None = None  # the long form, if the sentences define the word

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"vector": None if self.vector is None else self.vector.tolist()}


def checked_query(word: Any, contexts: Any, where: str) -> tuple[str, list[str]]:
    """The word and its sentences, once they are known to be text. `where` names the query in an error."""
    if not isinstance(word, str):
        raise InputError(f"{where}: `word` must be a string, found {word!r}.")
    is_collection = isinstance(contexts, Iterable) and not isinstance(contexts, str | dict)
    sentences = list(contexts) if is_collection else [contexts]
    if not all(isinstance(sentence, str) for sentence in sentences):
        raise InputError(f"{where}: `contexts` must be a list of sentences, found {str(contexts)[:60]}.")
    try:
        "".join([word, *sentences]).encode()
    except UnicodeEncodeError:
        raise InputError(f"{where}: the word or a sentence is not valid Unicode. Give it as UTF-8.") from None
    return word, sentences


def read_queries(path: Path, encoding: str | None) -> list[tuple[str, list[str]]]:
    """The words and contexts in a JSON Lines file. Every line is checked before any is returned."""
    with open_source(path, encoding) as source:
        queries = [
            checked_query(record.get("word"), record.get("contexts"), f"{path}, line {line}")
            for line, record in read_records(source, Tally())
        ]
    if not queries:
        raise InputError(f"{path}: empty; expected a JSON object with `word` and `contexts` on each line.")
    return queries


class WordModel(Model[WordsPredictor]):
    """Gives new words a vector in the space of its base vectors. Get one from `fewword.load`."""

    kind = "words"
    _read = staticmethod(read_model)

    def _write(self, folder: Path) -> None:
        save_model(self.predictor, folder)

    @property
    def space_id(self) -> str:
        return self.vectors.space_id

    @property
    def requirements(self) -> list[str]:
        return super().requirements + DEFINITIONS_NEED + (["transformers"] if self.predictor.reads_with_encoder else [])

    @property
    def vectors(self) -> Vectors:
        """The base vectors, among which new words are placed."""
        return self.predictor.vectors

    @property
    def verdict(self) -> str:
        """Which method the model uses, and why."""
        return card.verdict(self.predictor)

    @property
    def held_out(self) -> list[dict[str, Any]]:
        """A row for each method, with its score on the held-out words that chose among them."""
        return card.held_out_rows(self.predictor)

    def infer(self, word: str, contexts: Sequence[str], *, spelling: bool = True, placed: bool = False) -> Inference:
        """A vector for a word or phrase, from sentences that hold it or the slot `___`.

        With `placed`, it is the vector that `extend` would write: its neighbours list it, but it is less exact.
        """
        return self.infer_many([(word, contexts)], spelling=spelling, placed=placed)[0]

    def infer_many(
        self, queries: Iterable[tuple[str, Sequence[str]]], *, spelling: bool = True, placed: bool = False
    ) -> list[Inference]:
        """`infer` for many (word, contexts) pairs at once, in their order."""
        checked = [checked_query(*query, f"query {number}") for number, query in enumerate(queries, 1)]
        found = locate(checked, self.vectors, self.predictor.window)
        results = [
            Inference(word, error=NO_CONTEXT if mentions else NO_MENTION)
            for (word, _), mentions in zip(checked, found.mentions, strict=True)
        ]
        if found.episodes:
            usable = [checked[number][1] for number in found.numbers]
            meanings = meanings_stated(list(found.episodes.words), usable, self.vectors.rules.language)
            predicted = self.predictor.infer(found.episodes, spelling, placed, meanings)
            contexts_used = self.predictor.contexts_used(found.episodes).tolist()
            for at, number in enumerate(found.numbers):
                neighbours = [self.vectors.words[row] for row in predicted.neighbours[at]]
                confidence = float(predicted.confidence[at])
                word = found.episodes.words[at]
                results[number] = Inference(
                    word, predicted.vectors[at], confidence, contexts_used[at], neighbours, means=meanings[at]
                )
        return results

    def extend(
        self,
        corpus: Corpus,
        out: str | PathLike[str],
        *,
        vectors: str | PathLike[str] | None = None,
        words: Sequence[str] | Path | None = None,
        glossary: GlossaryOption = None,
        new_only: bool = False,
        min_count: int = ExtendSettings().min_count,
        exclude: str | None = None,
        max_words: int | None = None,
        min_confidence: float = 0.0,
        text_column: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        language: str | None = None,
        seed: int = 0,
    ) -> pl.DataFrame:
        """Write `vectors` (by default the model's own) to `out`, followed by the words of `corpus` that they lack.

        With `words`, a list or the `Path` of one, only those words and phrases are added. Returns the table that is
        also written beside `out`.
        """
        filters = {"min_count": min_count, "exclude": exclude, "max_words": max_words, "min_confidence": min_confidence}
        settings = ExtendSettings.parse(filters | {"seed": seed}, "extend")
        source = Path(vectors) if vectors else None
        reading = IngestSettings.of(text_column, encoding, sheet, language)
        as_written = self.predictor.reads_with_encoder
        with read_inputs(corpus, Path(out), source, words, reading, self.vectors, as_written, glossary) as inputs:
            extension = find_extension(self.predictor, inputs, settings)
        return write_extension(extension, inputs.known, inputs.file, Path(out), new_only)
