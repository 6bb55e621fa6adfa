"""A tagger saved in each released format must go on giving the answers that it gave then."""

import json
from pathlib import Path

import pytest

import fewword
from fewword.tagger.folder import FORMAT

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_old_tagger_gives_its_old_answers(number):
    tagger = fewword.load(STORED / f"format-{number}")
    for case in json.loads((STORED / f"format-{number}.json").read_text()):
        result = tagger.tag(case["text"])
        for now, then in zip([result, *result["tokens"]], [case, *case["tokens"]], strict=True):
            assert now["text"] == then["text"]
            assert now["scores"] == pytest.approx(then["scores"], abs=1e-4)
