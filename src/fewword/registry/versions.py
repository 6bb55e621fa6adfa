"""The versions of one registered model: which is the champion, which the challenger, and how that changes."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress

import mlflow
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from fewword.errors import InputError
from fewword.registry.deltas import BASE
from fewword.registry.tracking import DIGEST

CHAMPION = "champion"
CHALLENGER = "challenger"
OUTCOME = "gate.outcome"
REASON = "gate.reason"
BELOW_BASELINE = "below_baseline"  # This tag and this key of the summary say why a champion should be replaced.
SINCE = "champion_since"
ROLLED_BACK = "rolled_back"
SPACE = "space_id"


def number_of(version: ModelVersion) -> int:
    return int(version.version)


def uri_of(version: ModelVersion) -> str:
    return f"models:/{version.name}/{version.version}"


def _champion_since(version: ModelVersion) -> float:
    """When it last became the champion, or zero if it never did."""
    return float(version.tags.get(SINCE, 0))


class Versions:
    def __init__(self, name: str) -> None:
        self.name = name
        self._client = mlflow.MlflowClient()

    def _model(self) -> RegisteredModel | None:
        try:
            return self._client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def all(self) -> list[ModelVersion]:
        """Oldest first."""
        return sorted(mlflow.search_model_versions(filter_string=f"name = '{self.name}'"), key=number_of)

    def aliases(self) -> dict[str, int]:
        return {alias: int(number) for alias, number in model.aliases.items()} if (model := self._model()) else {}

    def holder(self, alias: str) -> ModelVersion | None:
        number = self.aliases().get(alias)
        return None if number is None else self._client.get_model_version(self.name, str(number))

    def numbered(self, number: int) -> ModelVersion:
        known = {number_of(version): version for version in self.all()}
        if number not in known:
            raise InputError(f"{self.name} has no version {number}. It has: {', '.join(map(str, known)) or 'none'}.")
        return known[number]

    def with_digest(self, digest: str) -> ModelVersion | None:
        found = self._client.search_model_versions(f"name = '{self.name}' and tags.{DIGEST} = '{digest}'")
        return min(found, key=number_of, default=None)

    def rolled_back(self) -> dict[str, int]:
        """By digest. Kept on the model, so that it outlasts a pruned version."""
        tags = model.tags if (model := self._model()) else {}
        return {key.partition(".")[2]: int(value) for key, value in tags.items() if key.startswith(f"{ROLLED_BACK}.")}

    def bar(self, digest: str, number: int = 0) -> None:
        """Note a rollback. The number is 0 for a version of an earlier registry."""
        self._client.set_registered_model_tag(self.name, f"{ROLLED_BACK}.{digest}", str(number))

    def tag(self, version: ModelVersion, tags: Mapping[str, object]) -> None:
        for key, value in tags.items():
            self._client.set_model_version_tag(self.name, version.version, key, str(value))

    def describe(self, version: ModelVersion, text: str) -> None:
        self._client.update_model_version(self.name, version.version, text)

    def challenge(self, version: ModelVersion) -> None:
        self._client.set_registered_model_alias(self.name, CHALLENGER, version.version)

    def promote(self, version: ModelVersion) -> None:
        self.tag(version, {SINCE: time.time()})
        self._client.set_registered_model_alias(self.name, CHAMPION, version.version)
        if self.aliases().get(CHALLENGER) == number_of(version):
            self._client.delete_registered_model_alias(self.name, CHALLENGER)
        if version.tags.get(DIGEST) in self.rolled_back():
            self._client.delete_registered_model_tag(self.name, f"{ROLLED_BACK}.{version.tags[DIGEST]}")

    def predecessor(self) -> ModelVersion | None:
        """The last champion before this one that was not rolled back."""
        current = self.aliases().get(CHAMPION)
        barred = self.rolled_back()
        former = [each for each in self.all() if number_of(each) != current and each.tags.get(DIGEST) not in barred]
        return max(filter(_champion_since, former), key=_champion_since, default=None)

    def roll_back(self, to: int | None = None) -> tuple[ModelVersion, ModelVersion]:
        """The old champion and the new."""
        champion = self.holder(CHAMPION)
        target = self.predecessor() if to is None else self.numbered(to)
        if champion is None or target is None:
            raise InputError(f"{self.name} has no earlier champion to go back to. `fewword models list` shows all.")
        if number_of(target) == number_of(champion):
            raise InputError(f"Version {to} of {self.name} is the champion already.")
        if not _champion_since(target):
            raise InputError(f"Version {to} of {self.name} was never the champion. Use `fewword models promote`.")
        self.bar(champion.tags.get(DIGEST, champion.version), number_of(champion))
        self.promote(target)
        return champion, target

    def prunable(self, keep: int, spared: Collection[int] = ()) -> list[ModelVersion]:
        """All but the newest `keep`, those with an alias, the next for a rollback, `spared`, and their bases."""
        versions = self.all()
        before = self.predecessor()
        needed = {*self.aliases().values(), *spared, *([number_of(before)] if before else [])}
        needed |= {number_of(each) for each in versions[max(len(versions) - keep, 0) :]}
        needed |= {int(each.tags[BASE]) for each in versions if number_of(each) in needed and BASE in each.tags}
        return [each for each in versions if number_of(each) not in needed]

    def delete(self, version: ModelVersion) -> None:
        """The version and its files. Its run stays, with the metrics and the report."""
        self._client.delete_model_version(self.name, version.version)
        model = str(version.source).removeprefix("models:/")
        if model.startswith("m-") and not self._client.search_model_versions(f"source_path = '{version.source}'"):
            with suppress(FileNotFoundError):
                get_artifact_repository(self._client.get_logged_model(model).artifact_location).delete_artifacts()
            self._client.delete_logged_model(model)
