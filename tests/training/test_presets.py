"""The papers' presets: their settings, their stopping rules, and the choice of device."""

import pytest
import torch
from torch import nn

from fewword.devices import Dropout, choose_device, on_device
from fewword.errors import InputError
from fewword.sentences.settings import EncoderSettings
from fewword.training.loop import Budget, Stopping, run_training
from fewword.words.fit.fit_model import PAPER_STOPPING


def test_a_preset_fills_in_what_the_user_has_not_changed():
    settings = EncoderSettings(preset="paper", width=64).with_preset()
    assert (settings.width, settings.word_width, settings.objective) == (64, 620, "decode")
    assert EncoderSettings(width=64).with_preset().objective == "contrastive"


def test_hice_halves_its_rate_after_five_poor_epochs_and_ends_under_a_hundredth():
    assert [PAPER_STOPPING.rate_share([1.0] + [0.5] * poor) for poor in (4, 5, 10, 34, 35)] == [1, 0.5, 0.25, 1 / 64, 0]


def test_training_stops_early_and_goes_back_to_its_best_epoch():
    network = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(network.weight)
    progress = run_training(
        network,
        [torch.optim.SGD(network.parameters(), 1.0)],
        lambda step, _: step,
        lambda _: -network.weight.sum(),  # Each step adds the rate to the weight.
        Budget(1_000),
        label="test",
        validate=lambda: {"score": -abs(network.weight.item() - 6)},
        keep_best="score",
        stopping=Stopping(epoch=2, cut=0.5, is_cut_after=lambda epochs: epochs > 1, patience=3),
    )
    assert [point["score"] for point in progress.curve] == [-4, -2, 0, -2, -4, -5]
    assert network.weight.item() == 6


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(100_001))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(0.3).eval()(torch.ones(9)).tolist() == [1] * 9


def test_a_named_device_overrides_the_automatic_choice(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with on_device("cpu"):
        assert choose_device().type == "cpu"
    assert choose_device().type == "cuda"
    with pytest.raises(InputError, match="cuda:99 is not here"), on_device("cuda:99"):
        pass


@pytest.mark.parametrize("kind", ["words", "sentences"])
def test_a_wrong_device_is_refused(cli, files, tmp_path, kind):
    cli(kind, "train", files / "corpus.txt", "--device", "gpu", "--out", tmp_path / "m").refused("device", "'gpu'")
