import json
import shutil
import string

import numpy as np
import pytest
import torch
import transformers

import fewword
from fewword.pretrained.token_features import TokenEncoder
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.fit.fitting import fit
from fewword.tagger.settings import Columns, TaggerSettings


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
    assert len(result["tokens"]) == 703
    assert str(tmp_path) not in (tmp_path / "m/model.json").read_text()
    assert "transformers" in tagger.requirements


@pytest.mark.parametrize("tuned", [False, True])
def test_the_encoder_changes_only_when_tuned(sheet, encoder, tuned):
    settings = TaggerSettings(encoder=str(encoder), tune_encoder=tuned, steps=3)
    data = read_labelled(sheet, Columns())
    after = fit(data.text, data.targets, data.labels, data.text, settings).reader.encoder.parameters()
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
