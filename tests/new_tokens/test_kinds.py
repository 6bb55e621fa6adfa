"""Every kind of encoder gets its tokens, and is then loaded by its own library."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from safetensors.torch import load_file

import fewword
from fewword.formats.atomic_output import folder_digest
from fewword.tokens.candidates import WordCorpus
from fewword.words.neighbours import neighbours_in
from tests.tiny_encoders import MAKERS

TRANSFORMERS = ["WordPiece", "byte-level BPE", "Unigram"]
OLD_TEXTS = ["bakak zorblats unzorblat quuxquux zorblat2.", "Nothing  new here: [MASK], <mask>"]


@pytest.fixture
def extend(cli, files, tiny_encoder, tmp_path):
    def run(kind, *options, words=("zorblat", "quux"), out=tmp_path / "out", more=()):
        (tmp_path / "words.txt").write_text("\n".join(words))
        listed = ("--words", tmp_path / "words.txt") if words else ()
        encoder = tiny_encoder(kind) if kind in MAKERS else kind
        arguments = (files / "new.txt", "--encoder", encoder, "--reader", "none", "--steps", 2, "--json", "--out", out)
        ran = cli("words", "extend", *more, *arguments, *listed, *options)
        ran.table = {row["word"]: row for row in json.loads(ran.out or "[]")}
        ran.folder = out
        return ran

    return run


def embedder(kind, folder):
    if kind == "model2vec":
        from model2vec import StaticModel

        return StaticModel.from_pretrained(folder).encode
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder)).encode


@pytest.mark.parametrize("kind", MAKERS)
def test_only_a_text_with_a_new_word_changes(extend, tiny_encoder, kind):
    before = embedder(kind, tiny_encoder(kind))
    after = embedder(kind, extend(kind).folder)
    assert np.array_equal(before(OLD_TEXTS), after(OLD_TEXTS))
    assert not np.allclose(before(["bakak zorblat."]), after(["bakak zorblat."]), atol=1e-3)


@pytest.mark.parametrize("kind", MAKERS)
def test_a_new_token_lies_among_the_words_of_its_topic(extend, language, kind):
    zorblat, quux = neighbours_in(["zorblat", "quux"], extend(kind).folder, None, 5)
    assert language.share_in_topic([near["word"] for near in zorblat["neighbours"]], 3) >= 0.8
    assert language.share_in_topic([near["word"] for near in quux["neighbours"]], 9) >= 0.8


@pytest.mark.parametrize("kind", TRANSFORMERS)
def test_a_new_word_is_one_token_in_any_place_and_spelling(extend, tiny_encoder, language, kind):
    old = transformers.AutoTokenizer.from_pretrained(tiny_encoder(kind))
    new = transformers.AutoTokenizer.from_pretrained(extend(kind).folder)
    known = language.topics[0, 0]
    ids = new.encode(f"zorblat {known} Zorblat quux", add_special_tokens=False)
    assert [number >= len(old) for number in ids] == [True, False, True, True]


@pytest.mark.parametrize("kind", TRANSFORMERS)
def test_the_head_and_every_old_weight_stay_as_they_were(extend, tiny_encoder, kind):
    folder = extend(kind).folder
    old = load_file(tiny_encoder(kind) / "model.safetensors")
    new = load_file(folder / "model.safetensors")
    assert new.keys() == old.keys()
    tokens = len(transformers.AutoTokenizer.from_pretrained(tiny_encoder(kind)))
    for name, weight in old.items():
        assert new[name].dtype == weight.dtype
        assert torch.equal(new[name][: min(len(weight), tokens)], weight[:tokens]), name
    ids = torch.tensor([[7, 8, 9]])
    before = transformers.AutoModelForMaskedLM.from_pretrained(tiny_encoder(kind))(ids).logits
    after = transformers.AutoModelForMaskedLM.from_pretrained(folder)(ids).logits
    assert torch.equal(after.argmax(dim=-1), before.argmax(dim=-1))
    assert after.shape[-1] > before.shape[-1]


def test_a_listed_word_is_added_even_where_it_may_not_help(extend, language):
    ran = extend("model2vec", words=["absent", "C++", "zorblat", language.topics[0, 0]])
    assert [word for word, row in ran.table.items() if row["added"]] == ["absent", "c++", "zorblat"]
    assert "Added absent, c++ as listed, though it may not help: it is not in the corpus" in ran.err
    assert "1 listed words that are tokens already" in ran.err


def test_a_word_with_no_context_is_left_out_with_its_reason(extend, tmp_path):
    (tmp_path / "alone.txt").write_text("blorvex\n\nblorvex !\n")
    table = extend("model2vec", words=(), more=[tmp_path / "alone.txt"]).table
    assert table["zorblat"]["added"]
    assert not table["blorvex"]["added"]
    assert table["blorvex"]["reason"] == "it has too few contexts to guess from"
    assert "once" not in table


def test_the_same_input_gives_the_same_folder_and_may_replace_it(extend):
    first = folder_digest(extend("WordPiece").folder)
    assert folder_digest(extend("WordPiece").folder) == first


def test_an_extended_encoder_can_be_extended_again(extend, tmp_path):
    first = extend("WordPiece", words=["zorblat"]).folder
    second = extend(first, out=tmp_path / "second")
    assert list(second.table) == ["quux"]
    assert np.array_equal(fewword.load(first).encode("zorblat"), fewword.load(second.folder).encode("zorblat"))


def test_nothing_of_the_users_is_overwritten(extend, tiny_encoder, tmp_path):
    extend("model2vec", out=tiny_encoder("model2vec")).refused("would overwrite the input")
    (extend("model2vec").folder / "notes.md").write_text("mine")
    extend("model2vec").refused("already holds notes.md")
    assert (tmp_path / "out/notes.md").read_text() == "mine"


def test_a_damaged_folder_is_refused(extend):
    folder = extend("model2vec").folder
    (folder / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(fewword.InputError, match=r"model\.safetensors: damaged"):
        fewword.load(folder)


def test_an_encoder_with_code_of_its_own_is_refused(extend, tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder("WordPiece"), tmp_path / "own")
    (folder / "modules.json").write_text(json.dumps([{"path": "", "type": "own.Module"}]))
    extend(folder).refused("own.Module is the model's own code")


def test_options_for_vector_files_are_refused(extend, tmp_path):
    extend("model2vec", "--new-only").refused("for vector files")
    extend("model2vec", out=tmp_path / "plus.vec").refused("names a vector file")


def test_a_listed_phrase_or_name_with_punctuation_is_counted():
    sentences = ["The FX-9 leaks near the heat exchanger.", "An fx-9, or an FX-90?", "FX-9 or FX-9.", "Heat it."]
    counts = WordCorpus(pl.Series(sentences)).mentions(["fx-9", "heat exchanger", "heat", "c++"])
    assert counts.tolist() == [4, 1, 2, 0]


def test_the_table_counts_a_listed_phrase(extend, language):
    phrase = " ".join(language.sentences(3, 6, "Zorblat")[0].lower().split()[2:4])
    row = extend("model2vec", words=[phrase]).table[phrase]
    assert row["count"] == row["contexts_used"] > 0
