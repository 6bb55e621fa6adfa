"""Every command, option and JSON field of the release still works."""

import pytest

from tests.release import commands
from tests.release.matching import TOLERANCE, changed_values, lost_fields, recorded

pytestmark = pytest.mark.usefixtures("among_stored_files")


@pytest.mark.parametrize("name", commands.ANSWERING)
def test_a_stored_model_gives_the_same_answer(cli, name):
    answer = commands.answer_of(cli, commands.ANSWERING[name])
    tolerance = commands.WIDER_TOLERANCES.get(name, TOLERANCE)
    assert changed_values(recorded("commands")[name], answer, tolerance) == []


@pytest.mark.parametrize("name", commands.TRAINING)
def test_training_gives_the_same_fields_and_files(cli, name):
    answer = commands.answer_of(cli, commands.TRAINING[name])
    assert lost_fields(recorded("commands")[name], answer) == []


@pytest.mark.parametrize("command", commands.ON_FILES + commands.ON_A_WORKSPACE)
def test_a_command_keeps_its_options_and_needs_no_more(cli, command):
    old = recorded("options")[command]
    new = commands.options_of(cli, command)
    required = {name for name, option in new.items() if option.pop("required")}
    assert required <= {name for name, option in old.items() if option.pop("required")}
    assert changed_values(old, new) == []


def test_the_comparisons_notice_a_change():
    old = {"rows": [{"score": 0.5, "word": "a"}]}
    assert changed_values(old, {"rows": [{"score": 0.6, "word": "a"}]}) == ["answer.rows[0].score: was 0.5, is 0.6"]
    assert lost_fields(old, {"rows": [{"score": 0.6}]}) == ["answer.rows[].word: is gone"]
