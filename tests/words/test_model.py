import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fewword.devices import choose_device
from fewword.text.token_store import TokenStore
from fewword.training.loop import Budget, make_optimisers, orthogonalised, run_training
from fewword.training.maml import meta_loss
from fewword.vectors.neighbours import nearest, ranks
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import PADDING, Episodes, Text, spell
from fewword.words.data.episodes import TrainingData
from fewword.words.fit.batches import EpisodeBatch, EpisodeSampler
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.model.inference import build_network, run_network
from fewword.words.settings import TrainSettings

TINY = Vectors([f"w{n}" for n in range(30)], np.random.default_rng(0).normal(size=(30, 6)).astype(np.float32))
SHAPES = {
    "narrow": {"width": 4, "heads": 2, "hidden": 5},
    "narrow with self-attention": {"width": 4, "heads": 2, "hidden": 5, "layers": 1},
    "paper": {"architecture": "paper", "heads": 4, "layers": 1, "loss": "cosine"},
}
NETWORKS = {
    name: build_network(TrainSettings(window=3, **shape), TINY, np.arange(30.0)) for name, shape in SHAPES.items()
}


def random_contexts(rng, count):
    windows = rng.integers(-2, 30, (count, 6))
    windows[:, 0][rng.random(count) < 0.5] = PADDING
    windows[:, 3] = rng.integers(30, size=count)
    return windows


@pytest.mark.parametrize("name", NETWORKS)
@given(counts=st.lists(st.integers(1, 35), min_size=1, max_size=4), seed=st.integers(0, 999))
def test_neither_order_nor_padding_nor_the_batch_matters(name, counts, seed):
    rng = np.random.default_rng(seed)
    words = ["one", "a much longer phrase than the others", "", "ñandú"]
    contexts = [random_contexts(rng, count) for count in counts]
    together = Episodes(words[: len(counts)], np.concatenate(contexts), np.cumsum([0, *counts]))
    for word, own, vector in zip(words, contexts, run_network(NETWORKS[name], together, True), strict=False):
        padded = np.pad(rng.permutation(own), ((0, 0), (5, 5)), constant_values=PADDING)
        assert run_network(NETWORKS[name], Episodes.even([word], padded[None]), True)[0] == pytest.approx(
            vector, abs=1e-4
        )


def test_padding_is_hidden_from_self_attention():
    network = build_network(TrainSettings(window=3, **SHAPES["paper"]), TINY, np.arange(30.0))
    windows = torch.tensor([[[PADDING, 4, 5, 6, PADDING, PADDING]]])
    with torch.no_grad():
        before = network(windows)
        network.position[[0, 4, 5]] += torch.randn(3, 6)
        assert torch.allclose(network(windows), before, atol=1e-5)


def test_many_contexts_cost_in_proportion():
    network = NETWORKS["narrow"]
    sizes = []
    with network.aggregator.register_forward_hook(lambda module, inputs, output: sizes.append(inputs[0].shape[:2])):
        run_network(network, Episodes.even(["w"], random_contexts(np.random.default_rng(0), 5_003)[None]), False)
    assert sum(groups * shots for groups, shots in sizes) == 5_003
    assert max(shots for _, shots in sizes) == 10


def test_spelling_matters_only_when_asked_for():
    windows = random_contexts(np.random.default_rng(0), 2)[None].repeat(3, axis=0)
    episodes = Episodes.even(["cello", "violin", ""], windows)
    spelt, alone = (run_network(NETWORKS["narrow"], episodes, spelling) for spelling in (True, False))
    assert not np.allclose(spelt[0], spelt[1])
    assert np.allclose(alone[0], alone[1])
    assert np.allclose(spelt[2], alone[2])


@pytest.mark.parametrize("name", SHAPES)
def test_the_maml_update_matches_a_numerical_gradient(name):
    settings = TrainSettings(window=3, spelling=False, sharpness=3.0, **SHAPES[name])
    rng = np.random.default_rng(1)
    loss = EpisodeLoss(build_network(settings, TINY, np.arange(30.0)), TINY, settings).double()
    weights = list(loss.parameters())
    rate = 0.05

    def batch():
        windows = random_contexts(rng, 8).reshape(4, 2, 6)
        arrays = windows, np.zeros((4, 2), bool), spell(["w"] * 4), rng.integers(30, size=4), np.arange(9)
        return EpisodeBatch(*map(torch.from_numpy, arrays))

    source = [batch(), batch()]
    new = batch()
    start = torch.nn.utils.parameters_to_vector(weights).detach()

    def flat_gradient(value):
        return torch.cat([slope.flatten() for slope in torch.autograd.grad(value, weights, materialize_grads=True)])

    def after_inner_steps(point):
        """The paper's equations, written out with plain in-place steps."""
        for each in source:
            torch.nn.utils.vector_to_parameters(point, weights)
            point = point - rate * flat_gradient(loss(each))
        torch.nn.utils.vector_to_parameters(point, weights)
        return loss(new)

    exact, first_order = (flat_gradient(meta_loss(loss, source, new, rate, order)) for order in (True, False))
    for direction in torch.from_numpy(rng.normal(size=(5, len(start)))):
        ahead, behind = (after_inner_steps(start + step * direction).item() for step in (1e-7, -1e-7))
        assert (ahead - behind) / 2e-7 == pytest.approx((exact @ direction).item(), rel=1e-4, abs=1e-6)
    assert torch.allclose(first_order, flat_gradient(after_inner_steps(start)))
    assert not torch.allclose(first_order, exact, atol=1e-3)


@pytest.mark.parametrize("shape", [{"width": 32, "heads": 2, "hidden": 32}, SHAPES["paper"]])
def test_training_learns_a_relation_that_a_mean_cannot(language, shape):
    """Here a word's neighbours come from the topic opposite to its own."""
    matrix = language.vectors.matrix - language.vectors.matrix.mean(axis=0)
    words = language.vectors.words
    vectors = Vectors([*words, *(word + "x" for word in words)], np.vstack([matrix, -matrix]))
    lines = [line.split()[0] + " " + line.split()[1] + "x" for line in language.corpus(300).splitlines()]
    data = TrainingData.of(Text(TokenStore.of_texts(lines), vectors))
    settings = TrainSettings(window=3, batch_size=64, negatives=64, **shape)
    test = data.held_out("test")
    network = build_network(settings, vectors, data.text.row_counts)

    def median_rank():
        return np.median(ranks(run_network(network, test.episodes(4, 3), False), test.rows, vectors))

    assert median_rank() > 500
    optimisers = make_optimisers(network.matrices(), network.parameters(), 0.03, 0.0)
    draw = EpisodeSampler(data, settings).draw
    loss = EpisodeLoss(network, vectors, settings).to(choose_device())
    history = run_training(network, optimisers, draw, loss, Budget(150), label="test")
    assert median_rank() < 40
    assert [point["step"] for point in history.curve] == list(range(15, 151, 15))


def test_orthogonalising_evens_the_singular_values():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.2, 3, 12)
    values = torch.linalg.svdvals(orthogonalised(matrix).float())
    assert values.min() > 0.6
    assert values.max() < 1.3


@pytest.mark.parametrize("top", [1, 10, 100])
def test_the_nearest_words_and_the_ranks_are_exact(top):
    rng = np.random.default_rng(0)
    vectors = Vectors(list(map(str, range(4_007))), rng.normal(size=(4_007, 8)).astype(np.float32))
    queries = vectors.matrix[-50:]
    own = np.arange(4_007 - 50, 4_007)
    cosines = vectors.directions[own] @ vectors.directions.T
    order = np.argsort(-cosines)
    assert np.array_equal(nearest(queries, vectors, top=top)[0], order[:, :top])
    assert np.array_equal(nearest(queries, vectors, own, top)[0], order[:, 1 : top + 1])
    assert (ranks(queries, order[:, top], vectors) == top + 1).all()
