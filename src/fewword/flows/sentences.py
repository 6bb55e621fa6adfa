"""The flows of the sentence encoder, one for each stage that trains or evaluates."""

from pathlib import Path

from prefect import flow

from fewword.tasks import sentences as tasks


@flow(name="train-sentences")
def train_sentences(root: Path) -> None:
    tasks.train_sentences(root)


@flow(name="evaluate-sentences")
def evaluate_sentences(root: Path) -> None:
    tasks.evaluate_sentences(root)
