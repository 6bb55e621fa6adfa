"""`WordModel`: what `fewword.load` returns for a words model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from fewword.errors import InputError
from fewword.text.reading import Corpus
from fewword.text.tokens import SLOT
from fewword.vectors.lexicon import own_row
from fewword.words.data.queries import locate
from fewword.words.extend import NO_CONTEXT, extend_files
from fewword.words.folder import open_model
from fewword.words.predictor import Predictor
from fewword.words.settings import ExtendSettings


@dataclass(frozen=True)
class Inference:
    """One word's result. With no usable context, `error` says why and `vector` and `confidence` are None."""

    word: str
    vector: np.ndarray | None = None
    confidence: float | None = None
    contexts_used: int = 0
    neighbours: list[str] = field(default_factory=list)
    error: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "vector": None if self.vector is None else self.vector.tolist()}


def checked_query(word: Any, contexts: Any, where: str) -> tuple[str, list[str]]:
    if not isinstance(word, str):
        raise InputError(f"{where}: `word` must be a string, found {word!r}.")
    sentences = [contexts] if isinstance(contexts, str) else contexts
    sentences = list(sentences) if isinstance(sentences, Iterable) and not isinstance(sentences, dict) else None
    if sentences is None or not all(isinstance(sentence, str) for sentence in sentences):
        raise InputError(f"{where}: `contexts` must be a list of sentences, found {str(contexts)[:60]}.")
    try:
        "".join([word, *sentences]).encode()
    except UnicodeEncodeError:
        raise InputError(f"{where}: the word or a sentence is not valid Unicode. Give it as UTF-8.") from None
    return word, sentences


class WordModel:
    """Gives new words a vector in the space of its base vectors. Get one from `fewword.load`."""

    version: str | None = None  # in the registry, if it came from there

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(open_model(folder))

    @property
    def space_id(self) -> str:
        """Equal for two models whose vectors can be compared."""
        return self._predictor.vectors.space_id

    def infer(self, word: str, contexts: Sequence[str], *, spelling: bool = True, placed: bool = False) -> Inference:
        """A vector for a word or phrase, from sentences that hold it or the slot `___`.

        With `placed`, it is the vector that `extend` would write: nearer to its neighbours, and a little less exact.
        """
        return self.infer_many([(word, contexts)], spelling=spelling, placed=placed)[0]

    def infer_many(
        self, queries: Iterable[tuple[str, Sequence[str]]], *, spelling: bool = True, placed: bool = False
    ) -> list[Inference]:
        """`infer` for many (word, contexts) pairs at once, in their order."""
        model, base = self._predictor, self._predictor.vectors
        checked = [checked_query(*query, f"query {number}") for number, query in enumerate(queries, 1)]
        located = locate(checked, base, model.window)
        results = [
            Inference(
                word, error=NO_CONTEXT if mentions else f"no usable context: no sentence holds the word or {SLOT}"
            )
            for (word, _), mentions in zip(checked, located.mentions, strict=True)
        ]
        if episodes := located.episodes:
            found = model.infer(episodes, np.array([own_row(word, base) for word in episodes.words]), spelling, placed)
            parts = (
                episodes.words,
                found.vectors,
                found.confidence.tolist(),
                episodes.counts.tolist(),
                found.neighbours,
            )
            for number, word, vector, confidence, used, rows in zip(located.numbers, *parts, strict=True):
                results[number] = Inference(word, vector, confidence, used, [base.words[row] for row in rows])
        return results

    def extend(
        self,
        corpus: Corpus,
        out: str | PathLike[str],
        *,
        vectors: str | PathLike[str] | None = None,
        words: Sequence[str] | None = None,
        new_only: bool = False,
        min_count: int = ExtendSettings().min_count,
        exclude: str | None = None,
        max_words: int | None = None,
        min_confidence: float = 0.0,
        text_column: str | None = None,
        seed: int = 0,
    ) -> pl.DataFrame:
        """Write `vectors` (by default the model's own) to `out`, followed by the words of `corpus` that they lack.

        With `words`, only those words and phrases are added. Returns the table that is also written beside `out`.
        """
        options = {"min_count": min_count, "exclude": exclude, "max_words": max_words, "min_confidence": min_confidence}
        settings = ExtendSettings.parse(options | {"seed": seed}, "extend")
        source = Path(vectors) if vectors else None
        listed = [words] if isinstance(words, str) else words
        return extend_files(
            self._predictor,
            corpus,
            source,
            Path(out),
            settings,
            listed=listed,
            new_only=new_only,
            text_column=text_column,
        )
