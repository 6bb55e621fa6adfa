"""What a release stored opens in this version, in another place than where it was made, and answers as it did."""

import functools

import pytest

import fewword
from tests.release.answers import ask, model
from tests.release.archives import recorded, unpack
from tests.release.cases import CASES, CORRECTED, WIDER_TOLERANCES
from tests.release.matching import TOLERANCE, changed_values

EVERY_CASE = [(release, name) for release, cases in CASES.items() for name in cases]
MODEL_CASES = [(release, name) for release, name in EVERY_CASE if CASES[release][name][0] is model]


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    return functools.cache(lambda release: unpack(release, tmp_path_factory.mktemp(release)))


@pytest.mark.parametrize(("release", "name"), EVERY_CASE)
def test_a_stored_thing_gives_the_same_answer(release, name, folder_of, cli, monkeypatch):
    monkeypatch.chdir(folder_of(release))
    answer = ask(cli, *CASES[release][name])
    changes = changed_values(recorded(release)[name], answer, WIDER_TOLERANCES.get(name, TOLERANCE))
    assert [change for change in changes if not change.startswith(CORRECTED.get(name, ()))] == []


@pytest.mark.parametrize(("release", "name"), MODEL_CASES)
def test_a_model_that_is_saved_again_gives_the_same_answer(release, name, folder_of, cli, monkeypatch, tmp_path):
    monkeypatch.chdir(folder_of(release))
    _, stored = CASES[release][name]
    fewword.load(stored).save(tmp_path / "copy")
    answer = ask(cli, model, tmp_path / "copy")
    assert changed_values(recorded(release)[name], answer, WIDER_TOLERANCES.get(name, TOLERANCE)) == []


def test_the_comparison_notices_a_change_and_allows_a_new_field():
    old = {"rows": [{"score": 0.5, "error": "no context"}]}
    assert changed_values(old, {"rows": [{"score": 0.50001, "error": "No usable context.", "more": 1}]}) == []
    assert changed_values(old, {"rows": []}) == ["answer.rows: had 1 items, has 0"]
    assert changed_values(old, {"rows": [{"score": 0.6}]}) == [
        "answer.rows[0].score: was 0.5, is 0.6",
        "answer.rows[0].error: is gone",
    ]
