"""A pretrained sentence encoder in memory, as it came or adapted."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from tqdm import tqdm

from fewword.pretrained.load import EXPORTS, WANTED, origin_of, pretrained_folder
from fewword.storage.digests import MANIFEST
from fewword.storage.model_folder import require_finite

if TYPE_CHECKING:  # A registered model without a pretrained encoder is loaded where its libraries are not installed.
    from fewword.pretrained.encoder import PretrainedEncoder, Role


PASSAGES_A_STEP = 1_000


def embed_passages(
    encode: Callable[[list[str], "Role"], np.ndarray], passages: pl.Series
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The row numbers and the vectors of one batch of passages after another, with a progress bar."""
    steps = np.array_split(np.arange(len(passages)), max(len(passages) // PASSAGES_A_STEP, 1))
    with tqdm(total=len(passages), desc="embedding", unit=" texts", mininterval=5, delay=5) as bar:
        for rows in filter(len, steps):
            yield rows, encode(passages.gather(rows).to_list(), "document")
            bar.update(len(rows))


def encoder_files(folder: Path) -> Iterator[Path]:
    """The files that sentence-transformers reads, relative to the folder."""
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        is_export = any(map(name.match, EXPORTS))
        if any(map(name.match, WANTED)) and not (is_hidden or is_export or name == Path(MANIFEST)):
            yield name


@dataclass
class PretrainedPredictor:
    folder: Path
    facts: dict[str, Any]  # how it was made and how it scored, for the card
    without_last: int = 0  # This many of the folder's last modules are left out.
    kept_alive: object = field(default=None, repr=False)  # the owner of a scratch folder

    @classmethod
    def named(cls, name: str) -> Self:
        folder = pretrained_folder(name)
        return cls(folder.resolve(), {"encoder": origin_of(name, folder), "added_modules": 0, "held_out": []})

    @cached_property
    def model(self) -> "PretrainedEncoder":
        from fewword.pretrained.encoder import open_encoder

        return open_encoder(self.folder, self.without_last)

    @property
    def dimensions(self) -> int:
        return self.model.dimensions

    @cached_property
    def space_id(self) -> str:
        digest = hashlib.sha256(str(self.without_last).encode())
        for name in encoder_files(self.folder):
            with (self.folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def unadapted(self) -> Self | None:
        """The encoder that it was adapted from, if it was."""
        added = self.facts["added_modules"]
        return type(self)(self.folder, self.facts | {"added_modules": 0}, added, self.kept_alive) if added else None

    def encode(self, texts: Sequence[str], role: "Role" = None) -> np.ndarray:
        vectors = self.model.encode(texts, role)
        require_finite(vectors)
        return vectors
