"""The code that the pipeline runs for each kind of model in `fewword.kinds`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fewword.report import reports
from fewword.workspace.stages import sentences, tagger, tokens, words
from fewword.workspace.trials.sentences import SentencesTrial
from fewword.workspace.trials.tagger import TaggerTrial
from fewword.workspace.trials.tokens import TokensTrial
from fewword.workspace.trials.trial import Trial
from fewword.workspace.trials.words import WordsTrial


@dataclass(frozen=True)
class ModelCode:
    """`train` and `evaluate` take the workspace, its parameters and the folder to fill."""

    train: Callable[..., None]
    evaluate: Callable[..., None]
    report: Callable[[reports.Results, Path], None]
    summary: Callable[[reports.Results], reports.Summary]
    trial: type[Trial]


MODELS = {
    "words": ModelCode(words.train_words, words.evaluate_words, reports.words_page, reports.words_summary, WordsTrial),
    "tagger": ModelCode(
        tagger.train_tagger, tagger.evaluate_tagger, reports.tagger_page, reports.tagger_summary, TaggerTrial
    ),
    "sentences": ModelCode(
        sentences.train_sentences,
        sentences.evaluate_sentences,
        reports.sentences_page,
        reports.sentences_summary,
        SentencesTrial,
    ),
    "tokens": ModelCode(
        tokens.train_tokens, tokens.evaluate_tokens, reports.tokens_page, reports.tokens_summary, TokensTrial
    ),
}
