"""A version that is stored as its differences from an earlier, whole one. Zstandard finds them, file by file."""

import shutil
import tempfile
from pathlib import Path

from fewword.errors import InputError
from fewword.formats.atomic_output import read_json, write_json

RECORD = "delta.json"  # It names the base, and says how each file is stored.
BASE = "stored_against"  # This tag has the number of the base.
WORTHWHILE = 0.5  # With larger differences than this share of its size, a version is stored whole, as a new base.
LARGEST_WINDOW = 31  # bits. A file that does not fit in it, together with its base, is stored whole.


def _patch(old: bytes, new: bytes) -> bytes:
    from backports import zstd

    parameter = zstd.CompressionParameter
    window = max((len(old) + len(new)).bit_length(), 10)
    options = {parameter.window_log: window, parameter.enable_long_distance_matching: 1}
    return zstd.compress(new, options=options, zstd_dict=zstd.ZstdDict(old, is_raw=True).as_prefix)  # type: ignore[arg-type]


def _patched(old: bytes, patch: bytes) -> bytes:
    from backports import zstd

    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: LARGEST_WINDOW}
    try:
        return zstd.decompress(patch, zstd.ZstdDict(old, is_raw=True).as_prefix, options)
    except zstd.ZstdError as error:
        raise InputError(f"A version's differences from its base are damaged ({error}).") from None


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def write_delta(folder: Path, base: Path, base_uri: str, out: Path) -> bool:
    """Returns whether it is small enough to be worth storing."""
    files = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name = path.relative_to(folder).as_posix()
        old = base / name
        stored = out / "files" / name
        stored.parent.mkdir(parents=True, exist_ok=True)
        can_patch = (
            old.is_file() and old.stat().st_size >= 8 and old.stat().st_size + path.stat().st_size < 2**LARGEST_WINDOW
        )
        files[name] = "patch" if can_patch else "whole"
        if can_patch:
            stored.write_bytes(_patch(old.read_bytes(), path.read_bytes()))
        else:
            shutil.copyfile(path, stored)
    write_json(out / RECORD, {"base": base_uri, "files": files})
    return _size(out) < WORTHWHILE * _size(folder)


def make_whole(delta: Path, out: Path) -> None:
    """The base is fetched from MLflow's present store. The digests of what results are checked when it is opened."""
    import mlflow

    record = read_json(delta / RECORD)
    with tempfile.TemporaryDirectory(prefix="fewword-") as scratch:
        downloaded = Path(mlflow.artifacts.download_artifacts(record["base"], dst_path=scratch))
        (base,) = (downloaded / "data").iterdir()
        for name, way in record["files"].items():
            if not (out / name).resolve().is_relative_to(out.resolve()):
                raise InputError(f"{delta / RECORD}: damaged; {name!r} lies outside the model.")
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            if way == "patch":
                (out / name).write_bytes(_patched((base / name).read_bytes(), (delta / "files" / name).read_bytes()))
            else:
                shutil.copyfile(delta / "files" / name, out / name)
