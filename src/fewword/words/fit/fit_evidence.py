"""Fits `EncoderEvidence`: ridge maps from the encoder's states to the base space, and the weight of each clue."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewword.pretrained.substitutes import ContextReader
from fewword.training.linear_models import ridge
from fewword.vectors.lexicon import UNKNOWN, own_row
from fewword.vectors.neighbours import nearest
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.episodes import HeldOut, TrainingData, splits_of
from fewword.words.model.encoder_evidence import (
    CLUES,
    ENCODER_CLUES,
    LIKENESS_CLUES,
    MOST_READ,
    EncoderEvidence,
    mean_states,
    mixed,
)
from fewword.words.predictor import WordsPredictor

STATE_WORDS = 6_000  # An encoder with no masked-LM head reads two contexts of this many training words.
CENTRE_WORDS = 300  # A masked language model needs only these, for its mean state.
FEW_SUBSTITUTES = 500
HARD_NEGATIVES = 150  # hard negatives
RANDOM_NEGATIVES = 50  # uniformly sampled negatives
STEPS = 150
INVERSE_TEMPERATURE = 40.0  # inverse softmax temperature


def _linear_map(inputs: Tensor, outputs: Tensor, strength: float) -> Tensor:
    centred = inputs - inputs.mean(dim=0)
    penalty = strength * float(centred.square().sum(dim=0).mean()) + 1e-9
    return torch.from_numpy(ridge(centred.numpy(), outputs.numpy(), penalty)).float()


def _whitening(centred: Tensor, power: float) -> Tensor:
    spread, axes = torch.linalg.eigh((centred.T @ centred).double())
    return (axes * (spread / spread.mean()).clamp(min=0.01) ** -power @ axes.T).float()


def _substitutes(reader: ContextReader, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the token ids of the known words that the masked-LM head can predict."""
    words, ids = reader.whole_words
    rows = np.array([own_row(word, vectors) for word in words], np.int64)
    usable = (rows != UNKNOWN) & reader.guesses_words
    if usable.sum() < FEW_SUBSTITUTES:
        usable[:] = False
    return rows[usable], ids[usable]


def _training_states(reader: ContextReader, data: TrainingData, most: int, seed: int) -> tuple[Tensor, np.ndarray]:
    """The mean state of each of some training words, and its row."""
    table, occurrences, _ = data.training_words()
    eligible = np.flatnonzero(occurrences.counts >= 2)
    chosen = np.random.default_rng(seed).permutation(eligible)[:most]
    words = HeldOut.drawn(table, occurrences, chosen, 2, seed, data.text)
    return mean_states(reader, words.episodes(2, 1))[0], words.rows


def _unweighted(reader: ContextReader, data: TrainingData, seed: int) -> EncoderEvidence:
    """No map is fitted on a held-out word, or on one with its stem."""
    vectors = data.vectors
    centred = torch.from_numpy(vectors.directions - vectors.mean_direction)
    half, whole = _whitening(centred, 0.5), _whitening(centred, 1.0)
    rows, ids = _substitutes(reader, vectors)
    states, state_rows = _training_states(reader, data, CENTRE_WORDS if len(rows) else STATE_WORDS, seed)
    if len(rows):  # The output embeddings link the two spaces, so the maps are fitted on those and not on states.
        stems = vectors.rules.stems(vectors.words[row] for row in rows)
        reserved = data.targets.table["stem"].gather(data.targets.numbers("benchmark"))
        trainable = (splits_of(stems, data.targets.settings) == "train") & ~np.isin(stems, reserved.to_list())
        theirs = torch.from_numpy(reader.word_table(ids[trainable])[0])
        ours = centred[rows[trainable]]
        scoring = _linear_map(ours, theirs, 0.1).T  # A word's logit is about state @ scoring @ its base vector.
        maps = [scoring, scoring @ half, torch.cov(theirs.T) @ _linear_map(theirs, ours, 0.3) @ whole]
    else:
        to_base = _linear_map(states, centred[np.array(state_rows)], 1.0)
        maps = [to_base @ half, to_base, to_base @ whole]
    ones = np.ones(len(CLUES), np.float32)
    blank = np.zeros((2, len(CLUES)), np.float32)
    parts = (states.mean(dim=0).numpy(), torch.stack(maps).numpy(), whole.numpy(), rows, ids)
    return EncoderEvidence(reader, vectors, *parts, scales=ones, likeness=blank[:, LIKENESS_CLUES], weights=blank)


def fit_weights(guesses: Tensor, clues: Tensor, log_shots: Tensor, rows: np.ndarray, vectors: Vectors) -> np.ndarray:
    """Fit the clues' weights by a sampled softmax over the true vector, hard negatives and random negatives."""
    near = nearest((guesses + 0.3 * clues[:, 0]).numpy(), vectors, rows, HARD_NEGATIVES)[0]
    drawn = np.random.default_rng(0).integers(len(vectors), size=(len(rows), RANDOM_NEGATIVES))
    candidates = torch.from_numpy(np.hstack([rows[:, None], near, drawn]))
    stands_for = torch.zeros(candidates.shape[1])
    stands_for[-RANDOM_NEGATIVES:] = np.log(len(vectors) / RANDOM_NEGATIVES)  # the log Q correction
    parts = torch.cat([guesses[:, None], clues], dim=1)  # (words, 1 + clues, dimensions)
    directions = torch.from_numpy(vectors.directions)
    pieces = zip(parts.split(256), candidates.split(256), strict=True)
    scores = torch.cat([some @ directions[own].mT for some, own in pieces])  # (words, 1 + clues, candidates)
    weights = torch.zeros(2, clues.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([weights], 0.03)
    for _ in range(STEPS):
        lengths = mixed(guesses, clues, log_shots, weights).norm(dim=1, keepdim=True).clamp(min=1e-6)
        cosines = mixed(scores[:, 0], scores[:, 1:], log_shots, weights) / lengths
        log_chance = (INVERSE_TEMPERATURE * cosines + stands_for).log_softmax(dim=1)[:, 0]
        optimiser.zero_grad()
        (-(0.3 * log_chance).exp().mean()).backward()  # Generalised cross-entropy: hopeless words count little.
        optimiser.step()
    return weights.detach().numpy()


def _scales(clues: Tensor) -> Tensor:
    return 1 / clues.norm(dim=-1).mean(dim=0).clamp(min=1e-6)


def fit_evidence(model: WordsPredictor, reader: ContextReader, data: TrainingData, judges: HeldOut) -> EncoderEvidence:
    """Call inside `reader.in_bulk`."""
    evidence = _unweighted(reader, data, model.settings.seed)
    by_k = [judges.episodes(k, model.window) for k in judges.shots if k <= MOST_READ]
    guesses = [F.normalize(torch.from_numpy(model.predict(each, method=model.method)), dim=1) for each in by_k]
    clues, log_shots = (torch.cat(parts) for parts in zip(*map(evidence.read, by_k), strict=True))
    evidence.scales[:ENCODER_CLUES] = _scales(clues)
    clues = clues * _scales(clues)[:, None]
    rows = np.tile(judges.rows, len(by_k))
    evidence.likeness = fit_weights(torch.cat(guesses), clues[:, LIKENESS_CLUES], log_shots, rows, model.vectors)
    alike = mixed(torch.cat(guesses), clues[:, LIKENESS_CLUES], log_shots, torch.from_numpy(evidence.likeness))
    rivals = torch.cat([evidence.rivals(*pair) for pair in zip(alike.split(len(judges)), by_k, strict=True)])
    evidence.scales[ENCODER_CLUES:] = _scales(rivals)
    clues = torch.cat([clues, rivals * _scales(rivals)[:, None]], dim=1)
    evidence.weights = fit_weights(torch.cat(guesses), clues, log_shots, rows, model.vectors)
    return evidence
