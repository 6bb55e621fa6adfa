"""What all model folders share (a JSON manifest, safetensors weights, a card), and the base of the public classes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, check_output, read_json, write_json
from fewword.formats.input_files import LFS_POINTER, refuse_pointer
from fewword.storage import migrations
from fewword.storage.digests import CARD, DIGESTS, MANIFEST, check_digests, record_digests
from fewword.storage.migrations import Manifest

WEIGHTS = "weights.safetensors"
STAMP = "fewword-version.json"  # in a registered model, beside its MLmodel file
BASIC_REQUIREMENTS = (
    "numpy", "polars", "scipy", "torch",
    "filelock", "icu4py", "pydantic", "pystemmer", "safetensors", "sentencex", "tqdm", "xxhash",
)  # fmt: skip
TEXT_REQUIREMENTS = ("bm25s", "pyarrow", "rapidfuzz", "stopwordsiso", "wordfreq")  # of a glossary or an index

Predictor = TypeVar("Predictor")


def write_manifest(folder: Path, kind: str, fields: Mapping[str, Any], card: str) -> None:
    """Call last: it records the digests of the folder's other files."""
    write_json(folder / MANIFEST, {"kind": kind, "format": migrations.FORMATS[kind], **fields})
    (folder / CARD).write_text(card, encoding="utf-8")
    record_digests(folder)


def write_weights(folder: Path, tensors: Mapping[str, Any]) -> None:
    (folder / WEIGHTS).write_bytes(save({name: np.array(value, order="C") for name, value in tensors.items()}))


def _refuse_pointers(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file() and path.name != CARD:
            with path.open("rb") as file:
                refuse_pointer(path, file.read(len(LFS_POINTER)))


def kind_of(folder: Path) -> Any:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: not a fewword model folder; it has no {MANIFEST}.")
    _refuse_pointers(folder)
    manifest = read_json(folder / MANIFEST)
    return manifest.get("kind") if isinstance(manifest, dict) else None


def own_files(folder: Path, manifest_name: str = MANIFEST) -> set[str]:
    """The relative paths of what fewword wrote in the folder of a model or an index."""
    manifest = read_json(folder / manifest_name)
    files = set(manifest[DIGESTS]) if DIGESTS in manifest else migrations.unlisted_files(manifest)
    for name in list(files):
        inner = Path(name).parent
        files.add((inner / CARD).as_posix())
        if name.endswith(f"/{MANIFEST}"):
            try:
                files |= {(inner / each).as_posix() for each in own_files(folder / inner)}
            except InputError:  # The model inside is damaged, and can no longer name its files.
                files.add(inner.as_posix())
    return files


def registered_version(folder: Path) -> str | None:
    """The version of the registered model that holds this folder, if one does."""
    stamp = folder.absolute().parent.parent / STAMP
    return read_json(stamp)["version"] if stamp.is_file() and stamp.with_name("MLmodel").is_file() else None


def read_manifest(folder: Path, kind: str) -> Manifest:
    """The manifest of a model of this kind, in today's format, once the folder is known to be whole."""
    path = folder / MANIFEST
    found = kind_of(folder)
    if found != kind:
        raise InputError(f"{path}: not a {kind} model" + (f", but a {found} model." if found else "."))
    stored = read_json(path)
    with reporting_damage(path):
        manifest = migrations.current_manifest(stored, path)
        if migrations.has_digests(stored):
            check_digests(folder, stored)
    return manifest


def read_weights(folder: Path, manifest: Manifest) -> dict[str, np.ndarray]:
    try:
        tensors = load_file(folder / WEIGHTS)
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"{folder / WEIGHTS}: missing or damaged ({error}).") from None
    migrations.check_weights(manifest, folder / WEIGHTS, tensors)
    return tensors


@contextmanager
def reporting_damage(place: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{place}: damaged; a part is missing or of the wrong size ({cause}).") from None


def require_finite(*outputs: np.ndarray) -> None:
    """The last guard, for damage that no check could see and for vectors too large to compute with."""
    if not all(np.isfinite(output).all() for output in outputs):
        raise InputError("The model gave a value that is not a number: it is damaged, or its vectors are too large.")


class Model(ABC, Generic[Predictor]):
    """The base of the classes that `fewword.load` returns. `predictor` is for fewword's own code, and may change."""

    kind: str  # This is its key in `fewword.kinds`.
    version: str | None = None  # in the registry, if it came from there

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @classmethod
    def open(cls, folder: Path) -> Self:
        manifest = read_manifest(folder, cls.kind)
        with reporting_damage(folder):
            return cls(cls._read(folder, manifest))

    @staticmethod
    @abstractmethod
    def _read(folder: Path, manifest: Manifest) -> Predictor:
        """The predictor in a folder that is known to be whole."""

    @abstractmethod
    def _write(self, folder: Path) -> None:
        """Fill an empty folder with the model's files."""

    @classmethod
    def check_target(cls, folder: str | PathLike[str], inputs: Iterable[Path | None] = ()) -> None:
        """Refuse a place to save in that holds one of `inputs`, or anything but a model of this kind."""
        out = Path(folder)
        own: set[str] = set()
        with suppress(InputError):
            if kind_of(out) == cls.kind:
                own = own_files(out)
        check_output(out, inputs, replaceable=own)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model as the folder `folder`, which appears whole or not at all."""
        self.check_target(folder)
        with atomic_folder(Path(folder)) as draft:
            self._write(draft)

    @property
    @abstractmethod
    def space_id(self) -> str | None:
        """Equal for two models whose vectors can be compared."""

    @property
    def requirements(self) -> list[str]:
        """The packages that must be installed to open this model and use it."""
        return list(BASIC_REQUIREMENTS)
