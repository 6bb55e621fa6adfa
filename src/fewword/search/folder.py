"""An index's folder: finding it, and checking that it is whole."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fewword.errors import InputError
from fewword.formats.atomic_output import check_output, read_json, replaced_copy
from fewword.storage.digests import DIGESTS, check_digests
from fewword.storage.migrations import current_manifest, damaged_in_old_index
from fewword.storage.model_folder import own_files, reporting_damage

MANIFEST = "index.json"
MODEL = "model"
MEANINGS = "meanings.arrow"
FORMS = "forms.arrow"
AGAIN = "Run `fewword sentences index` again."


def standing_index(folder: Path) -> Path | None:
    """Where the index is, if there is one. A kill just as it was being replaced leaves it beside its place."""
    return next((each for each in (folder, replaced_copy(folder)) if (each / MANIFEST).is_file()), None)


def stored_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    if not isinstance(manifest, dict) or manifest.get("kind") != "index":
        raise InputError(f"{folder / MANIFEST}: not the manifest of a fewword index.")
    return current_manifest(manifest, folder / MANIFEST)


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, once the index is known to be whole."""
    manifest = stored_manifest(folder)
    with reporting_damage(folder):
        if DIGESTS in manifest:
            check_digests(folder, read_json(folder / MANIFEST), MANIFEST, AGAIN)
        elif damaged := damaged_in_old_index(folder, manifest):
            raise InputError(f"{folder / damaged}: damaged, missing or cut off. {AGAIN}")
    return manifest


def check_target(out: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse a folder that holds anything but an index."""
    own: set[str] = set()
    with suppress(InputError):
        stored_manifest(out)
        own = own_files(out, MANIFEST)
    check_output(out, inputs, replaceable=own)
