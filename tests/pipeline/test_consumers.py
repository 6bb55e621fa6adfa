"""Registered models in an environment that has their requirements and nothing else."""

import json
import re
import subprocess
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import httpx
import mlflow
import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import fewword
from fewword.registry.predict import MOST_CHARACTERS, MOST_ROWS
from fewword.workspace.layout import Workspace
from tests.release.archives import unpack

KINDS = ("words", "tagger", "sentences")


@pytest.fixture(scope="module")
def place(new_place):
    (place := new_place()).prepare()
    for kind in KINDS:
        place.train(kind)
    yield place
    mlflow.set_tracking_uri(None)


def needed(requirements):
    """The installed distributions that pip would take for these."""
    found = set()
    waiting = list(map(Requirement, requirements))
    while waiting:
        requirement = waiting.pop()
        for extra in ("", *requirement.extras):
            if (key := (canonicalize_name(requirement.name), extra)) not in found:
                found.add(key)
                further = map(Requirement, distribution(requirement.name).requires or [])
                waiting += [each for each in further if not each.marker or each.marker.evaluate({"extra": extra})]
    return {name for name, _ in found}


@pytest.fixture(scope="module")
def consumer(place, tmp_path_factory):
    """Links stand in for an install, which would take minutes."""
    lists = {path.read_text() for path in place.root.glob(".fewword/artifacts/models/*/artifacts/requirements.txt")}
    names = needed("\n".join(lists).split())
    home = tmp_path_factory.mktemp("consumer")
    assert not names & {"fewword", "prefect", "dvc", "gensim"}
    venv.create(home, symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": home}))
    for file in (file for name in names for file in distribution(name).files if file.parts[0] != ".."):
        if not (link := libraries.joinpath(*file.parts[: 2 if file.parts[0] == "google" else 1])).exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(Path(sysconfig.get_path("purelib"), link.relative_to(libraries)))
    for program in ("mlflow", "uvicorn"):
        (home / "bin" / program).write_text(f'#!/bin/sh\nexec "{home}/bin/python" -m {program} "$@"\n')
        (home / "bin" / program).chmod(0o755)
    for absent in ("fewword", "prefect", "dvc"):
        assert subprocess.run([home / "bin/python", "-c", f"import {absent}"], cwd=home, capture_output=True).returncode
    return type(place)(home, None, MLFLOW_TRACKING_URI=place.uri, PATH=f"{home}/bin:/usr/bin:/bin")


@pytest.fixture(scope="module")
def requests(language):
    texts = [f"Maybe {language.sentences(1, 1)[0]}", ""]
    words = [{"word": "zorb", "contexts": language.sentences(3, 2, "zorb")}, {"word": "blip", "contexts": ["no"]}]
    return {"words": words, "tagger": texts, "sentences": texts}


def check(place, kind, request, answers):
    model = fewword.load(Workspace(place.root).model(kind))
    assert {(each.pop("model_version"), each.pop("space_id")) for each in answers} == {("1", model.space_id)}
    if kind == "words":
        assert answers[0]["vector"] == pytest.approx(model.infer(**request[0]).vector, abs=1e-5)
        assert answers[1]["vector"] is None
        assert answers[1]["error"]
    elif kind == "tagger":
        assert answers == model.tag(request)
    else:
        assert np.allclose([each["vector"] for each in answers], model.encode(request), atol=1e-5)


def test_each_model_loads_answers_its_example_and_names_its_version_and_space(place, consumer, requests):
    script = f"""
import json, mlflow
for kind, request in {requests}.items():
    model = mlflow.pyfunc.load_model(f"models:/{{kind}}/1")
    assert model.metadata.signature and len(model.predict(model.input_example)) == 1
    print(json.dumps(model.predict(request).to_dict("records")))
"""
    for kind, line in zip(KINDS, consumer.run("python", "-c", script).stdout.splitlines(), strict=True):
        check(place, kind, requests[kind], json.loads(line))
        assert (
            f"fewword {kind.replace('sentences', 'sentence')}" in place.client.get_model_version(kind, "1").description
        )


# Each argument is the folder of a registered version, which is loaded and asked in turn.
IN_TURN = """
import sys, mlflow
models = [mlflow.pyfunc.load_model(folder) for folder in sys.argv[1:]]
print([len(model.predict(model.input_example)) for model in models])
print(sys.modules["fewword"].__file__)
"""


def taggers_in(root):
    (vocabulary,) = root.glob(".fewword/artifacts/models/*/artifacts/data/*/vocabulary.json")
    return vocabulary.parents[2]


def test_versions_of_each_release_load_in_one_process(place, consumer, unpacked, tmp_path):
    first = taggers_in(unpacked / "workspace")
    second = taggers_in(unpack("ad1636d", tmp_path) / "workspace")
    today = taggers_in(place.root)
    answers, imported = place.run("python", "-c", IN_TURN, first, second, today).stdout.splitlines()
    assert (answers, imported) == ("[1, 1, 1]", fewword.__file__)
    # Without an installed fewword, each runs its own code.
    answers, imported = consumer.run("python", "-c", IN_TURN, today, first, today).stdout.splitlines()
    assert answers == "[1, 1, 1]"
    assert Path(imported).is_relative_to(first)


def test_a_download_draws_no_progress_bars(place):
    (place.root.parent / "text.txt").write_text("Maybe so.")
    done = place.run("fewword", "tagger", "tag", place.root.parent / "text.txt", "--model", "models:/tagger/1")
    assert "%|" not in done.stderr


MALFORMED = {
    "words": [
        ([{"word": "zorb"}], "contexts"),
        ([{"word": "zorb", "contexts": "not a list"}], "contexts|list"),
        ([{"word": "zorb", "contexts": [7]}], "input types"),
        ([{"word": "zorb", "contexts": ["a" * MOST_CHARACTERS]}], "the limit is"),
    ],
    "tagger": [
        (["a", None], "string|text|None"),
        ([{"a": "b", "c": "d"}], "column|input"),
        (["a"] * (MOST_ROWS + 1), "the limit is"),
    ],
    "sentences": [(["a", None], "string|text|None"), (["a" * MOST_CHARACTERS], "the limit is")],
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_served_model_refuses_a_malformed_request_and_keeps_serving(place, consumer, requests, servers, kind):
    url = f"http://127.0.0.1:{(port := servers.free_port())}"
    serve = ("mlflow", "models", "serve", "-m", f"models:/{kind}/1", "--env-manager=local", f"--port={port}")
    servers.start(consumer, *serve, health=f"{url}/ping")
    with httpx.Client(base_url=url, headers={"Content-Type": "application/json"}, timeout=120) as client:
        bodies = [(json.dumps({"inputs": inputs}), cause) for inputs, cause in MALFORMED[kind]]
        for body, cause in [("{not json", "JSON"), ('{"text": "a"}', "inputs"), *bodies]:
            answer = client.post("/invocations", content=body)
            assert 400 <= answer.status_code < 500, answer.text[:2000]
            assert re.search(cause, answer.json()["message"]), answer.text[:2000]
        answer = client.post("/invocations", json={"inputs": requests[kind]})
    check(place, kind, requests[kind], answer.json()["predictions"])
