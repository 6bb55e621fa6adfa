"""A pretrained encoder that reads the contexts beside HiCE."""

import json
import shutil

import numpy as np
import pytest
import torch

import fewword
from fewword.pretrained.substitutes import ContextReader
from fewword.text.tokeniser import Rules
from fewword.words.data.mentions import hidden_in
from fewword.words.explain import OCCLUSION, explain


@pytest.fixture(scope="module")
def knowing_encoder(language, tiny_encoder, tmp_path_factory):
    """A masked language model whose state is the mean of a sentence's rows, so it expects words of the same topic."""
    reader = ContextReader.load(str(tiny_encoder("WordPiece")))
    layer = reader.transformer.bert.encoder.layer[0]
    with torch.no_grad():
        layer.attention.self.query.weight.zero_()
        for dense in (layer.attention.self.value, layer.attention.output.dense):
            dense.weight.copy_(3 * torch.eye(16))
        reader.transformer.cls.predictions.transform.dense.weight.copy_(0.3 * torch.eye(16))
        reader.transformer.bert.embeddings.position_embeddings.weight.zero_()
        reader.transformer.bert.embeddings.token_type_embeddings.weight.zero_()
    folder = tmp_path_factory.mktemp("knowing") / "knowing"
    reader.save(folder)
    return folder


@pytest.fixture(scope="module")
def folder(files, knowing_encoder, tmp_path_factory):
    """One step leaves HiCE weak. The encoder is then deleted, since the model must hold its own copy."""
    scratch = tmp_path_factory.mktemp("read")
    encoder = shutil.copytree(knowing_encoder, scratch / "knowing")
    fewword.words.train(
        files / "corpus.txt", scratch / "model", vectors=files / "vectors.txt", encoder=encoder, steps=1
    )
    shutil.rmtree(encoder)
    return scratch / "model"


def test_the_word_its_slot_and_its_stem_are_hidden():
    sentence = "The Cello, unlike cellos or a cellar, is a ___."
    assert hidden_in(["cello"], [sentence], Rules()) == [["The ", ", unlike  or a cellar, is a ", "."]]
    assert hidden_in(["heart_attack", "C++"], ["A heart-attack!", "C++ or C"]) == [["A ", "!"], ["", " or C"]]


def test_the_encoder_is_kept_only_for_a_clear_gain(folder):
    facts = json.loads((folder / "model.json").read_text())["facts"]["encoder"]
    assert facts["name"] == "knowing"
    assert facts["used"]
    assert facts["gain"][1] > 0
    assert str(folder.parent) not in (folder / "model.json").read_text()
    assert "transformers" in fewword.load(folder).requirements


def test_neither_order_nor_company_changes_a_vector(folder, language):
    model = fewword.load(folder)
    sentences = language.sentences(3, 9, "zorblat")
    alone = model.infer("zorblat", sentences)
    _, together = model.infer_many([("quux", language.sentences(9, 2, "quux")), ("zorblat", sentences[::-1])])
    assert together.vector == pytest.approx(alone.vector, abs=1e-3)
    assert language.share_in_topic(model.infer("zorblat", sentences, placed=True).neighbours, 3) >= 0.8


def test_the_encoder_reads_punctuation_that_tokens_leave_out(folder, language):
    model = fewword.load(folder)
    (sentence,) = language.sentences(3, 1, "zorblat")
    plain = model.infer("zorblat", [sentence]).vector
    assert not np.allclose(plain, model.infer("zorblat", [f"... {sentence}.."]).vector, atol=1e-4)


def test_extend_reads_with_the_models_own_encoder(cli, files, folder, language, tmp_path):
    ran = cli("words", "extend", files / "new.txt", "--model", folder, "--out", tmp_path / "plus.txt", "--json")
    assert language.share_in_topic(json.loads(ran.out)[0]["neighbours"], 3) >= 0.8
    again = cli("words", "extend", files / "new.txt", "--model", folder, "--encoder", "x", "--out", tmp_path / "b.txt")
    again.refused("brings its own encoder")


def test_the_explanation_includes_the_encoder(folder, language):
    explanation = explain(fewword.load(folder).predictor, "zorblat", language.sentences(3, 2, "zorblat"))
    assert explanation["method"].endswith("with the encoder")
    assert "with the encoder" not in explanation["others"]
    assert explanation["shading"] == OCCLUSION
    tokens = [token for sentence in explanation["sentences"] for token in sentence["tokens"]]
    assert [token["text"] for token in tokens if token["slot"]] == ["zorblat", "zorblat"]
    assert max(token["weight"] for token in tokens) == 1
