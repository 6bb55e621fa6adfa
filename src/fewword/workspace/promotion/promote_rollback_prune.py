"""The `fewword models` commands: list, promote, roll back and prune."""

import re
from datetime import UTC, datetime
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from fewword.errors import InputError
from fewword.formats.atomic_output import folder_digest
from fewword.kinds import KINDS
from fewword.registry import packaging
from fewword.registry.tracking import DIGEST, PUBLISHING
from fewword.registry.versions import BELOW_BASELINE, CHALLENGER, CHAMPION, OUTCOME, REASON, SPACE, Versions, number_of
from fewword.workspace import dvc
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params


def listing(versions: Versions) -> list[dict[str, Any]]:
    aliases = versions.aliases()
    rolled_back = versions.rolled_back()
    return [
        {
            "model": versions.name,
            "version": number_of(each),
            "aliases": [alias for alias, number in aliases.items() if number == number_of(each)],
            "added": f"{datetime.fromtimestamp(each.creation_timestamp / 1000, UTC):%Y-%m-%d %H:%M}",
            "space_id": each.tags.get(SPACE),
            "gate": "rolled back" if each.tags.get(DIGEST) in rolled_back else each.tags.get(OUTCOME),
            "reason": each.tags.get(BELOW_BASELINE) or each.tags.get(REASON),
            "tags": each.tags,
        }
        for each in versions.all()
    ]


def _space_note(kind: str, old: ModelVersion | None, new: ModelVersion) -> str:
    old_space = old.tags.get(SPACE) if old else None
    new_space = new.tags.get(SPACE)
    if KINDS[kind].gives_vectors and old_space and new_space and old_space != new_space:
        return f" Its space is {new_space}, not {old_space}: index its vectors again."
    return ""


def promote(versions: Versions, kind: str, number: int | None, force: bool) -> str:
    version = versions.numbered(number) if number else versions.holder(CHALLENGER)
    champion = versions.holder(CHAMPION)
    if version is None:
        raise InputError(f"{versions.name} has no challenger. Name a version; `fewword models list` shows them.")
    name = f"Version {version.version} of {versions.name}"
    if champion and number_of(champion) == number_of(version):
        return f"{name} is the champion already."
    if version.tags.get(OUTCOME) == "refused" and not force:
        raise InputError(f"{name} was refused by the gate. {version.tags[REASON]} --force promotes it all the same.")
    if OUTCOME not in version.tags and not force:
        raise InputError(f"{name} has not been through the gate; the next run does that. --force promotes it now.")
    if version.tags.get(DIGEST) in versions.rolled_back() and not force:
        raise InputError(f"{name} was rolled back. --force promotes it all the same.")
    packaging.stamp(version)
    versions.tag(version, {"promoted_by_hand": "true"})
    versions.promote(version)
    return f"{name} is now the champion.{_space_note(kind, champion, version)}"


def roll_back(versions: Versions, kind: str, to: int | None) -> str:
    old, new = versions.roll_back(to)
    message = f"Version {new.version} of {versions.name} is the champion again; "
    message += f"the gate will never promote version {old.version}.{_space_note(kind, old, new)}"
    if KINDS[kind].publishes and not KINDS[kind].follows_data:
        message += " The next `fewword retrain` publishes from it."
    return message


def _in_use(workspace: Workspace, params: Params, kind: str, versions: Versions) -> list[int]:
    """The workspace's own model, which the next run would add again, and those that a parameter pins."""
    own = versions.with_digest(folder_digest(workspace.model(kind)))
    pins = (params.train_tagger.words_model, params.train_sentences.words_model)
    pinned = (re.fullmatch(rf"models:/{re.escape(versions.name)}/(\d+)", pin or "") for pin in pins)
    return [int(found[1]) for found in pinned if found] + ([number_of(own)] if own else [])


def free_dvc_cache(workspace: Workspace, params: Params, dry_run: bool) -> str:
    """The data that a remaining version was trained on is kept, so that it can be trained again."""
    versions = [version for kind in KINDS for version in Versions(params.name_of(kind)).all()]
    data_hashes = {version.tags.get("data_hash", "none") for version in versions} - {"none"}
    return dvc.free_cache(workspace, data_hashes, dry_run)


def prune(workspace: Workspace, params: Params, kind: str, keep: int, dry_run: bool) -> str:
    versions = Versions(params.name_of(kind))
    old = versions.prunable(keep, _in_use(workspace, params, kind, versions))
    query = (
        f"attributes.run_name = '{PUBLISHING}' and tags.model = '{versions.name}' and attributes.status = 'FINISHED'"
    )
    runs = mlflow.search_runs(filter_string=query, order_by=["start_time DESC"], output_format="list")[max(keep, 1) :]
    if not dry_run:
        for version in old:
            versions.delete(version)
        for run in runs:
            get_artifact_repository(run.info.artifact_uri).delete_artifacts()
            mlflow.delete_run(run.info.run_id)
    gone = [f"version {version.version}" for version in old]
    if runs:
        gone.append(f"{len(runs)} old published files")
    return f"{versions.name}: {'would delete' if dry_run else 'deleted'} {', '.join(gone) or 'nothing'}."
