"""The flows of the tagger, one for each stage that trains or evaluates."""

from pathlib import Path

from prefect import flow

from fewword.tasks import tagger as tasks


@flow(name="train-tagger")
def train_tagger(root: Path) -> None:
    tasks.train_tagger(root)


@flow(name="evaluate-tagger")
def evaluate_tagger(root: Path) -> None:
    tasks.evaluate_tagger(root)
