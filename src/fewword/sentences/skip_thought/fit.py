"""Trains the GRU on neighbouring sentences, by a contrastive loss or its decoders, and then expands its vocabulary."""

import logging
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.devices import choose_device
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.decoders import Decoders
from fewword.sentences.skip_thought.encoder import GRUEncoder
from fewword.sentences.skip_thought.inputs import PackedBatch, SentenceInputs, SentenceReader
from fewword.sentences.skip_thought.pairs import Pairs, reciprocal_ranks
from fewword.sentences.skip_thought.predictor import GRUPredictor
from fewword.text.token_store import TokenStore
from fewword.training import data_parallel
from fewword.training.linear_models import ridge
from fewword.training.loop import Budget, Muon, OnMetrics, run_training
from fewword.words.lookup import Lookup

log = logging.getLogger(__name__)

HEAD_WIDTH = 256

WORDS_SPEED = 3  # the word vectors' learning rate, as a multiple of the others'
WEIGHT_DECAY = 0.02
RIDGE = 1e-3
SETTLING_SENTENCES = 4_096
PAIRS_A_CHECK = 128
PAPER_CLIP = 10.0


class Contrastive(nn.Module):
    """Quick-Thoughts (Logeswaran & Lee 2018): a symmetric InfoNCE loss on neighbours, with in-batch negatives.

    It is applied twice: to the vectors themselves, whose cosine search uses; and to two projection heads, for the
    earlier and the later sentence, so that the vector also keeps what differs between neighbours.
    """

    def __init__(self, settings: EncoderSettings, width: int) -> None:
        super().__init__()
        self.sharpness = settings.sharpness
        self.heads = nn.Linear(width, 2 * HEAD_WIDTH)

    def _choice(self, before: Tensor, after: Tensor, pairs: Tensor) -> Tensor:
        logits = (functional.normalize(before, dim=1) @ functional.normalize(after, dim=1).T).float() * self.sharpness
        logits = logits.fill_diagonal_(-torch.inf)
        first, second = pairs
        return functional.cross_entropy(logits[first], second) + functional.cross_entropy(logits.T[second], first)

    def forward(self, vectors: Tensor, pairs: Tensor, batch: PackedBatch, forms: Tensor) -> Tensor:
        before, after = self.heads(vectors).chunk(2, dim=1)
        return (self._choice(vectors, vectors, pairs) + self._choice(before, after, pairs)) / 4


def _base_vectors(reader: SentenceReader) -> Tensor:
    return torch.from_numpy(reader.lookup.directions(reader.lookup.rows(reader.vocabulary)[0]))


@torch.no_grad()
def new_model(settings: EncoderSettings, reader: SentenceReader) -> GRUPredictor:
    """The embeddings start at the base vectors, through a random projection if the widths differ."""
    torch.manual_seed(settings.seed)
    model = GRUPredictor(settings, reader)
    base = _base_vectors(reader)
    for encoder in model.encoders:
        rows, columns = encoder.expansion.shape
        start = torch.eye(rows) * rows**0.5 if rows == columns else torch.randn(rows, columns)
        encoder.words.weight.copy_(nn.functional.pad(base @ start, (0, 0, 1, 0)))
        if settings.expansion:
            encoder.expansion.copy_(start)
    model.network.to(choose_device())
    return model


def starting_decoders(model: GRUPredictor, encoder: GRUEncoder) -> Decoders:
    decoders = model.new_decoders(encoder)
    decoders.start_at(_base_vectors(model.reader))
    return decoders


@torch.no_grad()
def expand_vocabulary(model: GRUPredictor) -> None:
    """Ridge regression from base vectors to learned ones, on the words with both; on the rarer half, if many."""
    base = _base_vectors(model.reader)
    shared = base.any(dim=1).nonzero()[:, 0]
    if len(shared) > 20 * base.shape[1]:
        shared = shared[len(shared) // 2 :]
    penalty = RIDGE * max(len(shared), 1_000) / base.shape[1]
    for encoder in model.encoders:
        learned = encoder.words.weight.cpu()
        start = encoder.expansion.cpu().numpy()  # With few words, the map stays near this.
        weights = ridge(base[shared].numpy(), (learned[shared + 1] - learned[0]).numpy(), penalty, start)
        encoder.expansion.copy_(torch.from_numpy(weights))


@torch.no_grad()
def pull_back(model: GRUPredictor) -> None:
    """Interpolate the weights with their initial values (as in WiSE-FT): training forgets what other tasks need."""
    start = new_model(model.settings, model.reader).network.state_dict()
    for name, weights in model.network.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(start[name], 1 - model.settings.learned_share)


@torch.no_grad()
def settle(model: GRUPredictor, inputs: SentenceInputs, pairs: Pairs) -> None:
    """Set the batch-norm statistics from a sample of the training text, and switch to eval mode."""
    sentences = np.random.default_rng(model.settings.seed).choice(pairs.train, SETTLING_SENTENCES)
    batch = inputs.batch(sentences, model.device, most=200)
    for encoder in model.encoders:
        encoder.norm.momentum = 1.0
        encoder.train()(batch)
    model.network.eval()


def untrained(store: TokenStore, pairs: Pairs, lookup: Lookup, settings: EncoderSettings) -> GRUPredictor:
    """The same encoder at its random start: a strong baseline."""
    model = new_model(settings, SentenceReader.fit(store, lookup, settings.vocabulary))
    settle(model, model.reader.read(store, infer=False), pairs)
    return model


def optimisers_of(model: GRUPredictor, objectives: nn.ModuleList) -> list[torch.optim.Optimizer]:
    """Adam trains the word vectors, the biases and the softmax. Muon trains the other matrices, if it is chosen."""
    rate = model.settings.learning_rate
    if model.settings.optimiser == "adam":
        return [torch.optim.Adam([*model.network.parameters(), *objectives.parameters()], rate, fused=True)]
    tables = [encoder.words.weight for encoder in model.encoders]
    named = [*model.network.named_parameters(), *objectives.named_parameters()]
    matrices = [each for name, each in named if each.ndim == 2 and ".words." not in name and ".softmax." not in name]
    rest = [each for name, each in named if each.ndim == 1 or ".softmax." in name]
    groups = [{"params": tables, "lr": rate * WORDS_SPEED}, {"params": rest, "lr": rate}]
    return [torch.optim.Adam(groups, fused=True), Muon(matrices, rate, WEIGHT_DECAY)]


@torch.no_grad()
def perplexity(
    model: GRUPredictor,
    decoders: Decoders,
    inputs: SentenceInputs,
    firsts: np.ndarray,
    given: Callable[[Tensor], Tensor] = Tensor.clone,
) -> float:
    """Of the words of the sentence after each of `firsts`. `given` may change the vectors that the decoder gets."""
    encoder = model.encoders[0]
    surprise = 0.0
    words = 0
    for some in np.array_split(firsts, 1 + len(firsts) // PAIRS_A_CHECK):
        batch = inputs.batch(np.concatenate([some, some + 1]), model.device, model.settings.max_tokens)
        losses = decoders.losses(given(encoder(batch)), batch.places.view(2, -1), batch, encoder.embed(batch))
        count = int((inputs.lengths(some + 1).clip(max=model.settings.max_tokens) + 1).sum())
        surprise += losses[0].item() * count
        words += count
    return math.exp(surprise / words)


def fit(
    store: TokenStore, pairs: Pairs, lookup: Lookup, settings: EncoderSettings, on_metrics: OnMetrics | None = None
) -> GRUPredictor:
    model = new_model(settings, SentenceReader.fit(store, lookup, settings.vocabulary))
    inputs = model.reader.read(store, infer=False)
    objectives = nn.ModuleList()
    for encoder in model.encoders:
        if settings.objective == "decode":
            objectives.append(starting_decoders(model, encoder))
        else:
            objectives.append(Contrastive(settings, encoder.width))
    objectives.to(model.device)
    too_long = (inputs.lengths(pairs.train) > settings.max_tokens).sum()
    log.info(
        f"Training on {len(pairs.train):,} pairs of neighbouring sentences. "
        f"Training alone reads {too_long:,} long ones only to their token {settings.max_tokens}."
    )
    if settings.preset and not (settings.steps or settings.minutes):
        log.info("The paper's model needs a GPU for days. --minutes or --steps sets a budget instead.")
    team = data_parallel.current()

    def draw(step: int, _: float) -> tuple[PackedBatch, PackedBatch, Tensor]:
        """The whole batch, this process's share of it, and the places of its pairs."""
        rng = np.random.default_rng([settings.seed, step])
        sentences, places = pairs.draw(rng, settings.batch_size, settings.run_length)
        batch = inputs.batch(sentences, model.device, settings.max_tokens)
        share = batch
        if team.count > 1:
            longest_first = sentences[batch.places.argsort().cpu().numpy()]
            share = inputs.batch(longest_first[team.own(len(sentences))], model.device, settings.max_tokens)
        return batch, share, batch.places[torch.from_numpy(places).to(model.device)]

    def loss_of(drawn: tuple[PackedBatch, PackedBatch, Tensor]) -> Tensor:
        batch, share, places = drawn
        losses = []
        for encoder, objective in zip(model.encoders, objectives, strict=True):
            forms = encoder.embed(batch)
            if team.count == 1:
                features = encoder.features(batch, forms)
            else:
                features = team.gathered(encoder.features(share, encoder.embed(share)), len(batch.places))
            losses.append(objective(encoder.standardised(features), places, batch, forms))
        return torch.stack(losses).sum() / team.count

    def validate() -> dict[str, float]:
        firsts = pairs.held_out[::4]
        if len(firsts) == 0:
            return {}
        ranks = reciprocal_ranks(model.vectors_of(inputs, firsts), model.vectors_of(inputs, firsts + 1), firsts)
        metrics = {"mrr_among_a_quarter": float(ranks.mean())}
        if isinstance(objectives[0], Decoders):
            metrics["perplexity"] = perplexity(model, objectives[0], inputs, firsts[: 2 * PAIRS_A_CHECK])
        return metrics

    history = run_training(
        nn.ModuleList([model.network, objectives]),
        optimisers_of(model, objectives),
        draw,
        loss_of,
        Budget(settings.steps_for(len(pairs.train)), settings.minutes),
        label="sentences",
        validate=validate,
        on_metrics=on_metrics,
        clip=PAPER_CLIP if settings.preset else None,
    )
    if settings.keeps_decoder and isinstance(objectives[0], Decoders):
        model.decoder = objectives[0]
        del model.decoder.sides[1]
    if settings.expansion:
        expand_vocabulary(model)
    if settings.learned_share < 1:
        pull_back(model)
    settle(model, inputs, pairs)
    log.info("Trained for %s steps in %.0f seconds.", f"{history.steps:,}", history.seconds)
    model.facts = {"pairs": len(pairs.train), "steps": history.steps, "curve": history.curve}
    return model
