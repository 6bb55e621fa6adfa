"""An encoder saved in each released format must go on giving the vectors that it gave then."""

import json
from pathlib import Path

import pytest

import fewword
from fewword.search import index
from fewword.search.query import Index
from fewword.sentences.folder import PRETRAINED_FORMAT

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("number", range(1, PRETRAINED_FORMAT + 1))
def test_an_old_encoder_gives_its_old_vectors(number):
    encoder = fewword.load(STORED / f"format-{number}")
    for text, vector in json.loads((STORED / f"format-{number}.json").read_text()).items():
        assert encoder.encode(text) == pytest.approx(vector, abs=1e-4)


@pytest.mark.parametrize("number", range(1, index.FORMAT + 1))
def test_an_old_index_gives_its_old_results(number):
    then = json.loads((STORED / f"index-{number}.json").read_text())
    found = Index(STORED / f"index-{number}").search(then["query"])
    assert found == [pytest.approx(result, abs=1e-2) for result in then["results"]]


def test_a_saved_copy_gives_the_same_vectors_in_the_same_space(encoder, language, tmp_path):
    encoder.save(tmp_path / "copy")
    copy = fewword.load(tmp_path / "copy")
    texts = language.sentences(0, 3, "zorb")
    assert copy.space_id == encoder.space_id
    assert copy.held_out == encoder.held_out
    assert copy.encode(texts).tolist() == encoder.encode(texts).tolist()


def test_save_leaves_a_folder_of_other_files_alone(encoder, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(fewword.InputError, match="already holds something"):
        encoder.save(tmp_path)
