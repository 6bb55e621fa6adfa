"""An encoder saved in each released format must go on giving the vectors that it gave then."""

import json
from pathlib import Path

import pytest

import fewword
from fewword.sentences.folder import FORMAT

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_old_encoder_gives_its_old_vectors(number):
    encoder = fewword.load(STORED / f"format-{number}")
    for text, vector in json.loads((STORED / f"format-{number}.json").read_text()).items():
        assert encoder.encode(text) == pytest.approx(vector, abs=1e-4)
