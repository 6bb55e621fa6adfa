"""Train and evaluate the tagger."""

from pathlib import Path

from fewword.tasks.common import log_step, tracked_evaluation, tracked_training
from fewword.tasks.retries import stage_task
from fewword.workspace.stages import tagger as tagger_stages


@stage_task
def train_tagger(root: Path) -> None:
    with tracked_training(root, "tagger") as arguments:
        tagger_stages.train_tagger(*arguments, log_step)


@stage_task
def evaluate_tagger(root: Path) -> None:
    tracked_evaluation(root, "tagger", tagger_stages.evaluate_tagger)
