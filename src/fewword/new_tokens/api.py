"""`ExtendedEncoder`: what `fewword.load` returns for a pretrained encoder with new tokens."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from fewword.base_model import Model
from fewword.errors import InputError
from fewword.new_tokens.folder import KIND, TABLE, check_folder, read_manifest, verdict
from fewword.pretrained.hub import sentence_transformer


@dataclass
class StoredEncoder:
    folder: Path
    manifest: dict[str, Any]

    @cached_property
    def model(self) -> Any:
        return sentence_transformer(self.folder)


class ExtendedEncoder(Model[StoredEncoder]):
    """Its folder is the original's kind of model, which needs no fewword. This class lets the registry serve it."""

    kind = KIND

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(StoredEncoder(folder.resolve(), read_manifest(folder)))

    @classmethod
    def check_target(cls, folder: str | PathLike[str], inputs: Iterable[Path | None] = ()) -> None:
        check_folder(Path(folder), list(inputs))

    def _write(self, folder: Path) -> None:
        shutil.copytree(self._predictor.folder, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)

    @property
    def space_id(self) -> str:
        return self._predictor.manifest["space_id"]

    @property
    def requirements(self) -> list[str]:
        return [*super().requirements, "sentence-transformers", "transformers"]

    @property
    def verdict(self) -> str:
        return verdict(self._predictor.manifest["facts"])

    @property
    def words(self) -> pl.DataFrame:
        """Each word that was weighed, whether it was added, and why."""
        return pl.read_parquet(self._predictor.folder / TABLE)

    def encode(self, texts: str | Iterable[str]) -> np.ndarray:
        """What sentence-transformers gives: one vector for a string, or a row for each of several."""
        given = texts if isinstance(texts, str) else list(texts)
        for number, text in enumerate([given] if isinstance(given, str) else given, 1):
            if not isinstance(text, str):
                raise InputError(f"text {number}: expected a string, found {str(text)[:60]}.")
        return self._predictor.model.encode(given, show_progress_bar=False)
