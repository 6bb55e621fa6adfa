"""The gate: compares a challenger with its best baseline and with the champion, and decides."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from mlflow.entities.model_registry import ModelVersion

from fewword.formats.atomic_output import atomic_folder, folder_digest, read_json
from fewword.kinds import KINDS
from fewword.loading import model_folder
from fewword.registry.tracking import DIGEST
from fewword.registry.versions import Versions, uri_of
from fewword.storage.digests import MANIFEST
from fewword.workspace.checkpoints import checkpoints
from fewword.workspace.kinds import code_of
from fewword.workspace.kinds.base import Decision, GateResult, GateTest
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import seen_by
from fewword.workspace.params import Params

log = logging.getLogger(__name__)

NOISE = "gate.seed_noise"
NOISE_RECIPE = "gate.noise_recipe"
NOISE_ITEMS = "gate.noise_items"
NONE_SEEN = np.zeros(0, np.uint64)
ReplicaTrainer = Callable[[Workspace, Params, str, Sequence[int]], None]


def seed_noise(scores: list[float]) -> float:
    """The standard deviation of the difference between two trainings that differ only in their seed."""
    return float(np.sqrt(2) * np.std(scores, ddof=1))


def deciding_test(found: list[GateResult], vetoes: Collection[int] = ()) -> int:
    """Which of several tests decides: one that it clearly loses, or else its clearest win, or else the first.

    The `vetoes` count only as losses.
    """
    gains = {at: result.gain for at, result in enumerate(found) if result.gain is not None}
    losses = [at for at, gain in gains.items() if gain.high < 0]
    wins = sorted(
        (at for at, gain in gains.items() if gain.low > 0 and at not in vetoes), key=lambda at: -gains[at].low
    )
    return [*losses, *wins, 0][0]


def _weigh(first: GateTest, compare: Callable[[GateTest], GateResult]) -> tuple[GateTest, GateResult]:
    """Run a kind's tests, and give the one that decides. Its result carries that of the others."""
    tests = [first, *first.others]
    found = list(map(compare, tests))
    says_nothing = found[0].score == found[0].rival_score == 0
    at = deciding_test(found, range(1, len(tests)) if first.others_only_veto and not says_nothing else ())
    return tests[at], replace(found[at], also=(*found[:at], *found[at + 1 :]))


def _seen_by(version: ModelVersion) -> np.ndarray:
    seen = seen_by(version)
    return NONE_SEEN if seen is None else seen


def _is_sample(version: ModelVersion) -> bool:
    return version.tags.get("sample") == "true"


def _folder_of(version: ModelVersion, workspace: Workspace, kind: str) -> Path:
    """A copy that the workspace has already spares a download."""
    copies = (workspace.model(kind), workspace.champions / version.name / "model")
    own = (copy for copy in copies if copy.exists() and folder_digest(copy) == version.tags.get(DIGEST))
    return next(own, None) or model_folder(uri_of(version))


def champion_against_baseline(
    workspace: Workspace, params: Params, kind: str, champion: ModelVersion
) -> GateResult | None:
    """On today's gate items. None if the workspace has no data that can judge it."""
    newest = workspace.model(kind)
    if not code_of(kind).GATE_TEST.has_baseline:
        return None
    if not newest.exists() or (workspace.is_sample(kind) and not _is_sample(champion)):
        return None
    folder = _folder_of(champion, workspace, kind)
    test = code_of(kind).GATE_TEST.of(workspace, params, [newest, folder], _seen_by(champion))
    return _weigh(test, lambda each: each.against_baseline(folder, newest))[1]


def judge_first(result: GateResult) -> Decision:
    if result.is_clear_loss:
        return Decision("refused", f"It loses to its baseline: {result}.")
    if result.gain is None:
        return Decision("promoted", f"It is the first champion, untested: {result}.")
    return Decision("promoted", f"It is the first champion, and does not lose to its baseline: {result}.")


def judge(result: GateResult, noise: float | None = None) -> Decision:
    """Without `noise`, whether it could pass at all; measuring the noise takes further trainings."""
    if result.gain is None:
        return Decision("refused", f"It cannot be shown to be better: {result}.")
    least = f"Its gain may be as low as {result.gain.low:+.4f}"
    if result.gain.high < 0:
        return Decision("refused", f"It is worse: {result}.")
    if result.gain.low <= 0:
        return Decision("refused", f"It is not clearly better. {least}: {result}.")
    if noise is not None and result.gain.low <= noise:
        return Decision("refused", f"{least}, which is within the seed noise of {noise:.4f}: {result}.")
    return Decision("promoted", f"It is better, by more than the seed noise of {noise or 0:.4f}: {result}.")


def replica_folder(workspace: Workspace, kind: str, number: int) -> Path:
    return workspace.scratch / "replicas" / kind / f"{folder_digest(workspace.model(kind))}-{number}"


def train_replicas(workspace: Workspace, params: Params, kind: str, numbers: Sequence[int]) -> None:
    """A replica is the workspace's model trained again with another seed. It shows what a seed alone changes."""
    training = params.training(kind)
    for number in numbers:
        reseeded = training.model_copy(update={"seed": (training.seed + number) % 2**32})
        changed = params.model_copy(update={f"train_{kind}": reseeded})
        with (
            checkpoints(workspace, changed, f"train-{kind}", slot=f"train-{kind}-replica-{number}"),
            atomic_folder(replica_folder(workspace, kind, number)) as draft,
        ):
            code_of(kind).train(workspace, changed, draft)


@dataclass
class Gate:
    workspace: Workspace
    params: Params
    kind: str
    challenger: ModelVersion
    folder: Path
    train: ReplicaTrainer
    tags: dict[str, object] = field(default_factory=dict)  # The result is added here as it is found.

    def decide(self, champion: ModelVersion | None) -> Decision:
        is_sample = _is_sample(self.challenger)
        if self.challenger.tags[DIGEST] in Versions(self.challenger.name).rolled_back():
            return Decision("refused", "It was rolled back before.")
        if champion and is_sample != _is_sample(champion):
            if is_sample:
                return Decision("refused", "It learned from the sample, and the champion from real data.")
            champion = None
        if not self.workspace.model(self.kind).exists():
            return Decision("held", f"It is untested: this workspace has no {self.kind} model, and so no gate split.")
        if KINDS[self.kind].follows_data:
            return self._by_its_own_rules(champion)
        test = code_of(self.kind).GATE_TEST.of(self.workspace, self.params, [self.folder], NONE_SEEN)
        _, result = _weigh(test, lambda each: each.against_baseline(self.folder, self.folder))
        if champion is None or result.is_clear_loss:
            self.tags |= result.tags()
            return judge_first(result)
        self.tags["gate.baseline"] = str(result)
        return self._against(champion)

    def _by_its_own_rules(self, champion: ModelVersion | None) -> Decision:
        rivals = [_folder_of(champion, self.workspace, self.kind)] if champion else []
        test = code_of(self.kind).GATE_TEST.of(self.workspace, self.params, [self.folder, *rivals], NONE_SEEN)
        decision, tags = test.decide(self.folder, next(iter(rivals), None), f"version {champion and champion.version}")
        self.tags |= tags
        if champion and decision.outcome == "promoted" and self.params.gate(self.kind).promote == "manual":
            return Decision("held", f"{decision.reason} register-{self.kind}.promote is manual.")
        return decision

    def _against(self, champion: ModelVersion) -> Decision:
        rival = model_folder(uri_of(champion))
        test = code_of(self.kind).GATE_TEST.of(self.workspace, self.params, [self.folder, rival], _seen_by(champion))
        decisive, result = _weigh(
            test, lambda each: each.against_model(self.folder, rival, f"version {champion.version}")
        )
        self.tags |= result.tags()
        if test.difference and not result.is_clear_loss:
            return Decision("held", f"{test.difference} On those that they share: {result}.")
        decision = judge(result)
        if decision.outcome == "refused":
            return decision
        if self.folder != self.workspace.model(self.kind):
            return Decision("held", f"It scores higher, but was trained elsewhere, perhaps on these items: {result}.")
        decision = judge(result, self._noise(decisive, result.items))
        if decision.outcome == "promoted" and (reason := self._reason_to_hold(rival)):
            return Decision("held", f"{decision.reason} {reason}")
        return decision

    def _reason_to_hold(self, rival: Path) -> str | None:
        """Why a better model must still wait for a person, if it must."""
        kind = KINDS[self.kind]
        old_space = read_json(rival / MANIFEST)["space_id"]
        new_space = read_json(self.folder / MANIFEST)["space_id"]
        moves = kind.gives_vectors and old_space != new_space
        move = f"It moves the vectors from space {old_space} to {new_space}."
        if self.params.gate(self.kind).promote == "manual":
            manual = f"register-{self.kind}.promote is manual."
            return f"{manual} {move}" if moves else manual
        refresh = read_json(self.workspace.open_refresh) if self.workspace.open_refresh.exists() else {}
        was_asked_for = (refresh.get("old_space"), refresh.get("new_space")) == (old_space, new_space)
        return move if moves and kind.pins_space and not was_asked_for else None

    def _noise(self, test: GateTest, items: int) -> float:
        """As given; or as measured before, with these parameters and a gate of about this size; or measured now."""
        settings = self.params.gate(self.kind)
        if settings.seed_noise is not None:
            self.tags[NOISE] = settings.seed_noise
            return settings.seed_noise
        values = self.params.training(self.kind).model_dump_json(exclude={"seed"})
        recipe = hashlib.sha256(f"{values} {settings.noise_seeds} {test.measure}".encode()).hexdigest()[:16]
        for earlier in reversed(Versions(self.challenger.name).all()):
            if earlier.tags.get(NOISE_RECIPE) == recipe and 0.5 <= items / int(earlier.tags[NOISE_ITEMS]) <= 2:
                self.tags |= {NOISE: earlier.tags[NOISE], "gate.noise_from": f"version {earlier.version}"}
                return float(earlier.tags[NOISE])
        scores = self._scores_by_seed(test, settings.noise_seeds)
        noise = seed_noise(scores)
        self.tags |= {NOISE: round(noise, 6), NOISE_ITEMS: items, NOISE_RECIPE: recipe}
        self.tags["gate.seed_scores"] = ", ".join(f"{score:.4f}" for score in scores)
        return noise

    def _scores_by_seed(self, test: GateTest, further_seeds: int) -> list[float]:
        replicas = {number: replica_folder(self.workspace, self.kind, number) for number in range(1, further_seeds + 1)}
        if missing := [number for number, folder in replicas.items() if not folder.exists()]:
            log.info("It may be better. Training it with %d more seeds, to see what a seed changes.", len(missing))
            self.train(self.workspace, self.params, self.kind, missing)
        folders = [self.workspace.output(f"train-{self.kind}"), *replicas.values()]
        scores = [test.overall(test.scores(folder / "model")) for folder in folders]
        shutil.rmtree(replicas[1].parent)
        return scores
