"""A pretrained sentence encoder in memory, as it came or adapted."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from tqdm import tqdm

from fewword.errors import InputError
from fewword.pretrained.load import (
    ROUTERS,
    card_prompts,
    encoder_files,
    known_names,
    library_settings,
    modules_of,
    origin_of,
    pretrained_folder,
)
from fewword.storage.model_folder import require_finite

if TYPE_CHECKING:  # A registered model without a pretrained encoder is loaded where its libraries are not installed.
    from fewword.pretrained.encoder import PretrainedEncoder
    from fewword.pretrained.text_encoder import TextEncoder
    from fewword.pretrained.windows import Role


TEXTS_A_BATCH = 5_000  # that any encoder is given at once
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


def _check_cosine(name: str, folder: Path) -> None:
    """Every vector gets length one, which would change the ranking of a model that puts meaning in the length."""
    settings = library_settings(folder)
    named_so = re.search(r"-(dot-v\d|dot-prod|tas-b)", known_names(folder))  # Older models declare none.
    similarity = settings.get("similarity_fn_name") or ("dot" if named_so else "cosine")
    has_length_one = modules_of(folder)[-1].kind == "Normalize" and not settings.get("truncate_dim")
    if similarity != "cosine" and (similarity == "manhattan" or not has_length_one):
        raise InputError(f"{name}: made for {similarity} similarity, but fewword ranks by cosine. Name another model.")


@dataclass
class PretrainedPredictor:
    folder: Path
    facts: dict[str, Any]  # how it was made and how it scored, for the card
    without_last: int = 0  # This many of the folder's last modules are left out.
    kept_alive: object = field(default=None, repr=False)  # the owner of a scratch folder

    @classmethod
    def named(cls, name: str) -> Self:
        folder = pretrained_folder(name)
        _check_cosine(name, folder)
        facts = {"encoder": origin_of(name, folder), "card_prompts": card_prompts(folder)}
        return cls(folder.resolve(), facts | {"added_modules": 0, "held_out": []})

    @cached_property
    def _encoder(self) -> "TextEncoder":
        from fewword.pretrained.text_encoder import TextEncoder

        return TextEncoder(self.folder, self.without_last)

    @property
    def model(self) -> "PretrainedEncoder":
        return self._encoder.model

    @property
    def dimensions(self) -> int:
        return self._encoder.dimensions

    @property
    def has_role_rules(self) -> bool:
        """Whether its queries or documents are read otherwise than a plain `encode` with its declared prompts would."""
        settings = library_settings(self.folder)
        prompts = {name for name, prompt in settings.get("prompts", {}).items() if prompt}
        covers_roles = "query" in prompts and bool(prompts & {"document", "passage", "corpus"})
        skips_default = settings.get("default_prompt_name") in prompts and not covers_roles
        has_router = any(module.kind in ROUTERS for module in modules_of(self.folder))
        return skips_default or has_router or bool(self.facts.get("card_prompts"))

    @cached_property
    def space_id(self) -> str:
        """It stands for the files, and for how they are run."""
        digest = hashlib.sha256(str(self.without_last).encode())
        if self.has_role_rules:
            digest.update(repr(sorted(self.facts.get("card_prompts", {}).items())).encode())
        for name in encoder_files(self.folder):
            with (self.folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def unadapted(self) -> Self | None:
        """The encoder that it was adapted from, if it was."""
        added = self.facts["added_modules"]
        return type(self)(self.folder, self.facts | {"added_modules": 0}, added, self.kept_alive) if added else None

    def encode(self, texts: Sequence[str], role: "Role" = None) -> np.ndarray:
        vectors = self._encoder.encode(texts, role)
        require_finite(vectors)
        return vectors
