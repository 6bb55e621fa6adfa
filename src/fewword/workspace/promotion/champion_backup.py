"""A copy of each champion that DVC pins and pushes, so that a lost registry or a new clone gets it back."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
from mlflow.entities.model_registry import ModelVersion

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, folder_digest, read_json, write_json
from fewword.kinds import card_of, manifest_of
from fewword.loading import model_folder
from fewword.registry import packaging
from fewword.registry.tracking import DIGEST
from fewword.registry.versions import CHAMPION, OUTCOME, REASON, Versions, uri_of
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.lock import Busy, exclusive
from fewword.workspace.mlflow_runs import SEEN, log_seen, seen_by, workspace_run

log = logging.getLogger(__name__)

RECORD = "champion.json"
RESTORED = "gate.restored_from"
KEPT_TAGS = (DIGEST, "space_id", "sample", "data_hash", "mlflow.source.git.commit")


def _pin_file(workspace: Workspace) -> Path:
    return workspace.champions.with_suffix(".dvc")


def _pin(workspace: Workspace) -> None:
    """Pin champions/ with DVC. If another run holds the lock, that run or the next one does it."""
    pin = _pin_file(workspace)
    newest = max(record.stat().st_mtime_ns for record in workspace.champions.glob(f"*/{RECORD}"))
    if not pin.exists() or pin.stat().st_mtime_ns < newest:
        with suppress(Busy), exclusive(workspace):
            dvc.pin_folder(workspace, workspace.champions)
            pin.touch()


def keep_champion(workspace: Workspace, versions: Versions, kind: str) -> None:
    """Bring the copy up to date with the registry."""
    champion = versions.holder(CHAMPION)
    if champion is None or (_pin_file(workspace).exists() and not workspace.champions.exists()):
        return  # In a clone that has not pulled, a new pin would lose the other champions.
    folder = workspace.champions / versions.name
    tags = {key: champion.tags[key] for key in KEPT_TAGS if key in champion.tags}
    record = {"tags": tags, "rolled_back": sorted(versions.rolled_back())}
    if not (folder / RECORD).exists() or read_json(folder / RECORD) != record:
        is_own = tags.get(DIGEST) == folder_digest(workspace.model(kind))
        with atomic_folder(folder) as draft:
            shutil.copytree(workspace.model(kind) if is_own else model_folder(uri_of(champion)), draft / "model")
            if (seen := seen_by(champion)) is not None:
                np.save(draft / SEEN, seen)
            write_json(draft / RECORD, record)
    _pin(workspace)


def _add_copy(workspace: Workspace, name: str, kind: str, tags: dict[str, str]) -> ModelVersion:
    folder = workspace.champions / name
    with workspace_run(workspace, kind, {}, manifest_of(folder / "model").get("settings", {}), tags.get(DIGEST)):
        if (folder / SEEN).exists():
            log_seen(np.load(folder / SEEN, allow_pickle=False))
        return packaging.add_version(name, folder / "model", tags | {RESTORED: f"champions/{name}"})


def restore_champion(workspace: Workspace, versions: Versions, kind: str) -> None:
    """Give an empty registry its last champion and its rollbacks, before any other model is judged."""
    if CHAMPION in versions.aliases():
        return
    present = versions.all()
    if any(RESTORED not in version.tags for version in present):  # Otherwise a killed run has begun this.
        return
    if _pin_file(workspace).exists() and not workspace.champions.exists():
        raise InputError(f"{workspace.champions}: missing, and the registry is empty. Run `dvc pull` first.")
    folder = workspace.champions / versions.name
    if not (folder / RECORD).exists():
        return
    record = read_json(folder / RECORD)
    if record["tags"].get("sample") == "true" and workspace.has_shared_registry:
        return
    version = present[0] if present else _add_copy(workspace, versions.name, kind, record["tags"])
    reason = "It was the champion of the registry before this one."
    packaging.stamp(version)
    versions.describe(version, f"{card_of(folder / 'model')}\n{reason}"[-5_000:])
    versions.tag(version, {OUTCOME: "promoted", REASON: reason})
    for digest in record["rolled_back"]:
        versions.bar(digest)
    versions.promote(version)
    log.info("The registry had no %s, so its last champion is restored from %s.", versions.name, folder)
