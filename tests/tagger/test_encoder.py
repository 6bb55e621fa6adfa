import json
import shutil
import string

import numpy as np
import pytest
import torch
import transformers

import fewword
from fewword.pretrained.load import FOR_ENGLISH, REVISIONS
from fewword.pretrained.token_features import TokenEncoder
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.fit import fit
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.tagger.training import train_on_rows


@pytest.fixture
def encoder(tmp_path):
    """A tiny BERT that spells every word out in letters."""
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(tmp_path / "bert")
    transformers.BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(tmp_path / "bert")
    return tmp_path / "bert"


def test_a_token_gets_the_mean_of_its_subwords(encoder):
    model = TokenEncoder.load(str(encoder))
    states = model(model.subwords(["ab", "c", "x", "hello", "de"]), np.array([2, 3]))
    direct = model.transformer(**model.tokeniser("ab c", return_tensors="pt")).last_hidden_state[0]
    direct = torch.nn.functional.layer_norm(direct, (16,))
    assert torch.allclose(states[:2], torch.stack([direct[1:3].mean(0), direct[3]]), atol=1e-5)


def test_the_folder_holds_its_encoder_and_tags_long_texts(cli, sheet, encoder, tmp_path):
    assert cli("tagger", "train", sheet, "--encoder", encoder, "--steps", 150, "--out", tmp_path / "m").code == 0
    shutil.rmtree(encoder)
    text = "dabak " * 700 + "\u00ad 中 maybe"
    tagger = fewword.load(tmp_path / "m")
    result = tagger.tag(text)
    assert text[result["spans"][-1]["start"] :].endswith("maybe")
    assert len(result["tokens"]) == 702
    assert str(tmp_path) not in (tmp_path / "m/model.json").read_text()
    assert "transformers" in tagger.requirements


@pytest.mark.parametrize("head", ["linear", "lstm"])
@pytest.mark.parametrize("tuned", [False, True])
def test_the_encoder_changes_only_when_tuned(sheet, encoder, tuned, head):
    settings = TaggerSettings(encoder=str(encoder), tune_encoder=tuned, head=head, steps=3)
    data = read_labelled(sheet, Columns())
    after = fit(data.text, data.targets, data.labels, data.text, settings).model.reader.encoder.parameters()
    assert all(map(torch.equal, after, TokenEncoder.load(str(encoder)).parameters())) != tuned


def test_a_missing_encoder_is_named(cli, sheet, tmp_path):
    ran = cli("tagger", "train", sheet, "--out", tmp_path / "m", "--encoder", tmp_path / "absent")
    ran.refused("absent: no such folder")


def test_code_and_pickles_in_an_encoder_are_not_run(encoder):
    (encoder / "own.py").write_text(f"open({str(encoder / 'ran')!r}, 'w')")
    config = json.loads((encoder / "config.json").read_text())
    (encoder / "config.json").write_text(json.dumps(config | {"auto_map": {"AutoModel": "own.Model"}}))
    torch.save(TokenEncoder.load(str(encoder)).transformer.state_dict(), encoder / "pytorch_model.bin")
    (encoder / "model.safetensors").unlink()
    with pytest.raises(fewword.InputError, match="safetensors"):
        TokenEncoder.load(str(encoder))
    assert not (encoder / "ran").exists()


@pytest.mark.parametrize("head", ["linear", "lstm"])
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Albert", {"embedding_size": 8}),
        ("Electra", {"embedding_size": 8}),
        ("ModernBert", {"pad_token_id": 0}),
        ("Bert", {"max_position_embeddings": 40}),
    ],
)
def test_other_families_of_encoder(sheet, encoder, family, options, head, tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 6, "num_attention_heads": 2, "intermediate_size": 16}
    config = getattr(transformers, f"{family}Config")(vocab_size=57, **sizes, **options)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(encoder)
    data = read_labelled(sheet, Columns()).select(np.arange(60))
    trained = train_on_rows(data, TaggerSettings(encoder=str(encoder), head=head, steps=2), None)
    trained.save(tmp_path / "m")
    texts = ["maybe", "", "unbelievable " * 120]
    assert fewword.load(tmp_path / "m").tag(texts) == trained.tag(texts)
    assert len(trained.tag(texts)[2]["tokens"]) == 120


def test_the_default_is_a_real_encoder_that_knows_words_it_was_not_taught(cli, tmp_path):
    things = ["soup", "plan", "car", "film", "room", "idea", "song", "book"]
    words = {"awful": 1, "terrible": 1, "horrible": 1, "disgusting": 1, "blue": 0, "new": 0, "here": 0, "ready": 0}
    lines = [f"The {thing} is {word} today.,{rude}" for thing in things for word, rude in words.items()]
    (tmp_path / "a.csv").write_text("\n".join(["text,rude", *lines]))
    ran = cli("tagger", "train", tmp_path / "a.csv", "--steps", 60, "--out", tmp_path / "m")
    assert FOR_ENGLISH.tagging in ran.err
    assert REVISIONS[FOR_ENGLISH.tagging] in (tmp_path / "m/README.md").read_text()
    tagger = fewword.load(tmp_path / "m")
    rude, plain = tagger.tag(["The hotel is dreadful today.", "The hotel is open today, as it always is."])
    assert [rude["text"][span["start"] : span["end"]] for span in rude["spans"]] == ["dreadful"]
    assert plain["spans"] == []
    assert tagger.tag(rude["text"])["scores"] == pytest.approx(rude["scores"], abs=1e-4)


def test_with_the_hub_out_of_reach_the_lstm_is_trained(cli, sheet, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    ran = cli("tagger", "train", sheet, "--steps", 2, "--out", tmp_path / "m")
    assert len([line for line in ran.err.splitlines() if "With no encoder" in line]) == 1
    assert "transformers" not in fewword.load(tmp_path / "m").requirements
    named = cli("tagger", "train", sheet, "--encoder", FOR_ENGLISH.tagging, "--out", tmp_path / "n")
    named.refused("cannot be downloaded")
