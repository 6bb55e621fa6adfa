"""Train and evaluate the sentence encoder."""

from pathlib import Path

from fewword.tasks.common import log_step, tracked_evaluation, tracked_training
from fewword.tasks.retries import stage_task
from fewword.workspace.stages import sentences as sentences_stages


@stage_task
def train_sentences(root: Path) -> None:
    with tracked_training(root, "sentences") as arguments:
        sentences_stages.train_sentences(*arguments, log_step)


@stage_task
def evaluate_sentences(root: Path) -> None:
    tracked_evaluation(root, "sentences", sentences_stages.evaluate_sentences)
