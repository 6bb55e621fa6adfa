"""The flows of the words model, one for each stage that trains or evaluates."""

from pathlib import Path

from prefect import flow

from fewword.tasks import words as tasks


@flow(name="train-words")
def train_words(root: Path) -> None:
    tasks.train_words(root)


@flow(name="adapt-words")
def adapt_words(root: Path) -> None:
    tasks.adapt_words(root)


@flow(name="evaluate-words")
def evaluate_words(root: Path) -> None:
    tasks.evaluate_words(root)
