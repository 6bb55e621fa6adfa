"""Add a model to the registry as the challenger, and act on the gate's decision. Any step may be repeated."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write, folder_digest, write_json
from fewword.kinds import card_of, manifest_of
from fewword.loading import model_folder
from fewword.registry import packaging, tracking
from fewword.registry.deltas import BASE, write_delta
from fewword.registry.versions import (
    BELOW_BASELINE,
    CHALLENGER,
    CHAMPION,
    OUTCOME,
    REASON,
    SPACE,
    Versions,
    number_of,
    uri_of,
)
from fewword.report.pages import with_verdict
from fewword.workspace.kinds import code_of
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import connect, log_evaluation, log_seen, model_run, provenance, workspace_run
from fewword.workspace.params import Params
from fewword.workspace.promotion.champion_backup import keep_champion, restore_champion
from fewword.workspace.promotion.gate import Gate, ReplicaTrainer, champion_against_baseline, train_replicas

log = logging.getLogger(__name__)

CARRIED = ("data.dvc", "dvc.lock", "params.yaml")  # Each version carries a copy of these files.
TERMS = "gate.terms"


def _terms(params: Params, kind: str, versions: Versions) -> str:
    """What a verdict rests on, besides the model."""
    return f"champion {versions.aliases().get(CHAMPION)} {params.gate(kind).model_dump_json()} best baseline"


def _base_for(versions: Versions) -> ModelVersion | None:
    """The whole version that a new index is stored against: the champion, or the champion's own base."""
    champion = versions.holder(CHAMPION)
    return versions.numbered(int(champion.tags[BASE])) if champion and BASE in champion.tags else champion


def _add_version(workspace: Workspace, params: Params, kind: str, folder: Path, digest: str) -> ModelVersion:
    manifest = manifest_of(folder)
    tags = {tracking.DIGEST: digest, SPACE: manifest.get("space_id") or "none"}
    if folder != workspace.model(kind):  # It was trained elsewhere, so nothing more is known of it.
        with workspace_run(workspace, kind, {}, manifest.get("settings", {}), digest):
            return packaging.add_version(params.name_of(kind), folder, tags)
    carried = [workspace.root / name for name in CARRIED if (workspace.root / name).exists()]
    with model_run(workspace, params, kind, digest):
        log_evaluation(workspace, kind)
        log_seen(code_of(kind).GATE_TEST.seen(workspace))
        for path in (workspace.report(kind), *carried):
            mlflow.log_artifact(str(path))
        tags |= provenance(workspace, kind)
        with tempfile.TemporaryDirectory() as scratch:
            delta = Path(scratch, "model")
            base = _base_for(Versions(params.name_of(kind))) if kind == "index" else None
            if base and write_delta(folder, model_folder(uri_of(base)), uri_of(base), delta):
                return packaging.add_version(base.name, folder, tags | {BASE: str(base.version)}, carried, delta)
        return packaging.add_version(params.name_of(kind), folder, tags, carried)


def _put_through(gate: Gate) -> None:
    """The outcome is written last, so a version that lacks one is tried again."""
    version = gate.challenger
    versions = Versions(version.name)
    champion = versions.holder(CHAMPION)
    outcome = "promoted"
    if champion is None or number_of(champion) != number_of(version):  # Otherwise a killed run has promoted it.
        packaging.stamp(version)
        versions.challenge(version)
        outcome, reason = gate.decide(champion)
        if versions.aliases().get(CHAMPION) != (number_of(champion) if champion else None):
            raise InputError(f"The champion of {version.name} changed while the gate was at work. Run again.")
        versions.tag(version, gate.tags | {REASON: reason, TERMS: _terms(gate.params, gate.kind, versions)})
        card = card_of(gate.folder)
        versions.describe(version, f"{card}\nGate: {outcome}. {reason}"[-5_000:])
    if outcome == "promoted":
        versions.promote(version)
    versions.tag(version, {OUTCOME: outcome})


def _standing(kind: str, versions: Versions, number: int, is_new: bool) -> dict[str, Any]:
    """Where a version stands, for programs and in a message."""
    version = versions.numbered(number)
    outcome = version.tags.get(OUTCOME)
    champion = versions.aliases().get(CHAMPION)
    sentences = [f"This model is {'now' if is_new else 'already'} version {number} of {versions.name}."]
    if champion == number:
        sentences.append("It is the champion.")
        if outcome == "promoted" and REASON in version.tags:
            sentences.append(version.tags[REASON])
    else:
        sentences.append(f"The champion stays version {champion}." if champion else "There is no champion yet.")
        if version.tags[tracking.DIGEST] in versions.rolled_back():
            sentences.append("This one was rolled back.")
        elif outcome in ("held", "refused"):
            sentences.append(version.tags[REASON])
        if outcome == "held":
            sentences.append(f"To promote it: fewword models promote {kind} {number}")
    return {
        "name": versions.name,
        "version": number,
        "new": is_new,
        "champion": champion,
        "outcome": outcome,
        "reason": version.tags.get(REASON),
        "run_id": version.run_id,
        "model_uri": f"models:/{versions.name}" + (f"@{CHAMPION}" if champion == number else f"/{number}"),
        "run": tracking.run_link(str(version.run_id)),
        "message": " ".join(sentences),
    }


def _champions_shortfall(workspace: Workspace, params: Params, kind: str, versions: Versions) -> str | None:
    """A baseline gains from new data, and so may overtake a champion that stands still."""
    if not (champion := versions.holder(CHAMPION)):
        return None
    result = champion_against_baseline(workspace, params, kind, champion)
    if result and result.is_clear_loss:
        shortfall = f"Warning: the champion, version {champion.version}, is below its baseline: {result}."
        versions.tag(champion, {BELOW_BASELINE: shortfall})
        return shortfall
    if result and BELOW_BASELINE in champion.tags:
        mlflow.MlflowClient().delete_model_version_tag(champion.name, champion.version, BELOW_BASELINE)
    return None


def register_folder(
    workspace: Workspace, params: Params, kind: str, folder: Path, train: ReplicaTrainer = train_replicas
) -> dict[str, Any]:
    """A known model adds no version. Only another champion or other rules bring a new verdict."""
    connect(workspace)
    tracking.end_killed_runs(workspace.identity)
    versions = Versions(params.name_of(kind))
    restore_champion(workspace, versions, kind)
    digest = folder_digest(folder)
    version = versions.with_digest(digest) or _add_version(workspace, params, kind, folder, digest)
    aliases = versions.aliases()
    undecided = OUTCOME not in version.tags
    has_no_champion = CHAMPION not in aliases and aliases.get(CHALLENGER) != number_of(version)
    passed_over = version.tags.get(OUTCOME) in ("held", "refused") and aliases.get(CHAMPION) != number_of(version)
    outdated = version.tags.get(TERMS) != _terms(params, kind, versions) and digest not in versions.rolled_back()
    is_judged = undecided or has_no_champion or (passed_over and outdated)
    if is_judged:
        _put_through(Gate(workspace, params, kind, version, folder, train))
    keep_champion(workspace, versions, kind)
    standing = _standing(kind, versions, number_of(version), undecided)
    was_just_promoted = standing["champion"] != aliases.get(CHAMPION)
    shortfall = None if was_just_promoted else _champions_shortfall(workspace, params, kind, versions)
    if shortfall:
        standing["message"] += f" {shortfall}"
    return standing | {BELOW_BASELINE: shortfall, "judged": is_judged}


def _news(workspace: Workspace, params: Params, kind: str) -> dict[str, Any]:
    """Call before the gate, while the champion's copy is still that of the last one."""
    if not hasattr(code_of(kind), "news"):
        return {}
    earlier = workspace.champions / params.name_of(kind) / "model"
    return {"news": code_of(kind).news(workspace.model(kind), earlier if earlier.exists() else None)}


def _write_judged_report(workspace: Workspace, kind: str, standing: dict[str, Any]) -> None:
    """MLflow's copy is replaced too, whenever there is a new verdict."""
    if not workspace.report(kind).exists():
        return
    verdict = f"{standing['outcome'].capitalize()}. " if standing.get("outcome") else ""
    in_use = workspace.results(kind).get("in_use", "fewword")
    page = with_verdict(workspace.report(kind).read_text("utf-8"), verdict + standing["message"], in_use)
    with atomic_write(workspace.judged_report(kind)) as draft:
        draft.write_text(page, "utf-8")
    if standing.get("judged") and standing["run_id"]:
        mlflow.MlflowClient().log_text(standing["run_id"], page, workspace.report(kind).name)


def register_model(
    kind: str, workspace: Workspace, params: Params, train: ReplicaTrainer = train_replicas
) -> dict[str, Any]:
    """Register the workspace's own model. Where it stands is returned, and kept for the summary of the run."""
    if workspace.in_experiment:
        log.info("Inside a DVC experiment, so nothing is registered.")
        return {}
    if workspace.is_sample(kind) and workspace.has_shared_registry:
        standing = {"message": f"The {kind} model learned from the sample, so it stays out of the shared registry."}
    else:
        news = _news(workspace, params, kind)
        standing = register_folder(workspace, params, kind, workspace.model(kind), train)
        standing |= news if standing["judged"] else {}  # An earlier run has told of this model.
    _write_judged_report(workspace, kind, standing)
    with atomic_write(workspace.standing(kind)) as draft:
        write_json(draft, standing)
    log.info("%s", standing["message"])
    return standing
