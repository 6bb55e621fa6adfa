"""A network is converted once, checked against torch, and runs in torch if anything is amiss."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from fewword.pretrained import conversion, token_features
from fewword.pretrained.conversion import converted, graphs_of
from fewword.pretrained.graph import EXACT, INT8, Graphs
from fewword.pretrained.token_features import TokenEncoder

PROBES = [[1, 2], [3, 4, 5, 6], [7, 8, 9, 1, 2, 3]]
SEARCH = """
import atexit, sys
from fewword.cli.main import main
atexit.register(lambda: print(sorted({"torch", "transformers"} & sys.modules.keys())))
main()
"""


class Branching(nn.Sequential):
    def forward(self, ids):
        return super().forward(ids if ids.sum().item() % 2 else ids * 0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWWORD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(conversion, "FEWEST_WEIGHTS", 0)
    torch.manual_seed(0)
    return tmp_path / "cache"


def small(kind=nn.Sequential):
    network = kind(nn.Embedding(10, 64), nn.Linear(64, 64)).requires_grad_(False)
    network[0].weight[:, 0] *= 300  # Without smoothing, this channel would leave no levels for the others.
    network[1].weight[:, 0] /= 300
    return network


def test_graphs_agree_with_torch_are_made_once_and_again_after_damage(cache, monkeypatch):
    network = small()
    graphs = graphs_of(network, "", PROBES)
    texts = [[5, 5, 1], [2], [9, 0, 4]]
    wanted = np.concatenate([network(torch.tensor(ids)).numpy() for ids in texts])
    assert np.concatenate(graphs.run(EXACT, texts)) == pytest.approx(wanted, abs=1e-4)
    assert np.concatenate(graphs.run(INT8, texts)) == pytest.approx(wanted, abs=0.15)
    with monkeypatch.context() as patch:
        patch.setattr(conversion, "_export", None)
        assert graphs_of(network, "", PROBES).has(INT8)
    (graphs.folder / INT8).write_bytes(b"damaged")
    assert graphs_of(network, "", PROBES).run(INT8, texts)[1].shape == (1, 64)


def test_what_cannot_be_exported_or_gives_other_values_has_no_graph(cache):
    assert not graphs_of(small(Branching), "", PROBES).has(EXACT)
    other_values = converted(small(), "other", PROBES, lambda: [np.ones((len(ids), 64)) for ids in PROBES])
    assert not other_values.has(EXACT)
    assert Graphs.cached("other").record["graphs"] == []


def test_a_cache_that_cannot_be_written_stops_nothing(cache):
    cache.write_text("a file")
    assert graphs_of(small(), "", PROBES) is None


@torch.no_grad()
def test_a_taggers_encoder_gives_the_same_states_in_either_runtime(cache, tiny_encoder, language, monkeypatch):
    encoder = TokenEncoder.load(str(tiny_encoder("WordPiece")), averaged=2)
    subwords = encoder.subwords([*language.vectors.words[:799], "zorblat"])
    lengths = np.array([5, 15] * 40)
    in_torch = encoder(subwords, lengths)
    monkeypatch.setattr(token_features, "TOKENS_BEFORE_CONVERTING", 0)
    monkeypatch.setattr(encoder, "_read", None)
    assert encoder(subwords, lengths).numpy() == pytest.approx(in_torch.numpy(), abs=1e-4)


def test_a_search_with_the_default_encoder_imports_no_torch(cli, tmp_path):
    (tmp_path / "a.txt").write_text("The kitten sleeps.\nThe pump leaks.\n")
    assert cli("sentences", "index", tmp_path / "a.txt", "--out", tmp_path / "index").code == 0
    command = [sys.executable, "-c", SEARCH, "sentences", "search", "a cat", "--in", tmp_path / "index"]
    _, first, _, imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert "kitten" in first
    assert imported == "[]"
