"""What the tagger must beat, and its ceiling. Each gives scores that count above one half."""

from collections.abc import Callable

import numpy as np
import polars as pl
import torch

from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.fit import fit
from fewword.tagger.model.bilstm import sum_by_text
from fewword.tagger.model.losses import AttentionTagger
from fewword.tagger.predictor import THRESHOLD, Scores, TaggerPredictor
from fewword.tagger.settings import TaggerSettings
from fewword.text.token_offsets import Tokenised, numbers_among
from fewword.words.lookup import Lookup

Method = Callable[[Tokenised], Scores]
OURS = "fewword"
EVERY_TOKEN = "every token"
FREQUENCY = "relative frequency"
GRADIENT = "gradient"
CEILING = "trained on token labels"
OUTLIER = 1.5  # standard deviations above the sentence's mean


def every_token(labels: int) -> Method:
    return lambda text: Scores(np.ones((len(text), labels)), np.ones((len(text.start), labels)))


def relative_frequency(train: LabelledRows) -> Method:
    """A token scores the share of its word's sentences that have the label. A sentence is scored by naive Bayes."""
    seen = pl.DataFrame({"word": train.text.lower, "row": train.text.owners}).unique()
    words = seen["word"].unique().sort()
    counts = np.zeros((2, len(words) + 1, len(train.labels)))  # without the label, and with it
    for side, marks in zip(counts, (train.negatives, train.targets), strict=True):
        np.add.at(side, numbers_among(seen["word"], words), marks[seen["row"].to_numpy()])
    prior = train.positive_share.clip(1e-6, 1 - 1e-6)
    shares = np.where(counts.any(axis=0), counts[1] / np.maximum(counts.sum(axis=0), 1), prior)
    smoothed = np.log((counts + 1) / (counts + 1).sum(axis=1, keepdims=True))
    evidence = (smoothed[1] - smoothed[0]) * counts.any(axis=0)

    def score(text: Tokenised) -> Scores:
        at = numbers_among(text.lower, words)
        odds = np.tile(np.log(prior / (1 - prior)), (len(text), 1))
        np.add.at(odds, text.owners, evidence[at])
        return Scores(0.5 + 0.5 * np.tanh(odds / 20), shares[at])  # a flat curve, so that long texts do not tie at 1

    return score


def _gradient_sizes(model: TaggerPredictor, text: Tokenised) -> np.ndarray:
    """For each token and label, the size of the gradient of its piece's score at the word's vector."""
    network = model.networks[0]
    assert isinstance(network, AttentionTagger)
    sizes = np.zeros((len(text.start), len(model.labels)), np.float32)
    for at, batch in model.reader.read(text).batches(model.device):
        tokens = network.embed(batch).index_select(0, batch.form).detach().requires_grad_()
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN has no gradient for an LSTM outside training
            shares = network.from_tokens(tokens, batch).shares
        predicted = network.text_scores(sum_by_text(shares, batch.piece, batch.grid[1]))
        for label, column in enumerate(predicted.T):
            (gradient,) = torch.autograd.grad(column.square().sum(), tokens, retain_graph=True)
            sizes[at, label] = gradient.norm(dim=1).cpu().numpy()
    return sizes


def gradient(train: LabelledRows, unseen: Tokenised, settings: TaggerSettings, lookup: Lookup | None) -> Method:
    """A plain sentence classifier. In a sentence that it accepts, the tokens with outlying gradients are marked."""
    plain = settings.model_copy(update={"objective": "attention", "token_loss_weight": 0.0, "members": 1})
    model = fit(train.text, train.training_targets(), train.labels, unseen, plain, lookup).model

    def score(text: Tokenised) -> Scores:
        text_scores = model.score(text).texts
        size = pl.all().exclude("owner")
        frame = pl.DataFrame(_gradient_sizes(model, text), orient="row").with_columns(owner=text.owners)
        standard = frame.select(((size - size.mean()) / (size.std(ddof=0) + 1e-30)).over("owner")).to_numpy()
        outlying = 0.5 + 0.5 * np.tanh((standard - OUTLIER) / 10)
        return Scores(text_scores, outlying * np.where(text_scores > THRESHOLD, 1, THRESHOLD)[text.owners])

    return score


def ceiling(train: LabelledRows, unseen: Tokenised, settings: TaggerSettings, lookup: Lookup | None) -> Method:
    train = train.select(train.has_gold)
    supervised = settings.model_copy(update={"objective": "tokens"})
    return fit(train.text, train.training_targets(by_token=True), train.labels, unseen, supervised, lookup).model.score


def trained_baselines(
    model: TaggerPredictor, train: LabelledRows, unseen: Tokenised, encoder: str | None
) -> dict[str, Method]:
    """The gradient baseline and the ceiling, trained with this model's settings and vectors."""
    settings = model.settings.model_copy(update={"encoder": encoder})
    if settings.is_published:  # These two are built on the small LSTM.
        settings = TaggerSettings(steps=settings.steps, minutes=settings.minutes, seed=settings.seed)
    lookup = model.reader.lookup
    return {GRADIENT: gradient(train, unseen, settings, lookup), CEILING: ceiling(train, unseen, settings, lookup)}
