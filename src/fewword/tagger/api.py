"""`Tagger`: what `fewword.load` returns for a tagger."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
import xxhash

from fewword.errors import InputError
from fewword.storage.model_folder import BASIC_REQUIREMENTS, Model, read_manifest, reporting_damage
from fewword.tagger import evaluate as scoring
from fewword.tagger import folder as card
from fewword.tagger.classes.folder import read_classes, save_classes, verdict
from fewword.tagger.classes.predictor import ClassPredictor, embedded
from fewword.tagger.data.annotations import check_tokens
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.data.unlabelled import TEXTS_A_BATCH
from fewword.tagger.fit_corrections import OnProgress, corrected
from fewword.tagger.folder import read_model, save_model
from fewword.tagger.predictor import THRESHOLD, Scores, StateCache, TaggerPredictor
from fewword.tagger.spans import Tagged, tagged_texts
from fewword.text.token_offsets import Tokenised
from fewword.text.tokeniser import Tokeniser


def _text_and_tokens(item: Any, number: int) -> tuple[str, list[str] | None]:
    if isinstance(item, str):
        return item, None
    if not isinstance(item, list | tuple | np.ndarray):
        raise InputError(f"text {number}: expected a string or a list of tokens, found {str(item)[:60]}.")
    return check_tokens(None, item, f"text {number}")


class Tagger(Model[TaggerPredictor]):
    """Highlights the words that earn a text its labels. Get one from `fewword.load`."""

    kind = "tagger"
    has_classes = False
    _read = staticmethod(read_model)

    @classmethod
    def open(cls, folder: Path) -> Any:
        manifest = read_manifest(folder, cls.kind)
        with reporting_damage(folder):
            if manifest["has_classes"]:
                return ClassTagger(read_classes(folder, manifest))
            return Tagger(read_model(folder, manifest))

    def _write(self, folder: Path) -> None:
        save_model(self.predictor, folder)

    @property
    def space_id(self) -> str | None:
        """The space of the base vectors that it reads, if it reads any."""
        return self.predictor.reader.space_id

    @property
    def requirements(self) -> list[str]:
        return super().requirements + (["transformers"] if self.predictor.reader.encoder else [])

    @property
    def labels(self) -> list[str]:
        return list(self.predictor.labels)

    @property
    def verdict(self) -> str:
        """How it did on the held-out rows, in a sentence or two."""
        return card.whole_verdict(self.predictor.facts)

    @property
    def held_out(self) -> list[scoring.Row]:
        """For each label, its scores on the held-out rows beside those of the majority class."""
        return self.predictor.facts["held_out"]

    @property
    def top_words(self) -> dict[str, list[str]]:
        """For each label, the training words that score highest and most often."""
        return self.predictor.facts["top_words"]

    @overload
    def tag(self, texts: str, *, threshold: float = THRESHOLD) -> Tagged: ...  # type: ignore[overload-overlap]

    @overload
    def tag(self, texts: Iterable[str | Sequence[str]], *, threshold: float = THRESHOLD) -> list[Tagged]: ...

    def tag(self, texts: Iterable[str | Sequence[str]], *, threshold: float = THRESHOLD) -> Tagged | list[Tagged]:
        """One result for a string; a list of them for several texts, each a string or a list of its tokens.

        A result has `text`, `scores`, `tokens` and `spans`, as a line of `fewword tagger tag` does. With one class to
        a row, it also has `label`, `confidence` and `runner_up`.
        """
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold: must be from 0 to 1, found {threshold}.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise InputError(
                "texts: expected a string or several of them. Of a table or a record, give the text alone."
            )
        if isinstance(texts, str):
            return self.tag([texts], threshold=threshold)[0]
        waiting = (_text_and_tokens(item, number) for number, item in enumerate(texts, 1))
        results: list[Tagged] = []
        while batch := list(islice(waiting, TEXTS_A_BATCH)):
            strings, tokens = zip(*batch, strict=True)
            text = Tokenised.of(strings, tokens, self.tokeniser)
            results += self.tagged(text, threshold)
        return results

    # The members below serve fewword's own commands and workspaces. They are no part of the public surface.

    @property
    def tokeniser(self) -> Tokeniser:
        return self.predictor.reader.tokeniser

    @property
    def language(self) -> str:
        return self.tokeniser.rules.language

    @property
    def corrections_score(self) -> dict[str, Any] | None:
        """The token F1 before and after its last corrections, on those that were held out."""
        return self.predictor.facts.get("corrections")

    @property
    def fingerprint(self) -> str:
        """Differs between two trainings, and between two sets of corrections."""
        learned = [correction.weights.tobytes() for correction in self.predictor.corrections]
        return xxhash.xxh32_hexdigest(b"".join([json.dumps(self.predictor.facts).encode(), *learned]))

    def score(self, text: Tokenised, kept: StateCache | None = None) -> Scores:
        """The unrounded score of each text and each token, for every label."""
        return self.predictor.score(text, kept.inputs(self.predictor, text) if kept else None)

    def tagged(self, text: Tokenised, threshold: float = THRESHOLD) -> Iterator[Tagged]:
        return tagged_texts(text, self.score(text), self.labels, threshold)

    def retrained(self, rows: LabelledRows, kept: StateCache, on_progress: OnProgress = lambda _: None) -> Self:
        """A copy that has learned from these corrections."""
        model = corrected(self.predictor, rows, kept.inputs(self.predictor, rows.text), on_progress)
        model.facts["retrained"] = True
        return type(self)(model)


class ClassTagger(Tagger):
    """Gives each text one class or none, and the words that show it."""

    has_classes = True

    def __init__(self, classes: ClassPredictor) -> None:
        self.classes = classes
        self.predictor: Any = classes  # Both kinds of predictor have `labels` and `facts`.

    def _write(self, folder: Path) -> None:
        save_classes(self.classes, folder)

    @property
    def space_id(self) -> None:
        return None

    @property
    def requirements(self) -> list[str]:
        return [*BASIC_REQUIREMENTS, "sentence-transformers", "transformers", "bm25s", "stopwordsiso"]

    @property
    def verdict(self) -> str:
        return verdict(self.classes.facts, len(self.labels))

    @property
    def tokeniser(self) -> Tokeniser:
        return self.classes.tokeniser

    @property
    def fingerprint(self) -> str:
        return xxhash.xxh32_hexdigest(self.classes.model.weights.tobytes())

    def score(self, text: Tokenised, kept: StateCache | None = None) -> Scores:
        vectors = embedded(self.classes.encoder, text.texts)
        decided = self.classes.decide(vectors)
        by_token = self.classes.token_scores(text, vectors, decided.classes)
        is_its_class = decided.classes[text.owners, None] == np.arange(len(self.labels))
        return Scores(decided.chances, by_token[:, None] * is_its_class)

    def tagged(self, text: Tokenised, threshold: float = THRESHOLD) -> Iterator[Tagged]:
        return self.classes.tagged(text, threshold)
