"""The authors' HiCE, and their MAML."""

import numpy as np
import pytest
import torch
from torch import nn

import fewword
from fewword.text.token_store import TokenStore
from fewword.training.maml import authors_meta_loss
from fewword.vectors.word_vectors import unit
from fewword.words.data.contexts import Text
from fewword.words.data.episodes import TrainingData
from fewword.words.explain import explain
from fewword.words.fit.batches import EpisodeSampler
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.model.inference import build_network
from fewword.words.settings import TrainSettings


def test_the_preset_is_kept_and_ranked_without_the_mean(cli, files, language, tmp_path):
    options = ["--vectors", files / "vectors.txt", "--preset", "paper", "--steps", 10, "--device", "cpu"]
    ran = cli("words", "train", files / "corpus.txt", *options, "--out", tmp_path / "m")
    assert "Using the paper's HiCE" in ran.err
    model = fewword.load(tmp_path / "m")
    sentences = language.sentences(3, 4, "zorb")
    result = model.infer("zorb", sentences)
    assert result.vector @ unit(language.vectors.mean_direction) == pytest.approx(0, abs=1e-4)
    assert model.infer("zorb", sentences[::-1]).vector == pytest.approx(result.vector, abs=1e-4)
    assert result.vector @ model.infer("zorb", language.sentences(3, 4, "zorb", seed=1)).vector > 0
    assert sum(each["weight"] for each in explain(model.predictor, "zorb", sentences)["sentences"]) == pytest.approx(1)


def test_the_preset_refuses_a_corpus_that_is_too_small(cli, files, tmp_path):
    options = ["--vectors", files / "vectors.txt", "--preset", "paper"]
    cli("words", "train", files / "new.txt", *options, "--out", tmp_path / "m").refused("too small")


def test_the_loss_with_spelling_trains_every_weight(language):
    settings = TrainSettings(preset="paper", batch_size=4).with_preset()
    network = build_network(settings, language.vectors, np.ones(len(language.vectors)))
    data = TrainingData.of(Text(TokenStore.of_texts(language.corpus(20).splitlines()), language.vectors))
    EpisodeLoss(network, language.vectors, settings)(EpisodeSampler(data, settings).draw(2)).backward()
    assert (len(network.encoder), len(network.aggregator)) == (2, 2)
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []


class Distance(nn.Module):
    def __init__(self):
        super().__init__()
        self.point = nn.Parameter(torch.zeros(1))

    def forward(self, target):
        return (self.point - target).square().sum()


def test_maml_takes_its_gradient_after_adam_steps_on_the_source():
    """Adam moves by its rate at each step. Four of 0.5 towards a far source pass the new corpus's 1, and reach 2."""
    loss = Distance()
    meta = authors_meta_loss(loss, [([1e6] * 4, 1.0), ([1e6] * 4, 0.0)], rate=0.5)
    (slope,) = torch.autograd.grad(meta, loss.point)
    (fine_tuning,) = torch.autograd.grad((loss(1.0) + loss(0.0)) / 2, loss.point)
    assert (meta.item(), slope.item()) == pytest.approx((2.5, 3.0), abs=1e-3)
    assert fine_tuning.item() == -1
    assert loss.point.item() == 0
