"""`Tagger`: what `fewword.load` returns for a tagger."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from fewword.errors import InputError
from fewword.tagger.data.list_cells import check_tokens
from fewword.tagger.folder import open_model
from fewword.tagger.predictor import THRESHOLD, Predictor
from fewword.text.spans import Tokenised

Tagged = dict[str, Any]
TEXTS_A_BATCH = 2_000
DIGITS = 6


def _spans(text: Tokenised, scores: np.ndarray, labels: list[str], threshold: float) -> list[list[dict[str, Any]]]:
    """Each run of tokens above the threshold, with the score of its best token."""
    owners, found = text.owners, [list[dict[str, Any]]() for _ in text.texts]
    for label, column in zip(labels, scores.T, strict=True):
        at = np.flatnonzero(column > threshold)
        opens = np.flatnonzero((np.diff(at, prepend=-2) > 1) | (np.diff(owners[at], prepend=-1) > 0))
        if len(at):
            first, last = at[opens], at[np.append(opens[1:], len(at)) - 1]
            parts = (owners[first], text.start[first], text.end[last], np.maximum.reduceat(column[at], opens))
            for owner, start, end, score in zip(*(part.tolist() for part in parts), strict=True):
                found[owner].append({"start": start, "end": end, "label": label, "score": score})
    return [sorted(spans, key=lambda span: span["start"]) for spans in found]


def tag_tokenised(model: Predictor, text: Tokenised, threshold: float = THRESHOLD) -> Iterator[Tagged]:
    whole, tokens = (scores.astype(np.float64).round(DIGITS) for scores in model.score(text))
    spans, labels = _spans(text, tokens, model.labels, threshold), model.labels
    places = zip(text.start.tolist(), text.end.tolist(), tokens.tolist(), strict=True)
    for row, (original, length) in enumerate(zip(text.texts, text.lengths.tolist(), strict=True)):
        yield {
            "text": original,
            "scores": dict(zip(labels, whole[row].tolist(), strict=True)),
            "tokens": [
                {
                    "text": original[start:end],
                    "start": start,
                    "end": end,
                    "scores": dict(zip(labels, each, strict=True)),
                }
                for start, end, each in islice(places, length)
            ],
            "spans": spans[row],
        }


def _checked(item: Any, number: int) -> tuple[str, list[str] | None]:
    if isinstance(item, str):
        return item, None
    if not isinstance(item, list | tuple | np.ndarray):
        raise InputError(f"text {number}: expected a string or a list of tokens, found {str(item)[:60]}.")
    return check_tokens(None, item, f"text {number}")


class Tagger:
    """Highlights the words that earn a text its labels. Get one from `fewword.load`."""

    version: str | None = None  # in the registry, if it came from there

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(open_model(folder))

    @property
    def labels(self) -> list[str]:
        return list(self._predictor.labels)

    @property
    def space_id(self) -> str | None:
        """Of the base vectors that it reads, if any."""
        lookup = self._predictor.reader.lookup
        return lookup.vectors.space_id if lookup else None

    @overload
    def tag(self, texts: str, *, threshold: float = THRESHOLD) -> Tagged: ...  # type: ignore[overload-overlap]

    @overload
    def tag(self, texts: Iterable[str | Sequence[str]], *, threshold: float = THRESHOLD) -> list[Tagged]: ...

    def tag(self, texts: Iterable[str | Sequence[str]], *, threshold: float = THRESHOLD) -> Tagged | list[Tagged]:
        """One result for a string; a list of them for several texts, each a string or a list of its tokens.

        A result has `text`, `scores`, `tokens` and `spans`, as a line of `fewword tagger tag` does.
        """
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold: must be from 0 to 1, found {threshold}.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise InputError(
                "texts: expected a string or several of them. Of a table or a record, give the text alone."
            )
        if isinstance(texts, str):
            return self.tag([texts], threshold=threshold)[0]
        waiting, results = (_checked(item, number) for number, item in enumerate(texts, 1)), list[Tagged]()
        while batch := list(islice(waiting, TEXTS_A_BATCH)):
            results += tag_tokenised(self._predictor, Tokenised.of(*zip(*batch, strict=True)), threshold)
        return results
