"""Training the encoder on neighbouring sentences, and then expanding its vocabulary."""

import logging

import numpy as np
import torch
from torch import Tensor, nn

from fewword.lookup import Lookup
from fewword.sentences.data.pairs import Pairs
from fewword.sentences.evaluate.next_sentence import reciprocal_ranks
from fewword.sentences.fit.objectives import Contrastive, Decoders
from fewword.sentences.model.inputs import Batch, Inputs, Reader
from fewword.sentences.predictor import Predictor
from fewword.sentences.settings import EncoderSettings
from fewword.text.store import TokenStore
from fewword.training import peers
from fewword.training.devices import choose_device
from fewword.training.loop import Budget, OnMetrics, run_training
from fewword.training.optimisers import Muon

log = logging.getLogger(__name__)

WORDS_SPEED = 3
WEIGHT_DECAY = 0.02
RIDGE = 1e-3
SETTLING_SENTENCES = 4_096


def _base_vectors(reader: Reader) -> Tensor:
    return torch.from_numpy(reader.lookup.directions(reader.lookup.rows(reader.vocabulary)[0]))


@torch.no_grad()
def new_model(settings: EncoderSettings, reader: Reader) -> Predictor:
    """Its words start at their base vectors, carried to its own width by a random map if that differs."""
    torch.manual_seed(settings.seed)
    model, base = Predictor(settings, reader), _base_vectors(reader)
    for encoder in model.encoders:
        rows, columns = encoder.expansion.shape
        start = torch.eye(rows) * rows**0.5 if rows == columns else torch.randn(rows, columns)
        encoder.words.weight.copy_(nn.functional.pad(base @ start, (0, 0, 1, 0)))
        encoder.expansion.copy_(start * settings.expansion)
    model.network.to(choose_device())
    return model


@torch.no_grad()
def expand_vocabulary(model: Predictor) -> None:
    """Fit the map from base vectors to learned ones on the words with both; on the rarer half, if many."""
    base = _base_vectors(model.reader)
    shared = base.any(dim=1).nonzero()[:, 0]
    shared = shared[len(shared) // 2 :] if len(shared) > 20 * base.shape[1] else shared
    known = base[shared].double()
    for encoder in model.encoders:
        words, start = encoder.words.weight.cpu().double(), encoder.expansion.cpu().double()
        missed = words[shared + 1] - words[0] - known @ start  # with few words, the map stays near its start
        gram = known.T @ known + RIDGE * max(len(known), 1_000) * torch.eye(known.shape[1]) / known.shape[1]
        encoder.expansion.copy_(start + torch.linalg.solve(gram, known.T @ missed))


@torch.no_grad()
def pull_back(model: Predictor) -> None:
    """Keep a share of what was learned: training forgets what does not tell neighbours apart, and tasks need it."""
    start = new_model(model.settings, model.reader).network.state_dict()
    for name, weights in model.network.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(start[name], 1 - model.settings.learned_share)


@torch.no_grad()
def settle(model: Predictor, inputs: Inputs, pairs: Pairs) -> None:
    """Fix each unit's mean and spread on a sample of the training text, and leave training mode."""
    sentences = np.random.default_rng(model.settings.seed).choice(pairs.train, SETTLING_SENTENCES)
    batch = inputs.batch(sentences, model.device, most=200)
    for encoder in model.encoders:
        encoder.norm.momentum = 1.0
        encoder.train()(batch, encoder.embed(batch))
    model.network.eval()


def untrained(store: TokenStore, pairs: Pairs, lookup: Lookup, settings: EncoderSettings) -> Predictor:
    """The same encoder at its random start: a strong baseline."""
    model = new_model(settings, Reader.fit(store, lookup, settings.vocabulary))
    settle(model, model.reader.read(store, infer=False), pairs)
    return model


def _optimisers(model: Predictor, objectives: nn.ModuleList) -> list[torch.optim.Optimizer]:
    rate, tables = model.settings.learning_rate, [encoder.words.weight for encoder in model.encoders]
    named = [*model.network.named_parameters(), *objectives.named_parameters()]
    matrices = [each for name, each in named if each.ndim == 2 and ".words." not in name and ".softmax." not in name]
    rest = [each for name, each in named if each.ndim == 1 or ".softmax." in name]
    groups = [{"params": tables, "lr": rate * WORDS_SPEED}, {"params": rest, "lr": rate}]
    return [torch.optim.Adam(groups, fused=True), Muon(matrices, rate, WEIGHT_DECAY)]


def fit(
    store: TokenStore, pairs: Pairs, lookup: Lookup, settings: EncoderSettings, on_metrics: OnMetrics | None = None
) -> Predictor:
    model = new_model(settings, Reader.fit(store, lookup, settings.vocabulary))
    inputs, words = model.reader.read(store, infer=False), len(model.reader.vocabulary)
    objectives = nn.ModuleList(
        Decoders(settings, words, each.word_width, each.width)
        if settings.objective == "decode"
        else Contrastive(settings, each.width)
        for each in model.encoders
    ).to(model.device)
    long = int((np.diff(store.sentences)[pairs.train] > settings.max_tokens).sum())
    log.info(
        "Training on %s pairs of neighbouring sentences. Training alone reads %s long ones only to their token %d.",
        *(f"{count:,}" for count in (len(pairs.train), long)),
        settings.max_tokens,
    )

    team = peers.current()

    def draw(step: int, _: float) -> tuple[Batch, Batch, Tensor]:
        rng = np.random.default_rng([settings.seed, step])
        sentences, places = pairs.draw(rng, settings.batch_size, settings.run_length)
        batch = own = inputs.batch(sentences, model.device, settings.max_tokens)
        if team.count > 1:
            longest_first = sentences[batch.places.argsort().cpu().numpy()]
            own = inputs.batch(longest_first[team.own(len(sentences))], model.device, settings.max_tokens)
        return batch, own, batch.places[torch.from_numpy(places).to(model.device)]

    def loss_of(drawn: tuple[Batch, Batch, Tensor]) -> Tensor:
        (batch, own, places), losses = drawn, []
        for encoder, objective in zip(model.encoders, objectives, strict=True):
            forms = encoder.embed(batch)
            if own is batch:
                features = encoder.features(batch, forms)
            else:
                features = team.gathered(encoder.features(own, encoder.embed(own)), len(batch.places))
            losses.append(objective(encoder.standardised(features), places, batch, forms))
        return torch.stack(losses).sum() / team.count

    def validate() -> dict[str, float]:
        some = pairs.held_out[::4]
        queries, answers = (model.vectors_of(inputs, some + side) for side in (0, 1))
        return {"mrr_among_a_quarter": float(reciprocal_ranks(queries, answers, some).mean())}

    history = run_training(
        nn.ModuleList([model.network, objectives]),
        _optimisers(model, objectives),
        draw,
        loss_of,
        Budget(settings.steps_for(len(pairs.train)), settings.minutes),
        label="sentences",
        validate=validate if len(pairs.held_out) else dict,
        on_metrics=on_metrics,
    )
    if settings.expansion:
        expand_vocabulary(model)
    pull_back(model)
    settle(model, inputs, pairs)
    log.info("Trained for %s steps in %.0f seconds.", f"{history.steps:,}", history.seconds)
    model.facts = {"pairs": len(pairs.train), "steps": history.steps, "curve": history.curve}
    return model
