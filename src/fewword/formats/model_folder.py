"""What the folders of all three models share: a manifest in JSON, weights in safetensors, and a card."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from fewword.errors import InputError
from fewword.formats.output import read_json, write_json

MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
CARD = "README.md"
STAMP = "fewword-version.json"  # in a registered model, beside its MLmodel file


def write_parts(folder: Path, manifest: Mapping[str, Any], tensors: Mapping[str, Any], card: str) -> None:
    write_json(folder / MANIFEST, manifest)
    save_file({name: np.array(value, order="C") for name, value in tensors.items()}, folder / WEIGHTS)
    (folder / WEIGHTS).chmod((folder / MANIFEST).stat().st_mode)  # safetensors makes it private to its owner
    (folder / CARD).write_text(card, encoding="utf-8")


def kind_of(folder: Path) -> Any:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: not a fewword model folder; it has no {MANIFEST}.")
    manifest = read_json(folder / MANIFEST)
    return manifest.get("kind") if isinstance(manifest, dict) else None


def registered_version(folder: Path) -> str | None:
    """The version of the registered model that holds this folder, if one does."""
    stamp = folder.absolute().parent.parent / STAMP
    return read_json(stamp)["version"] if stamp.is_file() and stamp.with_name("MLmodel").is_file() else None


def read_parts(folder: Path, kind: str, newest: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the weights of a model of this kind, in a format up to `newest`."""
    path = folder / MANIFEST
    found = kind_of(folder)
    if found != kind:
        raise InputError(f"{path}: not a {kind} model" + (f", but a {found} model." if found else "."))
    manifest = read_json(path)
    if manifest.get("format") not in range(1, newest + 1):
        raise InputError(
            f"{path}: format {manifest.get('format')}, but this fewword reads up to {newest}. Upgrade fewword."
        )
    try:
        return manifest, load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{folder / WEIGHTS}: missing or damaged ({error}).") from None


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{folder}: damaged; a part is missing or of the wrong size ({cause}).") from None
