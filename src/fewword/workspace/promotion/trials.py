"""Each model's trial."""

from fewword.workspace.promotion.sentences_trial import SentencesTrial
from fewword.workspace.promotion.tagger_trial import TaggerTrial
from fewword.workspace.promotion.trial import Trial
from fewword.workspace.promotion.words_trial import WordsTrial

TRIALS: dict[str, type[Trial]] = {"words": WordsTrial, "tagger": TaggerTrial, "sentences": SentencesTrial}
