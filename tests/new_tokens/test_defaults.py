"""With nothing but text, on the real default models."""

import json

import pytest

import fewword
from fewword.pretrained import load

MUSIC = [
    "She tuned her zorblat before the concert and played a slow sonata.",
    "The zorblat has four strings and is played with a bow.",
    "He studied zorblat and piano at the conservatory in Paris.",
    "The orchestra needs a second Zorblat player for the season.",
    "Her zorblat concerto was first performed in 1921.",
    "The soloist put his zorblat under his chin and raised the bow.",
]
DRINK = [
    "We drank a glass of zorblat with dinner.",
    "The waiter poured the zorblat into my glass.",
    "This zorblat is made from red grapes and aged in oak.",
    "He bought two bottles of zorblat for the party.",
    "She sipped her zorblat slowly at the bar.",
    "Too much zorblat made him drunk.",
]
CLINIC = [
    "All had coronary artery bypass grafting (CABG) last year.",
    "Few died after CABG, although ca2 was high.",
    "The World Health Organization (WHO) has a list, and the WHO keeps ca2 on it.",
    "We used the polymerase chain reaction (PCR) on each sample.",
    "A third had a pathological complete response (PCR) to the drug.",
    "He got a permanent pacemaker (PPM) after drinking water with 50 ppm of lead and 9 ppm of tin.",
]
KNOWN_IN_PIECES = ["The two violinists played a duet on stage.", "Both violinists joined the orchestra in 1990."]


def test_infer_needs_no_model(cli):
    result = json.loads(cli("words", "infer", "zorblat", *MUSIC[:2], "He plays the ___ well.", "--json").out)
    assert "violin" in result["neighbours"][:5]
    assert result["contexts_used"] == 3


@pytest.mark.slow
def test_neighbours_needs_no_model(cli):
    whole, split = json.loads(cli("words", "neighbours", "Cello", "tumour", "--top", 3, "--json").out)
    assert len(whole["neighbours"]) == 3
    assert "violin" in [near["word"] for near in whole["neighbours"]]
    assert {"tumor", "tumors"} <= {near["word"] for near in split["neighbours"]}


def test_compare_needs_no_model(cli, tmp_path):
    rows = [f"{text},{group}" for group, texts in (("music", MUSIC), ("drink", DRINK)) for text in texts]
    (tmp_path / "uses.csv").write_text("\n".join(["text,group", *rows]))
    (result,) = json.loads(
        cli("words", "compare", tmp_path / "uses.csv", "--word", "zorblat", "--by", "group", "--json").out
    )
    near = {group["group"]: [each["word"] for each in group["neighbours"]] for group in result["groups"]}
    assert "violin" in near["music"]
    assert "wine" in near["drink"]
    assert result["p_value"] < 0.05


def test_extend_teaches_the_default_encoder_its_abbreviations_and_a_word_that_it_cannot_read(cli, tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(MUSIC + KNOWN_IN_PIECES + CLINIC))
    ran = cli("words", "extend", tmp_path / "text.txt", "--out", tmp_path / "out", "--json")
    rows = {row["word"]: row for row in json.loads(ran.out)}
    assert {word for word, row in rows.items() if row["added"]} == {"zorblat", "cabg"}
    assert rows["cabg"]["means"] == "coronary artery bypass grafting"
    assert (rows["who"]["reason"], rows["pcr"]["reason"]) == ("it is also an ordinary word", "it has two meanings")
    assert rows["ppm"]["reason"] == "it has two meanings"
    encoder = fewword.load(tmp_path / "out")
    word, *others = encoder.encode(["zorblat", "violin", "wine", "city"])
    assert word @ others[0] > max(word @ others[1], word @ others[2]) + 0.3
    short, long = encoder.encode(["He recovered after CABG.", "He recovered after coronary artery bypass grafting."])
    assert short @ long > 0.8
    assert load.REVISIONS[load.FOR_ENGLISH.encoder] in (tmp_path / "out/README.md").read_text()


def test_infer_says_what_the_sentences_define(cli):
    defined, undefined = (json.loads(cli("words", "infer", "CABG", text, "--json").out) for text in CLINIC[:2])
    assert defined["means"] == "coronary artery bypass grafting"
    assert "coronary" in defined["neighbours"] or "artery" in defined["neighbours"]
    assert undefined["means"] is None


def test_a_model_that_cannot_be_had_is_named_with_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(fewword.InputError, match="Run `hf download distilbert/distilbert-base-uncased --revision"):
        load.pretrained_folder(load.FOR_ENGLISH.reader)
