"""Every Python name of the release still works, on the models and the pickle that it stored."""

import pickle

import pytest

import fewword
from tests.release import python_names
from tests.release.matching import changed_values, recorded

pytestmark = pytest.mark.usefixtures("among_stored_files")


@pytest.mark.parametrize("name", python_names.CALLABLES)
def test_a_callable_keeps_its_arguments_and_needs_no_more(name):
    old = recorded("signatures")[name]
    new = python_names.signature_of(name)
    assert changed_values(old, new) == []
    assert [added for added in new.keys() - old.keys() if new[added]["required"]] == []


@pytest.mark.parametrize("name", python_names.MODEL_FOLDERS)
def test_a_model_folder_gives_the_same_answers(name):
    answers = python_names.answers_of(fewword.load(f"models/{name}"))
    assert changed_values(recorded("models")[name], answers) == []


def test_a_pickled_vectorizer_gives_the_same_vectors(unpacked):
    vectorizer = pickle.loads((unpacked / "vectorizer.pickle").read_bytes())
    vectors = vectorizer.transform(python_names.texts()).tolist()
    assert changed_values(recorded("models")["vectorizer"], vectors) == []


def test_bad_input_is_still_a_value_error():
    with pytest.raises(ValueError, match="no such model folder") as raised:
        fewword.load("nowhere")
    assert isinstance(raised.value, fewword.InputError)
