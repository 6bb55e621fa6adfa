"""Users' programs, each run in a process of its own."""

import json
import sys

from tests.release.processes import run
from tests.release.python_names import queries, texts

URIS = {"words": "models:/words@champion", "tagger": "models:/tagger@champion", "sentences": "models:/sentences/1"}

# MLflow puts the code that was logged with a model on sys.path, which must not happen to the tests' own process.
CONSUMER = """
import json, sys, mlflow
answers = {}
for uri, request, params in json.loads(sys.argv[1]):
    answers[uri] = mlflow.pyfunc.load_model(uri).predict(request, params=params).to_dict("records")
print(json.dumps(answers))
"""

# What a Prefect worker does with a deployment.
WORKER = """
import json, sys
from prefect.flows import load_flow_from_entrypoint
entrypoints, parameters = json.loads(sys.argv[1])
flows = [load_flow_from_entrypoint(entrypoint) for entrypoint in entrypoints]
print(json.dumps({"names": [flow.name for flow in flows], "summary": flows[0](**parameters)}, default=str))
"""


def predictions(workspace, first_line=""):
    """What the registered models answer through MLflow, in a program that starts with `first_line`."""
    requests = [
        (URIS["words"], queries(), None),
        (URIS["tagger"], texts(), {"threshold": 0.7}),
        (URIS["sentences"], texts(), None),
    ]
    store = f"sqlite:///{workspace}/.fewword/mlflow.db"
    done = run(".", sys.executable, "-c", first_line + CONSUMER, json.dumps(requests), MLFLOW_TRACKING_URI=store)
    return json.loads(done.stdout)


def run_flow(workspace, entrypoints, parameters, variables):
    """Loads all the entrypoints and runs the first. Returns the finished process."""
    return run(workspace, sys.executable, "-c", WORKER, json.dumps([entrypoints, parameters]), **variables)
