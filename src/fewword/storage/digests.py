"""A folder's record of its own files, which shows any damage to a model or an index when it is opened."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write, read_json, write_json

MANIFEST = "model.json"
CARD = "README.md"  # People may edit the card, so it has no digest.
DIGESTS = "digests"  # This key of the manifest holds a digest for each file, the manifest itself included.
TEXT_SUFFIXES = (".json", ".txt")
RESTORE = "Copy the model again, or restore it from the registry."


def file_digest(path: Path) -> str:
    """Git and some copying tools change the line ends of text files, which does no harm and so does not count."""
    if path.suffix in TEXT_SUFFIXES:
        return xxhash.xxh3_128_hexdigest(path.read_bytes().replace(b"\r\n", b"\n"))
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _manifest_digest(manifest: dict[str, Any]) -> str:
    values = {key: value for key, value in manifest.items() if key != DIGESTS}
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def _checked_files(folder: Path) -> Iterator[Path]:
    """A model inside this one has digests of its own, so its manifest stands for all of it."""
    for path in sorted(folder.iterdir()):
        if (path / MANIFEST).is_file():
            yield path / MANIFEST
        elif path.is_dir():
            yield from _checked_files(path)
        elif path.name != CARD:
            yield path


def record_digests(folder: Path, manifest_name: str = MANIFEST) -> None:
    """Call when all of the folder's files are written."""
    manifest = read_json(folder / manifest_name)
    digests = {path.relative_to(folder).as_posix(): file_digest(path) for path in _checked_files(folder)}
    digests[manifest_name] = _manifest_digest(manifest)
    write_json(folder / manifest_name, manifest | {DIGESTS: digests})


def change_manifest(path: Path, changes: dict[str, Any]) -> None:
    """Change some values of a folder's manifest, whole or not at all. The other files keep their digests."""
    manifest = read_json(path) | changes
    if DIGESTS in manifest:
        manifest[DIGESTS][path.name] = _manifest_digest(manifest)
    with atomic_write(path) as draft:
        write_json(draft, manifest)


def check_digests(folder: Path, manifest: dict[str, Any], manifest_name: str = MANIFEST, advice: str = RESTORE) -> None:
    """Refuse a folder with a file that is gone or has changed, or with a new one that would be read."""
    digests = manifest[DIGESTS]
    if not isinstance(digests, dict) or digests.get(manifest_name) != _manifest_digest(manifest):
        raise InputError(f"{folder / manifest_name}: damaged or edited since it was saved. {advice}")
    for name in digests:
        if not (folder / name).is_file():
            raise InputError(f"{folder / name}: missing. {advice}")
    for path in _checked_files(folder):
        name = path.relative_to(folder).as_posix()
        # An encoder's library reads whichever settings it finds in its folder.
        is_stray_setting = path.parent != folder and path.suffix == ".json" and not path.name.startswith(".")
        if name in digests and name != manifest_name and file_digest(path) != digests[name]:
            raise InputError(f"{path}: damaged, or replaced since it was saved. {advice}")
        if name not in digests and is_stray_setting:
            raise InputError(f"{path}: no part of what was saved. Take it out.")
