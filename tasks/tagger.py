"""Train and evaluate the tagger."""

from pathlib import Path

from fewword.tasks.common import stage_task, tracked_evaluation, tracked_training
from fewword.workspace import tagger_stages


@stage_task
def train_tagger(root: Path) -> None:
    tracked_training(root, "tagger", tagger_stages.train_tagger)


@stage_task
def evaluate_tagger(root: Path) -> None:
    tracked_evaluation(root, "tagger", tagger_stages.evaluate_tagger)
