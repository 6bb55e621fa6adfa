"""Put a challenger through the gate: find its rival, measure the seed noise if that matters, and decide."""

import hashlib
import logging
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from mlflow.entities.model_registry import ModelVersion

from fewword.formats.output import read_json
from fewword.kinds import KINDS
from fewword.loading import model_folder
from fewword.registry.tracking import DIGEST
from fewword.registry.versions import Versions, uri_of
from fewword.storage.model_folder import MANIFEST
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import seen_by
from fewword.workspace.models import MODELS
from fewword.workspace.params import Params
from fewword.workspace.promotion.replicas import ReplicasMissing, replica_folder, train_replica
from fewword.workspace.promotion.rules import Decision, deciding, judge, judge_first, seed_noise
from fewword.workspace.trials.trial import Evidence, Trial

log = logging.getLogger(__name__)

NOISE = "gate.seed_noise"
NOISE_RECIPE = "gate.noise_recipe"
NOISE_ITEMS = "gate.noise_items"


@dataclass
class Gate:
    workspace: Workspace
    params: Params
    kind: str
    challenger: ModelVersion
    folder: Path
    may_train: bool = True  # Otherwise it raises ReplicasMissing when it needs further trainings.
    tags: dict[str, object] = field(default_factory=dict)  # The evidence is added here as it is found.

    def decide(self, champion: ModelVersion | None) -> Decision:
        is_sample = self.challenger.tags.get("sample") == "true"
        if self.challenger.tags[DIGEST] in Versions(self.challenger.name).rolled_back():
            return Decision("refused", "It was rolled back before.")
        if champion and is_sample != (champion.tags.get("sample") == "true"):
            if is_sample:
                return Decision("refused", "It learned from the sample, and the champion from real data.")
            champion = None
        if not self.workspace.model(self.kind).exists():
            return Decision("held", f"It is untested: this workspace has no {self.kind} model, and so no gate split.")
        if champion:
            return self._against(champion)
        trial = MODELS[self.kind].trial(self.workspace, self.params, [self.folder], np.zeros(0, np.uint64))
        _, evidence = self._weigh(trial, None, None)
        return judge_first(evidence)

    def _weigh(self, first: Trial, rival: Path | None, name: str | None) -> tuple[Trial, Evidence]:
        """Run a kind's trials, and give the one that decides. Its evidence carries that of the others."""
        trials = [first, *first.others]
        found = [trial.evidence(self.folder, rival, name) for trial in trials]
        at = deciding(found)
        evidence = replace(found[at], also=(*found[:at], *found[at + 1 :]))
        self.tags |= evidence.tags()
        return trials[at], evidence

    def _against(self, champion: ModelVersion) -> Decision:
        rival = model_folder(uri_of(champion))
        seen = seen_by(champion)
        if seen is None:
            seen = np.zeros(0, np.uint64)
        trial = MODELS[self.kind].trial(self.workspace, self.params, [self.folder, rival], seen)
        decisive, evidence = self._weigh(trial, rival, f"version {champion.version}")
        if trial.difference and not (evidence.gain and evidence.gain.high < 0):
            return Decision("held", f"{trial.difference} On those that they share: {evidence}.")
        decision = judge(evidence)
        if decision.outcome == "refused":
            return decision
        if self.folder != self.workspace.model(self.kind):
            return Decision("held", f"It scores higher, but was trained elsewhere, perhaps on these items: {evidence}.")
        decision = judge(evidence, self._noise(decisive, evidence.items))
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
        return move if moves and kind.is_published and not was_asked_for else None

    def _noise(self, trial: Trial, items: int) -> float:
        """As given; or as measured before, with these parameters and a gate of about this size; or measured now."""
        settings = self.params.gate(self.kind)
        if settings.seed_noise is not None:
            self.tags[NOISE] = settings.seed_noise
            return settings.seed_noise
        values = self.params.training(self.kind).model_dump_json(exclude={"seed"})
        recipe = hashlib.sha256(f"{values} {settings.noise_seeds} {trial.measure}".encode()).hexdigest()[:16]
        for earlier in reversed(Versions(self.challenger.name).all()):
            if earlier.tags.get(NOISE_RECIPE) == recipe and 0.5 <= items / int(earlier.tags[NOISE_ITEMS]) <= 2:
                self.tags |= {NOISE: earlier.tags[NOISE], "gate.noise_from": f"version {earlier.version}"}
                return float(earlier.tags[NOISE])
        scores = self._scores_by_seed(trial, settings.noise_seeds)
        noise = seed_noise(scores)
        self.tags |= {NOISE: round(noise, 6), NOISE_ITEMS: items, NOISE_RECIPE: recipe}
        self.tags["gate.seed_scores"] = ", ".join(f"{score:.4f}" for score in scores)
        return noise

    def _scores_by_seed(self, trial: Trial, further_seeds: int) -> list[float]:
        replicas = {number: replica_folder(self.workspace, self.kind, number) for number in range(1, further_seeds + 1)}
        if missing := [number for number, folder in replicas.items() if not folder.exists()]:
            log.info("It may be better. Training it with %d more seeds, to see what a seed changes.", len(missing))
            if not self.may_train:
                raise ReplicasMissing(missing)
        for number in missing:
            train_replica(self.workspace, self.params, self.kind, number)
        folders = [self.workspace.output(f"train-{self.kind}"), *replicas.values()]
        scores = [trial.overall(trial.scores(folder / "model")) for folder in folders]
        shutil.rmtree(replicas[1].parent)
        return scores
