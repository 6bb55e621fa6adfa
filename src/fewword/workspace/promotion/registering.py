"""Add a model to the registry as the challenger, and act on the gate's decision. Any step may be repeated."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow
from mlflow.entities.model_registry import ModelVersion

from fewword.errors import InputError
from fewword.formats.model_folder import CARD, MANIFEST
from fewword.formats.output import atomic_write, folder_digest, read_json, write_json
from fewword.registry import packing, tracking
from fewword.registry.versions import CHALLENGER, CHAMPION, OUTCOME, REASON, SPACE, Versions, number_of
from fewword.workspace.dvc import provenance
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import connect, log_evaluation, log_seen, model_run, workspace_run
from fewword.workspace.params import Params

if TYPE_CHECKING:
    from fewword.workspace.promotion.gate import TrainReplicas

log = logging.getLogger(__name__)

CARRIED = ("data.dvc", "dvc.lock", "params.yaml")
TERMS = "gate.terms"


def _terms(params: Params, kind: str, versions: Versions) -> str:
    """What a verdict rests on, besides the model."""
    return f"champion {versions.aliases().get(CHAMPION)} {params.gate(kind).model_dump_json()}"


def _tags(folder: Path, digest: str) -> dict[str, str]:
    return {tracking.DIGEST: digest, SPACE: read_json(folder / MANIFEST)["space_id"] or "none"}


def _add_own(workspace: Workspace, params: Params, kind: str, digest: str) -> ModelVersion:
    from fewword.workspace.promotion.trials import TRIALS

    folder, carried = workspace.model(kind), [path for name in CARRIED if (path := workspace.root / name).exists()]
    with model_run(workspace, params, kind, digest):
        log_evaluation(workspace, kind)
        log_seen(TRIALS[kind].seen(workspace))
        for path in (workspace.output(f"report-{kind}") / "report.html", *carried):
            mlflow.log_artifact(str(path))
        tags = _tags(folder, digest) | provenance(workspace, kind)
        return packing.add_version(params.name_of(kind), folder, tags, carried)


def _add_foreign(workspace: Workspace, params: Params, kind: str, folder: Path, digest: str) -> ModelVersion:
    with workspace_run(workspace, kind, {}, read_json(folder / MANIFEST)["settings"], digest):
        return packing.add_version(params.name_of(kind), folder, _tags(folder, digest))


def _put_through_gate(
    workspace: Workspace, params: Params, kind: str, version: ModelVersion, folder: Path, train: "TrainReplicas | None"
) -> None:
    """The outcome is written last, so a version that lacks one is tried again."""
    from fewword.workspace.promotion.gate import Gate

    versions = Versions(version.name)
    champion = versions.holder(CHAMPION)
    if champion and number_of(champion) == number_of(version):
        versions.promote(version)
        return versions.tag(version, {OUTCOME: "promoted"})
    packing.stamp(version)
    versions.challenge(version)
    gate = Gate(workspace, params, kind, version, folder, train)
    outcome, reason = gate.decide(champion)
    if versions.aliases().get(CHAMPION) != (number_of(champion) if champion else None):
        raise InputError(f"The champion of {version.name} changed while the gate was at work. Run again.")
    versions.tag(version, gate.tags | {REASON: reason, TERMS: _terms(params, kind, versions)})
    versions.describe(version, f"{(folder / CARD).read_text('utf-8')}\nGate: {outcome}. {reason}"[-5_000:])
    if outcome == "promoted":
        versions.promote(version)
    return versions.tag(version, {OUTCOME: outcome})


def _standing(kind: str, versions: Versions, number: int, is_new: bool) -> dict[str, Any]:
    version, champion = versions.numbered(number), versions.aliases().get(CHAMPION)
    said = [f"This model is {'now' if is_new else 'already'} version {number} of {versions.name}."]
    if champion == number:
        said += ["It is the champion.", version.tags.get(REASON, "") * (version.tags.get(OUTCOME) == "promoted")]
    else:
        said.append(f"The champion stays version {champion}." if champion else "There is no champion yet.")
        if version.tags[tracking.DIGEST] in versions.rolled_back():
            said.append("This one was rolled back.")
        elif version.tags.get(OUTCOME) in ("held", "refused"):
            said.append(version.tags[REASON])
        if version.tags.get(OUTCOME) == "held":
            said.append(f"To promote it: fewword models promote {kind} {number}")
    return {
        "name": versions.name,
        "version": number,
        "new": is_new,
        "champion": champion,
        "outcome": version.tags.get(OUTCOME),
        "model_uri": f"models:/{versions.name}" + (f"@{CHAMPION}" if champion == number else f"/{number}"),
        "run": tracking.run_link(str(version.run_id)),
        "message": " ".join(filter(None, said)),
    }


def register_folder(
    workspace: Workspace, params: Params, kind: str, folder: Path, train: "TrainReplicas | None" = None
) -> dict[str, Any]:
    """A known model adds no version. Only another champion or other rules bring a new verdict."""
    connect(workspace)
    tracking.end_killed_runs(workspace.identity)
    versions, digest, own = Versions(params.name_of(kind)), folder_digest(folder), workspace.model(kind)
    if found := versions.with_digest(digest):
        version = found
    elif folder == own:
        version = _add_own(workspace, params, kind, digest)
    else:
        version = _add_foreign(workspace, params, kind, folder, digest)
    undecided = OUTCOME not in version.tags and SPACE in version.tags
    aliases = versions.aliases()
    dethroned = CHAMPION not in aliases and aliases.get(CHALLENGER) != number_of(version)
    passed_over = version.tags.get(OUTCOME) in ("held", "refused") and aliases.get(CHAMPION) != number_of(version)
    outdated = version.tags.get(TERMS) != _terms(params, kind, versions) and digest not in versions.rolled_back()
    if undecided or dethroned or (passed_over and outdated):
        _put_through_gate(workspace, params, kind, version, folder, train)
    return _standing(kind, versions, number_of(version), undecided)


def _reason_not_to(workspace: Workspace, kind: str) -> str | None:
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or workspace.tracking_uri
    if reason := workspace.skipped(kind):
        return f"There is no {kind} model: {reason}"
    if workspace.is_sample(kind) and not registry.startswith("sqlite:"):
        return f"The {kind} model learned from the sample, so it stays out of the shared registry."
    return None


def register(kind: str, workspace: Workspace, params: Params, train: "TrainReplicas | None" = None) -> dict[str, Any]:
    """The stage. Where the model stands is returned, and kept for the summary of the run."""
    if workspace.in_experiment:
        log.info("Inside a DVC experiment, so nothing is registered.")
        return {}
    if reason := _reason_not_to(workspace, kind):
        standing = {"message": reason}
    else:
        standing = register_folder(workspace, params, kind, workspace.model(kind), train)
    with atomic_write(workspace.standing(kind)) as draft:
        write_json(draft, standing)
    log.info("%s", standing["message"])
    return standing
