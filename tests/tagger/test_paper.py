"""The network of Rei & Søgaard."""

import pytest

import fewword
from fewword.formats.atomic_output import read_json
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.settings import Columns, TaggerSettings
from fewword.tagger.training import train_on_rows


def test_the_preset_has_the_authors_sizes_and_no_encoder(cli, sheet, tmp_path):
    assert cli("tagger", "train", sheet, "--preset", "paper", "--steps", 2, "--out", tmp_path / "m").code == 0
    settings = read_json(tmp_path / "m/model.json")["settings"]
    assert [settings[key] for key in ("word_width", "lstm_width", "hidden", "encoder")] == [300, 300, 200, None]
    tagger = fewword.load(tmp_path / "m")
    alone = tagger.tag("dabak maybe")["scores"]
    assert tagger.tag(["dabak maybe", "a far longer text than that one"])[0]["scores"] == pytest.approx(alone, abs=1e-4)
    cli("tagger", "train", sheet, "--preset", "paper", "--encoder", "x", "--out", tmp_path / "n").refused("no encoder")


@pytest.mark.slow
def test_it_learns_the_cue_from_sentence_labels(sheet):
    small = {"word_width": 16, "letter_width": 8, "lstm_width": 16, "hidden": 16, "learning_rate": 20.0, "steps": 600}
    rows = read_labelled(sheet, Columns(positive=["hedge"]))
    tagger = train_on_rows(rows, TaggerSettings(preset="paper", **small).with_preset(), None)
    assert max(point["dev_sentence_f1"] for point in tagger.predictor.facts["curve"]) > 0.95
    assert [span["start"] for span in tagger.tag("dabak dafak maybe dakak .")["spans"]] == [12]
