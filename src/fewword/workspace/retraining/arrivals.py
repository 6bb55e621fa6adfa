"""What comes into data/ and what leaves it. DVC would pin a deletion or half a file without a word."""

import hashlib
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewword.errors import InputError
from fewword.formats.output import read_json
from fewword.workspace.dvc import DVC, call, pinned_data
from fewword.workspace.layout import Workspace
from fewword.workspace.params import dependencies
from fewword.workspace.settings import RetrainSettings

log = logging.getLogger(__name__)

SHRUNK = 0.9  # a file that is left with less than this share of its size has lost data

Snapshot = dict[Path, tuple[int, int]]  # each file's size, and the time of its last change


def snapshot(folders: Iterable[Path]) -> Snapshot:
    found: Snapshot = {}
    for path in (path for folder in folders for path in folder.rglob("*")):
        with suppress(FileNotFoundError):
            if path.is_file() and path.name != ".DS_Store":
                found[path] = (path.stat().st_size, path.stat().st_mtime_ns)
    return found


def sizes(files: Snapshot) -> dict[Path, int]:
    return {path: size for path, (size, _) in files.items()}


def _differing(before: Snapshot, after: Snapshot) -> Path | None:
    return min((path for path, _ in before.items() ^ after.items()), default=None)


def _age(files: Snapshot) -> float:
    """Copying tools set a file's modification time back, but cannot do that to its change time."""
    try:
        return time.time() - max((path.stat().st_ctime for path in files), default=0)
    except FileNotFoundError:
        return 0.0


def wait_until_settled(workspace: Workspace, settings: RetrainSettings) -> Snapshot:
    files, started = snapshot([workspace.data]), time.monotonic()
    still_since = started - max(_age(files), 0)
    if started - still_since < settings.settle_seconds:
        log.info("Waiting until nothing in data/ has changed for %g seconds.", settings.settle_seconds)
    while time.monotonic() - still_since < settings.settle_seconds:
        time.sleep(min(settings.settle_seconds / 4, 2))
        if changed := _differing(files, files := snapshot([workspace.data])):
            still_since = time.monotonic()
            if still_since - started > 60 * settings.patience_minutes:
                raise InputError(
                    f"{changed}: still changing after {settings.patience_minutes:g} minutes, so nothing was pinned. "
                    "Write files elsewhere, and move them in when they are whole."
                )
    return files


@contextmanager
def unchanged_inputs(workspace: Workspace, stage: str) -> Iterator[None]:
    """DVC records a stage's inputs after it has run, so a file that came in between would pass for read."""
    folders = [path for path in dependencies(workspace, stage) if path.is_relative_to(workspace.data)]
    before = snapshot(folders)
    yield
    if changed := _differing(before, snapshot(folders)):
        raise InputError(f"{changed}: changed while the stage {stage} was running. Run again.")


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def removed_data(workspace: Workspace) -> list[str]:
    """What was pinned and data/ has lost. A renamed file is not lost, nor is one that only a failed run pinned."""
    pinned = read_json(workspace.open_pin) if workspace.open_pin.exists() else pinned_data(workspace)
    present = snapshot([workspace.data])
    if "md5" not in pinned:
        return []
    cache = workspace.root / call(workspace, *DVC, "cache", "dir").strip()

    def cached(md5: str) -> Path:
        return cache / "files/md5" / md5[:2] / md5[2:]

    if not cached(pinned["md5"]).exists():  # a clone that has not pulled: only the count is known
        lost = pinned.get("nfiles", 0) - len(present)
        return [f"{lost} of the {pinned['nfiles']} files in data.dvc"] if lost > 0 else []
    files = {workspace.data / entry["relpath"]: entry["md5"] for entry in read_json(cached(pinned["md5"]))}
    files = {path: md5 for path, md5 in files.items() if "/." not in f"/{path.relative_to(workspace.data).as_posix()}"}
    missing = [path for path in files if path not in present]
    renamed = {_md5(path) for path in present.keys() - files.keys()} if missing else set()
    losses = [f"{path.relative_to(workspace.root)}" for path in missing if files[path] not in renamed]
    refreshed = workspace.data / "vectors" if workspace.open_refresh.exists() else None
    for path in sorted(path for path in files.keys() & present.keys() if path.parent != refreshed):
        if (old := cached(files[path])).exists() and present[path][0] < SHRUNK * old.stat().st_size:
            losses.append(f"{path.relative_to(workspace.root)} ({old.stat().st_size:,} to {present[path][0]:,} bytes)")
    return losses


def some(losses: list[str]) -> str:
    return ", ".join(losses[:3]) + (f" and {len(losses) - 3:,} more" if len(losses) > 3 else "")


def refuse_removed(workspace: Workspace, losses: list[str]) -> None:
    if losses:
        raise InputError(
            f"{workspace.root}: data was removed: {some(losses)}. Put it back (`dvc pull`, in a new clone), "
            "or go on without it: `fewword retrain --allow-removed`."
        )
