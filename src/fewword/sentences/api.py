"""`SentenceEncoder`: what `fewword.load` returns for a sentence model."""

import logging
from collections.abc import Iterable, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fewword.errors import InputError
from fewword.pretrained.load import defaults_for
from fewword.sentences.folder import pretrained_verdict, read_pretrained, save_pretrained
from fewword.sentences.pretrained import TEXTS_A_BATCH, PretrainedPredictor
from fewword.storage.digests import MANIFEST
from fewword.storage.migrations import Manifest
from fewword.storage.model_folder import Model, kind_of
from fewword.text.characters import checked_text
from fewword.text.languages import ENGLISH
from fewword.text.sentence_splitting import IngestSettings

if TYPE_CHECKING:  # The GRU's modules import torch, which a search with a pretrained encoder does without.
    from fewword.sentences.skip_thought.predictor import GRUPredictor

log = logging.getLogger(__name__)


class SentenceEncoder(Model["GRUPredictor | PretrainedPredictor"]):
    """Gives sentences vectors. Get one from `fewword.load`."""

    kind = "sentences"

    @staticmethod
    def _read(folder: Path, manifest: Manifest) -> "GRUPredictor | PretrainedPredictor":
        if manifest["architecture"] == "pretrained":
            return read_pretrained(folder, manifest)
        from fewword.sentences.skip_thought.folder import read_gru

        return read_gru(folder, manifest)

    def _write(self, folder: Path) -> None:
        if isinstance(self.predictor, PretrainedPredictor):
            return save_pretrained(self.predictor, folder)
        from fewword.sentences.skip_thought.folder import save_gru

        return save_gru(self.predictor, folder)

    @classmethod
    def of_any(cls, name: str | PathLike[str] | None, language: str = ENGLISH) -> Self:
        """A fewword encoder, or a pretrained one by folder or hub name. Without a name it is the language's default."""
        if not name and language != ENGLISH:
            log.info("Using %s; --model names another encoder.", defaults_for(language).encoder)
        name = name or defaults_for(language).encoder
        if (Path(name) / MANIFEST).is_file() and kind_of(Path(name)) != "tokens":
            return cls.open(Path(name))
        return cls(PretrainedPredictor.named(str(name)))

    @property
    def is_pretrained(self) -> bool:
        return isinstance(self.predictor, PretrainedPredictor)

    @property
    def requirements(self) -> list[str]:
        return super().requirements + (["sentence-transformers", "transformers"] if self.is_pretrained else [])

    @property
    def dimensions(self) -> int:
        return self.predictor.dimensions

    @property
    def space_id(self) -> str:
        return self.predictor.space_id

    @property
    def verdict(self) -> str:
        """How it did on held-out text, in a line or two."""
        if isinstance(self.predictor, PretrainedPredictor):
            return pretrained_verdict(self.predictor)
        from fewword.sentences.skip_thought.folder import gru_verdict

        return gru_verdict(self.predictor)

    @property
    def held_out(self) -> list[dict[str, Any]]:
        """Its score on held-out text, and then a row for each baseline."""
        return self.predictor.facts["held_out"]

    def encode(self, texts: str | Iterable[str]) -> np.ndarray:
        """One vector for a string, or a row for each of several. All have length one, so a dot product is a cosine.

        A text of any length is read whole. One with no word in it gives zeros.
        """
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise InputError("texts: expected a string or several of them. Of a table, give the column of text.")
        if isinstance(texts, str):
            return self.encode([texts])[0]
        waiting = (checked_text(text, number) for number, text in enumerate(texts, 1))
        parts = [np.zeros((0, self.dimensions), np.float32)]
        while batch := list(islice(waiting, TEXTS_A_BATCH)):
            parts.append(self.predictor.encode(batch))
        return np.concatenate(parts)

    def encode_file(
        self,
        file: str | PathLike[str],
        out: str | PathLike[str],
        *,
        text_column: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> None:
        """Write a vector for each row of a table or line of a file, as .npy, or as .parquet with the file's columns."""
        from fewword.sentences.encode_file import TextFile, write_vectors  # `encode` must not need pyarrow.

        write_vectors(self.predictor, TextFile(Path(file), IngestSettings.of(text_column, encoding, sheet)), Path(out))

    def search(
        self,
        query: str,
        file: str | PathLike[str],
        *,
        top: int = 10,
        text_column: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> list[dict[str, Any]]:
        """The nearest rows by cosine, best first: `score`, `row` (from 1), `text`, and the row's other columns."""
        from fewword.sentences.encode_file import TextFile, nearest_rows

        texts = TextFile(Path(file), IngestSettings.of(text_column, encoding, sheet))
        return nearest_rows(self.predictor, query, texts, top)
