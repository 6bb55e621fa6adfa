"""A model saved in each released format must go on giving the answers that it gave then."""

import json
from pathlib import Path

import pytest

import fewword
from fewword.words.folder import FORMAT

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_old_model_gives_its_old_answers(number):
    model = fewword.load(STORED / f"format-{number}")
    for case in json.loads((STORED / f"format-{number}.json").read_text()):
        result = model.infer(case["word"], case["contexts"], **case["options"])
        assert result.vector == pytest.approx(case["vector"], abs=1e-4)
        assert result.confidence == pytest.approx(case["confidence"], abs=1e-3)
