"""A pretrained model is run as its own library and its card say, or it is refused."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import numpy as np
import pytest
import torch
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import fewword
from fewword.pretrained import load
from fewword.pretrained.encoder import open_encoder
from fewword.sentences.api import SentenceEncoder
from fewword.storage.digests import MANIFEST

COMMIT = "a" * 40
TEXT = "abc de"


@pytest.fixture
def copy(tiny_encoder, tmp_path):
    """Gives a copy of the tiny encoder, with these settings for sentence-transformers."""

    def make(name="copy", **settings):
        folder = shutil.copytree(tiny_encoder("sentence-transformers"), tmp_path / name)
        (folder / load.LIBRARY_SETTINGS).write_text(json.dumps(settings))
        return folder

    return make


@pytest.fixture
def built(tiny_encoder, tmp_path):
    """Gives the folder of a model of these modules."""

    def make(*parts):
        SentenceTransformer(modules=list(parts)).save(str(tmp_path / "built"), create_model_card=False)
        return tmp_path / "built"

    torch.manual_seed(0)
    make.transformer = lambda kind="WordPiece": modules.Transformer(str(tiny_encoder(kind)))
    return make


@pytest.fixture
def extend(cli, files, tmp_path):
    def run(encoder):
        (tmp_path / "words.txt").write_text("zorblat")
        options = ("--words", tmp_path / "words.txt", "--reader", "none", "--steps", 2, "--out", tmp_path / "extended")
        return cli("words", "extend", files / "new.txt", "--encoder", encoder, *options)

    return run


def by_role(name):
    predictor = SentenceEncoder.of_any(name).predictor
    return np.concatenate([predictor.encode([TEXT], role) for role in ("query", "document", None)])


def by_library(folder):
    theirs = SentenceTransformer(str(folder))
    calls = (theirs.encode_query, theirs.encode_document, theirs.encode)
    return np.stack([call(TEXT, normalize_embeddings=True) for call in calls])


def remove(folder, pattern):
    for path in folder.glob(pattern):
        path.unlink()


def test_no_command_runs_a_folder_without_its_tokeniser(cli, copy, files, extend, tmp_path):
    folder = copy()
    remove(folder, "tokenizer*")
    (tmp_path / "rows.csv").write_text("text,label\n" + "".join(f"a b {n},{n % 2}\n" for n in range(40)))
    out = ("--out", tmp_path / "out")
    for command in (
        ("sentences", "search", "a", "--in", files / "new.txt", "--model", folder),
        ("sentences", "index", files / "new.txt", "--model", folder, *out),
        ("tagger", "train", tmp_path / "rows.csv", "--encoder", folder, *out),
        ("words", "train", files / "corpus.txt", "--vectors", files / "vectors.txt", "--encoder", folder, *out),
        ("words", "neighbours", "a", "--model", folder),
    ):
        cli(*command).refused(str(folder), "no tokeniser")
    extend(folder).refused("no tokeniser")


@pytest.mark.parametrize(
    ("words", "cause"), [([], "knows no word"), (["A", "a", "b"], "no tokenizer_config.json")], ids=["empty", "cased"]
)
def test_a_tokeniser_that_would_be_guessed_is_refused(copy, words, cause):
    folder = copy()
    remove(folder, "tokenizer*")
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
    for opening in (open_encoder, load.load_tokeniser):
        with pytest.raises(fewword.InputError, match=cause):
            opening(folder)


@pytest.mark.parametrize("name", ["modules.json", "1_Pooling/config.json"])
def test_a_missing_part_is_named(copy, name):
    folder = copy()
    remove(folder, name)
    with pytest.raises(fewword.InputError, match=f"has no {name.split('/')[-1]}"):
        SentenceEncoder.of_any(folder)


def test_a_module_that_is_a_pickle_is_refused(built):
    folder = built(built.transformer(), modules.Pooling(16), modules.Dense(16, 8))
    (folder / "2_Dense/model.safetensors").rename(folder / "2_Dense/pytorch_model.bin")
    with pytest.raises(fewword.InputError, match="safetensors file for its module 2_Dense"):
        SentenceEncoder.of_any(folder)


@pytest.fixture
def snapshot(copy, tmp_path, monkeypatch):
    """`team/tiny` in a cache that has no list of its files, with no network."""
    folder = copy(f"hub/models--team--tiny/snapshots/{COMMIT}")
    (folder.parents[1] / "refs").mkdir()
    (folder.parents[1] / "refs/main").write_text(COMMIT)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return folder


def test_without_a_network_a_whole_cache_serves_and_a_half_filled_one_is_refused(snapshot):
    assert load.pretrained_folder("team/tiny") == snapshot
    remove(snapshot, "tokenizer*")
    with pytest.raises(fewword.InputError, match=r"cached copy has no tokeniser \(tokenizer.json.*hf download"):
        load.pretrained_folder("team/tiny")


def test_a_half_filled_cache_is_filled_from_its_own_revision(snapshot, tiny_encoder, monkeypatch):
    def download(name, files):
        target = snapshot.with_name(files["revision"])
        return shutil.copytree(tiny_encoder("sentence-transformers"), target, dirs_exist_ok=True)

    monkeypatch.setattr(load, "_download", download)
    remove(snapshot, "sentence_bert_config.json")
    assert load.pretrained_folder("team/tiny") == snapshot
    assert (snapshot / "sentence_bert_config.json").is_file()


@pytest.mark.parametrize(("status", "cause"), [(401, "private"), (403, "no access"), (404, "misspelt")])
def test_the_hubs_answer_is_told(status, cause, monkeypatch, tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
        api = huggingface_hub.HfApi(endpoint=f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", api.endpoint)
        with pytest.raises(fewword.InputError, match=f"answered {status}: .*{cause}"):
            load.pretrained_folder("team/secret")
        server.shutdown()


def with_e5s_prompts(folder):
    texts = [f"query: {TEXT}", f"passage: {TEXT}", f"query: {TEXT}"]
    return SentenceTransformer(str(folder)).encode(texts, normalize_embeddings=True)


@pytest.mark.parametrize("sign", ["name", "cache", "card", "weights"])
def test_e5_gets_the_prompts_of_its_card(copy, sign, monkeypatch):
    names = {"name": "multilingual-e5-base", "cache": f"models--intfloat--e5-small-v2/snapshots/{COMMIT}"}
    folder = copy(names.get(sign, "renamed"))
    if sign == "card":
        (folder / "README.md").write_text('Start each text with "query: " or "passage: ".')
    if sign == "weights":
        weights = (folder / "model.safetensors").read_bytes()
        monkeypatch.setitem(load.E5_WEIGHTS, len(weights), hashlib.sha256(weights).hexdigest())
    assert by_role(folder) == pytest.approx(with_e5s_prompts(folder), abs=1e-5)


def test_a_copy_of_e5_keeps_its_prompts_and_its_space(copy, extend, tmp_path):
    folder = copy("e5-small")
    encoder = SentenceEncoder.of_any(folder)
    encoder.save(tmp_path / "saved")
    assert extend(folder).code == 0
    for name in ("saved", "extended"):
        assert by_role(tmp_path / name) == pytest.approx(with_e5s_prompts(folder), abs=1e-5)
    assert fewword.load(tmp_path / "saved").space_id == encoder.space_id
    assert encoder.space_id != SentenceEncoder.of_any(copy("plain")).space_id
    assert open_encoder(folder).embed_words([TEXT])[0].numpy() == pytest.approx(with_e5s_prompts(folder)[2], abs=0.02)


def test_a_model_that_was_saved_without_prompts_is_still_read_without(copy, tmp_path):
    folder = copy()
    SentenceEncoder.of_any(folder).save(tmp_path / "e5-small")
    assert by_role(tmp_path / "e5-small") == pytest.approx(by_library(folder), abs=1e-5)


@pytest.mark.parametrize("prompts", [{"query": "find ", "document": ""}, {"sort": "find "}])
def test_the_default_prompt_is_only_for_texts_with_no_role(copy, prompts, tmp_path):
    folder = copy("e5-small", prompts=prompts, default_prompt_name=next(iter(prompts)))
    assert by_role(folder) == pytest.approx(by_library(folder), abs=1e-5)

    encoder = SentenceEncoder.of_any(folder)
    space_id = encoder.space_id
    encoder.predictor.space_id = "of another reading"
    encoder.save(tmp_path / "saved")
    assert "of another reading" in (tmp_path / "saved" / MANIFEST).read_text()
    assert fewword.load(tmp_path / "saved").space_id == space_id


@pytest.mark.parametrize("place", ["first", "last"])
def test_a_router_sends_each_role_its_own_way(built, extend, place, tmp_path):
    if place == "first":
        routes = [[built.transformer(kind), modules.Pooling(16)] for kind in ("WordPiece", "Unigram")]
        folder = built(modules.Router.for_query_document(*routes))
    else:
        router = modules.Router.for_query_document([modules.Dense(16, 8)], [modules.Dense(16, 8)])
        folder = built(built.transformer(), modules.Pooling(16), router)
    SentenceEncoder.of_any(folder).save(tmp_path / "saved")
    query, document, _ = ours = by_role(tmp_path / "saved")
    assert ours == pytest.approx(by_library(folder), abs=1e-5)
    assert query @ document < 0.99
    extend(folder).refused("Router")


def test_truncated_vectors_are_encoded_extended_and_adapted(copy, extend):
    folder = copy(truncate_dim=8)
    assert by_role(folder) == pytest.approx(by_library(folder), abs=1e-5)
    assert extend(folder).code == 0
    encoder = open_encoder(folder)
    assert encoder.embed_words([TEXT]).numpy() == pytest.approx(encoder.encode([TEXT]), abs=0.02)
    keeps_the_old = np.eye(8, 12, dtype=np.float32)
    adapted = encoder.with_token_rows(np.ones((len(encoder.table), 4), np.float32), keeps_the_old)
    assert adapted.encode([TEXT]) == pytest.approx(encoder.encode([TEXT]), abs=1e-5)


def test_a_dot_product_is_refused_unless_it_is_a_cosine(copy, built):
    for folder in (copy(similarity_fn_name="dot"), copy("msmarco-bert-dot-v5")):
        with pytest.raises(fewword.InputError, match="dot similarity"):
            SentenceEncoder.of_any(folder)
    folder = built(built.transformer(), modules.Pooling(16), modules.Normalize())
    (folder / load.LIBRARY_SETTINGS).write_text(json.dumps({"similarity_fn_name": "dot"}))
    assert by_role(folder) == pytest.approx(by_library(folder), abs=1e-5)


def test_model2vec_leaves_an_unknown_word_out(tiny_encoder):
    folder = tiny_encoder("model2vec")
    texts = ["abc 猫 de"]
    assert open_encoder(folder).encode_exactly(texts) == pytest.approx(
        StaticModel.from_pretrained(folder).encode(texts), abs=1e-5
    )


@pytest.mark.parametrize("pooling", ["max", "lasttoken", "weightedmean"])
def test_new_tokens_are_fitted_through_the_models_own_pooling(built, pooling):
    folder = built(built.transformer(), modules.Pooling(16, pooling))
    texts = ["a", TEXT]
    theirs = SentenceTransformer(str(folder)).encode(texts, normalize_embeddings=True)
    assert open_encoder(folder).embed_words(texts).numpy() == pytest.approx(theirs, abs=0.02)


def test_an_extended_encoder_reads_a_long_text_as_the_command_does(cli, copy, extend, language, tmp_path):
    extend(copy())
    text = " ".join(language.sentences(1, 80) + language.sentences(2, 80, "zorblat"))
    (tmp_path / "long.txt").write_text(text)
    cli("sentences", "encode", tmp_path / "long.txt", "--model", tmp_path / "extended", "--out", tmp_path / "a.npy")
    vector = fewword.load(tmp_path / "extended").encode(text)
    assert vector / np.linalg.norm(vector) == pytest.approx(np.load(tmp_path / "a.npy")[0], abs=1e-5)
