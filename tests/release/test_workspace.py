"""A workspace of the release, with its registry and its schedule, goes on working with no step by hand."""

import json
import shutil

import pytest
from ruamel.yaml import YAML

from tests.release import programs
from tests.release.matching import changed_values, lost_fields, recorded
from tests.release.processes import deployments, prefect_server, run


def test_the_registry_lists_and_answers_as_before(old_workspace):
    listed = json.loads(run(old_workspace, "fewword", "models", "list", "--json").stdout)
    assert changed_values(recorded("registry")["list"], listed) == []
    # With fewword imported first, MLflow uses this version's loader and not the code that was logged with the model.
    answers = programs.predictions(old_workspace, first_line="import fewword")
    assert changed_values(recorded("registry")["predictions"], answers) == []


@pytest.mark.slow
def test_a_registered_model_still_runs_the_code_that_was_logged_with_it(old_workspace):
    run(old_workspace, "fewword", "models", "list")  # This tells the registry that the workspace has moved.
    assert changed_values(recorded("registry")["predictions"], programs.predictions(old_workspace)) == []


def test_the_stored_schedule_retrains_after_a_stage_has_changed(old_workspace):
    yaml = YAML()
    revisions = yaml.load(old_workspace / "revisions.yaml")
    current = revisions["extend"]
    yaml.dump({**revisions, "extend": current - 1}, old_workspace / "revisions.yaml")
    shutil.copy("inputs/arrival.txt", old_workspace / "data/domain")
    (in_file,) = yaml.load(old_workspace / "prefect.yaml")["deployments"]

    with prefect_server(old_workspace) as variables:
        (stored,) = deployments(variables)
        parameters = stored["parameters"] | {"root": str(old_workspace)}
        done = programs.run_flow(old_workspace, [stored["entrypoint"], in_file["entrypoint"]], parameters, variables)

    old = recorded("workspace")
    answer = json.loads(done.stdout)
    assert answer["names"] == [old["deployment"]["flow"]] * 2
    del old["retrain"]["vectors"]  # Only the first retraining pins the vectors.
    assert lost_fields(old["retrain"], answer["summary"]) == []
    assert answer["summary"]["words"]["champion"] == 1
    assert answer["summary"]["published"]["added"] == 1
    assert yaml.load(old_workspace / "revisions.yaml")["extend"] >= current
