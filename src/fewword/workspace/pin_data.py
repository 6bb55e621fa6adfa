"""Waits for data/ to stop changing, checks it for lost files, and pins it. DVC alone would pin a half-copied file."""

import hashlib
import logging
import re
import time
from pathlib import Path

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write, read_json, write_json
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.params import RetrainSettings
from fewword.workspace.stage_outputs import Snapshot, first_change, snapshot

log = logging.getLogger(__name__)


SHRUNK = 0.9  # A file that is left with less than this share of its size has lost data.


def sizes(files: Snapshot) -> dict[Path, int]:
    return {path: size for path, (size, _) in files.items()}


def _seconds_unchanged(files: Snapshot) -> float:
    """Copying tools set a file's modification time back, but cannot do that to its change time."""
    try:
        return max(time.time() - max((path.stat().st_ctime for path in files), default=0), 0)
    except FileNotFoundError:
        return 0.0


def wait_until_settled(workspace: Workspace, settings: RetrainSettings) -> Snapshot:
    files = snapshot([workspace.data])
    started = time.monotonic()
    still_since = started - _seconds_unchanged(files)
    if started - still_since < settings.settle_seconds:
        log.info("Waiting until nothing in data/ has changed for %g seconds.", settings.settle_seconds)
    while time.monotonic() - still_since < settings.settle_seconds:
        time.sleep(min(settings.settle_seconds / 4, 2))
        before = files
        files = snapshot([workspace.data])
        if changed := first_change(before, files):
            still_since = time.monotonic()
            if still_since - started > 60 * settings.patience_minutes:
                raise InputError(
                    f"{changed}: still changing after {settings.patience_minutes:g} minutes, so nothing was pinned. "
                    "Write files elsewhere, and move them in when they are whole."
                )
    return files


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _note_pinned_files(workspace: Workspace) -> None:
    with atomic_write(workspace.open_pin) as draft:
        write_json(draft, dvc.pinned_files(workspace))


def removed_data(workspace: Workspace) -> list[str]:
    """What was pinned and data/ has lost. A renamed file is not lost, nor is one that only a failed run pinned."""
    is_noted = workspace.open_pin.exists()
    listing = read_json(workspace.open_pin) if is_noted else dvc.pinned_files(workspace)
    present = sizes(snapshot([workspace.data]))
    if not listing and not is_noted:  # In a clone that has not pulled, only the number of files is known.
        expected = dvc.pinned_data(workspace).get("nfiles", 0)
        return [f"{expected - len(present)} of the {expected} files in data.dvc"] if expected > len(present) else []
    pinned = {workspace.data / file["path"]: file for file in listing if "/." not in f"/{file['path']}"}
    arrived = {_md5(path) for path in present.keys() - pinned.keys()} if pinned.keys() - present.keys() else set()
    losses = []
    for path, file in sorted(pinned.items()):
        is_refreshed = path.parent == workspace.data / "vectors" and workspace.open_refresh.exists()
        if path not in present:
            if file["md5"] not in arrived:
                losses.append(f"data/{file['path']}")
        elif present[path] < SHRUNK * (file["size"] or 0) and not is_refreshed:
            losses.append(f"data/{file['path']} ({file['size']:,} to {present[path]:,} bytes)")
    return losses


def arrived_data(workspace: Workspace) -> list[str]:
    """The files that are new or changed since the last run that succeeded. Call once data/ is pinned again."""
    before = {(file["path"], file["md5"]) for file in read_json(workspace.open_pin)}
    files = (file for file in dvc.pinned_files(workspace) if (file["path"], file["md5"]) not in before)
    return [f"data/{file['path']}" for file in files if "/." not in f"/{file['path']}"]


def first_few(losses: list[str]) -> str:
    named = ", ".join(losses[:3])
    return f"{named} and {len(losses) - 3:,} more" if len(losses) > 3 else named


def pin_when_settled(workspace: Workspace, settings: RetrainSettings, allow_removed: bool) -> list[str]:
    """Pin data/ once it is still. Returns what it has lost."""
    while True:
        settled = wait_until_settled(workspace, settings)
        removed = removed_data(workspace)
        guarded = [name for name in removed if not name.startswith("data/documents/")]  # The index's gate guards those.
        if guarded and not allow_removed:
            raise InputError(
                f"{workspace.root}: data was removed: {first_few(guarded)}. Put it back (`dvc pull`, in a new clone), "
                "or go on without it: `fewword retrain --allow-removed`."
            )
        if not workspace.open_pin.exists():
            _note_pinned_files(workspace)
        dvc.pin_data(workspace)
        if sizes(settled) == sizes(snapshot([workspace.data])):  # Otherwise a copy began in the meantime.
            break
    if removed:  # They are no longer missed, if this run fails.
        gone = {re.sub(r"^data/| \([\d,]+ to [\d,]+ bytes\)$", "", name) for name in removed}
        noted = [file for file in read_json(workspace.open_pin) if file["path"] not in gone]
        with atomic_write(workspace.open_pin) as draft:
            write_json(draft, noted)
    return removed
