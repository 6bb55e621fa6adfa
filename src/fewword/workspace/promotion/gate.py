"""Put a challenger through the gate: find its rival, measure the seed noise if that matters, and decide."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from mlflow.entities.model_registry import ModelVersion

from fewword.formats.model_folder import MANIFEST
from fewword.formats.output import read_json
from fewword.loading import model_folder
from fewword.registry.gate import Decision, judge, judge_first, seed_noise
from fewword.registry.tracking import DIGEST
from fewword.registry.versions import Versions
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import seen_by
from fewword.workspace.params import Params
from fewword.workspace.promotion.trials import TRIALS, Trial
from fewword.workspace.stages.parallel import replica_folder, train_replica

log = logging.getLogger(__name__)

TrainReplicas = Callable[[str, str, Sequence[int]], None]  # the kind, the model's digest, and the replicas' numbers
NOISE, NOISE_FOR, NOISE_ITEMS = "gate.seed_noise", "gate.noise_recipe", "gate.noise_items"


@dataclass
class Gate:
    workspace: Workspace
    params: Params
    kind: str
    challenger: ModelVersion
    folder: Path
    train_replicas: TrainReplicas | None = None  # by default here, one after another
    tags: dict[str, object] = field(default_factory=dict)  # the evidence, as it is found

    @property
    def _trained_here(self) -> bool:
        return self.folder == self.workspace.model(self.kind)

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
        rival = model_folder(f"models:/{champion.name}/{champion.version}") if champion else None
        seen = seen_by(champion) if champion else None
        trial = TRIALS[self.kind](
            self.workspace,
            self.params,
            [self.folder, *filter(None, [rival])],
            np.zeros(0, np.uint64) if seen is None else seen,
        )
        evidence = trial.evidence(self.folder, rival, f"version {champion.version}" if champion else None)
        self.tags |= evidence.tags()
        if rival is None:
            return judge_first(evidence)
        if trial.difference and not (evidence.gain and evidence.gain.high < 0):
            return Decision("held", f"{trial.difference} On those that they share: {evidence}.")
        if (decision := judge(evidence)).outcome == "refused":
            return decision
        if not self._trained_here:
            return Decision("held", f"It scores higher, but was trained elsewhere, perhaps on these items: {evidence}.")
        decision = judge(evidence, self._noise(trial, evidence.items))
        if decision.outcome == "promoted" and (obstacle := self._obstacle(rival)):
            return Decision("held", f"{decision.reason} {obstacle}")
        return decision

    def _obstacle(self, rival: Path) -> str | None:
        ours, theirs = (read_json(folder / MANIFEST) for folder in (self.folder, rival))
        move = f"It moves the vectors from space {theirs['space_id']} to {ours['space_id']}."
        if self.params.gate(self.kind).promote == "manual":
            return f"register-{self.kind}.promote is manual." + (f" {move}" if self.kind == "sentences" else "")
        if self.kind == "words":
            refresh = read_json(path) if (path := self.workspace.open_refresh).exists() else {}
            asked_for = (refresh.get("old_space"), refresh.get("new_space")) == (theirs["space_id"], ours["space_id"])
            return None if asked_for or ours["space_id"] == theirs["space_id"] else move
        return None

    def _noise(self, trial: Trial, items: int) -> float:
        """As given; or as measured before, with these parameters and a gate of about this size; or measured now."""
        if (given := self.params.gate(self.kind).seed_noise) is not None:
            self.tags[NOISE] = given
            return given
        values = getattr(self.params, f"train_{self.kind}").model_dump_json(exclude={"seed"})
        recipe = hashlib.sha256(f"{values} {self.params.gate(self.kind).noise_seeds}".encode()).hexdigest()[:16]
        for earlier in reversed(Versions(self.challenger.name).all()):
            if earlier.tags.get(NOISE_FOR) == recipe and 0.5 <= items / int(earlier.tags[NOISE_ITEMS]) <= 2:
                self.tags |= {NOISE: earlier.tags[NOISE], "gate.noise_from": f"version {earlier.version}"}
                return float(earlier.tags[NOISE])
        scores = self._seeds_scores(trial)
        noise, shown = seed_noise(scores), ", ".join(f"{score:.4f}" for score in scores)
        self.tags |= {NOISE: round(noise, 6), "gate.seed_scores": shown, NOISE_ITEMS: items, NOISE_FOR: recipe}
        return noise

    def _seeds_scores(self, trial: Trial) -> list[float]:
        digest, numbers = self.challenger.tags[DIGEST], range(1, self.params.gate(self.kind).noise_seeds + 1)
        log.info(
            "It may be better. Training it with %d more seeds, to measure what a seed alone changes.", len(numbers)
        )
        if self.train_replicas:
            self.train_replicas(self.kind, digest, numbers)
        for number in numbers:
            train_replica(self.workspace, self.params, self.kind, digest, number)
        replicas = [replica_folder(self.workspace, self.kind, digest, number) for number in numbers]
        folders = [self.workspace.output(f"train-{self.kind}"), *replicas]
        scores = [trial.overall(trial.scores(folder / "model")) for folder in folders]
        shutil.rmtree(replicas[0].parent)
        return scores
