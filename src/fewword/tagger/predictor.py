"""A fitted tagger in memory: tokens in, a score for each text and token out."""

import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from fewword.devices import half_precision
from fewword.storage.model_folder import require_finite
from fewword.tagger.model.bilstm import Network
from fewword.tagger.model.correction import Correction, logits_of, strongest, word_keys
from fewword.tagger.model.inputs import InputReader, TaggerInputs
from fewword.tagger.model.linear_heads import LinearHeads
from fewword.tagger.model.losses import NETWORKS
from fewword.tagger.model.meaning import meaning_logits
from fewword.tagger.model.paper import PublishedTagger
from fewword.tagger.model.sentence_rules import negated_tokens
from fewword.tagger.settings import TaggerSettings
from fewword.text.arrays import ranges
from fewword.text.token_offsets import Tokenised

THRESHOLD = 0.5
CUE = 0.5  # a token with this chance of the label has its neighbours tested
REACH = 10  # tokens on each side of it that the test reads
NEGATED = 0.01  # the share of its evidence that a negated token keeps

Key = tuple[str, bytes]  # a text, and where its tokens end


class Scores(NamedTuple):
    texts: np.ndarray  # (texts, labels)
    tokens: np.ndarray  # (tokens, labels)


def _recentred(chances: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """Scale the odds so that `threshold` becomes one half. The order stays."""
    above = chances * (1 - threshold)
    return above / (above + threshold * (1 - chances))


def _by_text(by_piece: Scores, inputs: TaggerInputs, text: Tokenised) -> Scores:
    """A text scores as its highest piece, so that harmless sentences never add up. With no tokens it scores zero."""
    texts = np.zeros((len(text), by_piece.texts.shape[1]), by_piece.texts.dtype)
    np.maximum.at(texts, text.owners[inputs.pieces[:-1]], by_piece.texts)
    return Scores(texts, by_piece.tokens)


def _new_network(settings: TaggerSettings, reader: InputReader, labels: int) -> Network:
    if settings.is_linear:
        return LinearHeads(settings, reader, labels)
    if settings.is_published:
        return PublishedTagger(settings, reader, labels)
    return NETWORKS[settings.objective](settings, reader, labels)


class TaggerPredictor:
    def __init__(self, settings: TaggerSettings, labels: list[str], reader: InputReader) -> None:
        self.settings = settings
        self.labels = labels
        self.reader = reader
        self.networks = [_new_network(settings, reader, len(labels)) for _ in range(settings.members)]
        self.members = nn.ModuleList(self.networks)
        self.trainable = nn.ModuleList([self.members, reader.encoder] if reader.encoder else [self.members])
        self.thresholds = np.full((2, len(labels)), THRESHOLD)  # a text's and a token's chance that scores one half
        self.negatable = np.zeros(len(labels), bool)  # for each label, whether a negation takes it away
        self.meaning: np.ndarray | None = None  # the weights by which a piece's mean state adds to its logit
        self.corrections: list[Correction] = []  # Each one changes the scores that those before it give.
        self.facts: dict[str, Any] = {}  # how it was made and how it scored, for the card

    @property
    def device(self) -> torch.device:
        return next(self.members.parameters()).device

    @torch.no_grad()
    def chances(self, inputs: TaggerInputs, weights: np.ndarray | None = None) -> tuple[Scores, np.ndarray]:
        """Average the networks, for each piece and token. Also give each token's chance from its context alone.

        `weights`, (tokens, labels), scale what each token adds to its piece.
        """
        piece_chances = np.zeros((len(inputs.pieces) - 1, len(self.labels)), np.float32)
        token_chances = np.zeros((len(inputs.form), len(self.labels)), np.float32)
        in_context = np.zeros_like(token_chances)
        weights = np.ones_like(token_chances) if weights is None else weights
        owners = inputs.owners
        for tokens, batch in inputs.batches(self.device):
            outputs = [(network, network(batch)) for network in self.networks]
            token_chances[tokens] = _mean([network.token_scores(output) for network, output in outputs])
            in_context[tokens] = _mean([output.in_context.sigmoid() for _, output in outputs])
            own_weights = torch.from_numpy(weights[tokens]).to(self.device)
            by_piece = [network.piece_scores(output, batch, own_weights) for network, output in outputs]
            piece_chances[owners[tokens]] = _mean(by_piece)[batch.piece.cpu().numpy()]
        if self.meaning is not None and inputs.states is not None and len(token_chances):
            logits = logits_of(piece_chances) + meaning_logits(self.meaning, inputs.states, inputs.pieces)
            piece_chances = expit(logits).astype(np.float32)
        return Scores(piece_chances, token_chances), in_context

    def text_chances(self, text: Tokenised, inputs: TaggerInputs) -> Scores:
        """The networks' own chances for each text and token, without thresholds or corrections."""
        if self.meaning is not None:
            inputs.keep_states(self.device)
        return _by_text(self.chances(inputs)[0], inputs, text)

    def _with_support(self, inputs: TaggerInputs, chances: np.ndarray) -> np.ndarray:
        """A cue may be two words, as in "indicate that": a neighbour shares its score as far as the cue needs it.

        The need is the share of the cue's chance that is lost when the neighbour is left out.
        """
        cues = np.flatnonzero(chances.max(axis=1) > CUE)
        if not len(cues):
            return chances
        next_piece = np.searchsorted(inputs.pieces, cues, side="right")
        piece_start = inputs.pieces[next_piece - 1]
        piece_end = inputs.pieces[next_piece]

        # Each cue's window is read whole (side 0), and without the neighbour on each side where it has one.
        neighbours = cues + np.array([[0], [-1], [1]])  # (sides, cues)
        row, cue = np.nonzero((piece_start <= neighbours) & (neighbours < piece_end))  # for each reading
        side = neighbours[row, cue] - cues[cue]
        start = np.maximum(cues - REACH, piece_start)[cue]
        lengths = np.minimum(cues + REACH + 1, piece_end)[cue] - start
        tokens = ranges(start, lengths)
        distance = tokens - np.repeat(cues[cue], lengths)
        kept = (distance == 0) | (distance != np.repeat(side, lengths))
        windows = inputs.recut(tokens[kept], lengths - abs(side))
        _, in_context = self.chances(windows)
        of_cue = in_context[distance[kept] == 0]  # (readings, labels); the whole windows come first

        tested = side != 0
        need = np.clip(1 - of_cue[tested] / (of_cue[cue[tested]] + 1e-9), 0, 1)
        cue_chances = chances[cues[cue[tested]]]
        supported = chances.copy()
        np.maximum.at(supported, neighbours[row, cue][tested], np.where(cue_chances > CUE, cue_chances * need**2, 0))
        return supported

    @torch.no_grad()
    def features(self, inputs: TaggerInputs, weights: np.ndarray | None = None) -> np.ndarray:
        """(tokens, width). With `weights` it gives their product, and never holds all the features at once."""
        factor = None if weights is None else torch.from_numpy(weights).to(self.device)
        places = []
        parts = []
        for tokens, batch in inputs.batches(self.device):
            features = self.networks[0].features(batch)
            places.append(tokens)
            parts.append(features if factor is None else features @ factor)
        return torch.cat(parts).cpu().numpy()[np.argsort(np.concatenate(places))]

    def _corrected(self, scores: Scores, correction: Correction, inputs: TaggerInputs, text: Tokenised) -> Scores:
        old = logits_of(scores.tokens)
        new = correction.token_logits(old, self.features(inputs, correction.weights), word_keys(text.lower))
        pieces = len(scores.texts)
        change = strongest(new, inputs.owners, pieces) - strongest(old, inputs.owners, pieces)
        return Scores(expit(correction.text_logits(logits_of(scores.texts), change)), expit(new))

    def _weights(self, text: Tokenised, inputs: TaggerInputs) -> np.ndarray:
        """(tokens, labels): the share of each token's evidence that counts."""
        weights = np.ones((len(inputs.form), len(self.labels)), np.float32)
        if self.negatable.any():
            weights[np.ix_(negated_tokens(text, inputs.pieces), self.negatable)] = NEGATED
        return weights

    def score(self, text: Tokenised, inputs: TaggerInputs | None = None) -> Scores:
        """Above one half means yes. A text's scores do not depend on the other texts."""
        inputs = inputs or self.reader.read(text)
        inputs.keep_states(self.device)
        weights = self._weights(text, inputs)
        chances, _ = self.chances(inputs, weights)
        tests_neighbours = self.settings.objective == "noisy-or" and not self.settings.is_linear
        tokens = self._with_support(inputs, chances.tokens) if tests_neighbours else chances.tokens
        scores = Scores(_recentred(chances.texts, self.thresholds[0]), _recentred(tokens * weights, self.thresholds[1]))
        for correction in self.corrections if len(tokens) else []:
            scores = self._corrected(scores, correction, inputs, text)
        require_finite(*scores)
        return _by_text(scores, inputs, text)

    def score_roughly(self, text: Tokenised) -> Scores:
        """With the encoder in half precision, where that is faster. It serves for summaries."""
        inputs = self.reader.read(text)
        with half_precision(self.device):
            inputs.keep_states(self.device)
        return self.score(text, inputs)


def _mean(by_network: list[torch.Tensor]) -> np.ndarray:
    return torch.stack(by_network).mean(0).cpu().numpy()


class StateCache:
    """Serves every model that has the same frozen encoder. Half precision changes a score by about a thousandth."""

    def __init__(self, roughly: bool = False) -> None:
        """With `roughly`, the encoder itself runs in half precision where that is faster."""
        self._roughly = roughly
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[Key, tuple[int, int]] = {}

    def _add(self, model: TaggerPredictor, text: Tokenised, keys: Sequence[Key]) -> None:
        inputs = model.reader.read(text)
        with half_precision(model.device, self._roughly):
            inputs.keep_states(model.device, torch.float16)
        for key, states in zip(keys, np.split(np.asarray(inputs.states), text.offsets[1:-1]), strict=True):
            place = self._file.seek(0, 2)
            self._file.write(states.tobytes())
            self._places[key] = (place, states.nbytes)

    def _bytes(self, key: Key) -> bytes:
        place, size = self._places[key]
        self._file.seek(place)
        return self._file.read(size)

    def inputs(self, model: TaggerPredictor, text: Tokenised) -> TaggerInputs:
        inputs = model.reader.read(text)
        if inputs.encoder is None:
            return inputs
        ends = np.split(text.end, text.offsets[1:-1])
        keys = [(string, own_ends.tobytes()) for string, own_ends in zip(text.texts, ends, strict=True)]
        if new := {key: row for row, key in enumerate(keys) if key not in self._places}:
            self._add(model, text.select(np.array(list(new.values()))), list(new))
        states = np.frombuffer(bytearray().join(map(self._bytes, keys)), np.float16)
        inputs.states = torch.from_numpy(states.reshape(-1, inputs.encoder.width))
        return inputs

    def close(self) -> None:
        self._file.close()
