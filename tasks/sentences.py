"""Train and evaluate the sentence encoder."""

from pathlib import Path

from fewword.tasks.common import stage_task, tracked_evaluation, tracked_training
from fewword.workspace import sentences_stages


@stage_task
def train_sentences(root: Path) -> None:
    tracked_training(root, "sentences", sentences_stages.train_sentences)


@stage_task
def evaluate_sentences(root: Path) -> None:
    tracked_evaluation(root, "sentences", sentences_stages.evaluate_sentences)
