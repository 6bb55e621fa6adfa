"""`ExtendedEncoder`, which `fewword.load` returns for an encoder with new tokens, and its folder on disk."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.pretrained.encoder import PretrainedEncoder, open_encoder
from fewword.storage.model_folder import Model
from fewword.text.characters import checked_text

KIND = "tokens"
TABLE = "new-words.parquet"


def verdict(facts: dict[str, Any]) -> str:
    said = (
        f"Added {facts['added']:,} of the {facts['weighed']:,} words that were weighed to {facts['encoder']['name']}."
    )
    if explained := facts.get("explained"):
        said += f" The glossary gives the meanings of {explained:,}."
    said += f" {'Any other' if explained else 'Their'} meanings come from {facts['guesser']}."
    if scores := facts["episode_cosines"]:
        listing = ", ".join(f"{score:.3f} for {name}" for name, score in scores.items())
        said += f" On {facts['episodes']} of the encoder's own words, the cosine with the true row was {listing}."
    return said


@dataclass
class StoredEncoder:
    folder: Path
    manifest: dict[str, Any]

    @cached_property
    def model(self) -> PretrainedEncoder:
        return open_encoder(self.folder)


class ExtendedEncoder(Model[StoredEncoder]):
    """The folder is in the original's format and loads without fewword. This class lets the registry serve it."""

    kind = KIND

    @staticmethod
    def _read(folder: Path, manifest: dict[str, Any]) -> StoredEncoder:
        return StoredEncoder(folder.resolve(), manifest)

    def _write(self, folder: Path) -> None:
        shutil.copytree(self.predictor.folder, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)

    @property
    def space_id(self) -> str:
        return self.predictor.manifest["space_id"]

    @property
    def requirements(self) -> list[str]:
        return [*super().requirements, "sentence-transformers", "transformers"]

    @property
    def verdict(self) -> str:
        return verdict(self.predictor.manifest["facts"])

    @property
    def words(self) -> pl.DataFrame:
        """Each candidate word, whether it was added, and why."""
        return pl.read_parquet(self.predictor.folder / TABLE)

    def encode(self, texts: str | Iterable[str]) -> np.ndarray:
        """What sentence-transformers gives, but a long text is read whole: a vector for a string, or a row for each."""
        if isinstance(texts, str):
            return self.encode([texts])[0]
        return self.predictor.model.encode_exactly([checked_text(text, number) for number, text in enumerate(texts, 1)])
