"""Records what the release, commit 33e83ef, stores and answers. The tests here hold every later version to that.

Install that commit in a virtual environment of its own. Then, from the root of this checkout:

    RELEASE_VENV/bin/python -m tests.release.record             # the answers, after a new case was added
    RELEASE_VENV/bin/python -m tests.release.record --archive   # the stored models and workspace too

Never record with a later version: a test that fails here has found a broken promise.
"""

import argparse
import contextlib
import io
import json
import pickle
import shutil
import sys
import tarfile
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import fewword
from tests.release import commands, programs, python_names
from tests.release.matching import STORED
from tests.release.processes import run
from tests.release.recording.stored import make_stored, pack

RELEASE = "33e83ef"
FOLDER = Path("/tmp/fewword-release")  # MLflow's database keeps this path.
ARCHIVE = STORED / "release.tar.xz"
DIGITS = 6


def _cli(*arguments):
    (script,) = entry_points(group="console_scripts", name="fewword")
    out = io.StringIO()
    with mock.patch.object(sys, "argv", ["fewword", *arguments]), contextlib.redirect_stdout(out):
        try:
            script.load()()
        except SystemExit as stopped:
            return SimpleNamespace(code=stopped.code or 0, out=out.getvalue(), err=str(arguments))
    raise AssertionError("The command line always ends with an exit code.")


def _save(name, answers):
    """One answer to a line, so that a diff shows which ones changed."""
    rounded = json.loads(json.dumps(answers), parse_float=lambda number: round(float(number), DIGITS))
    lines = [f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in rounded.items()]
    (STORED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _command_answer(command):
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    return commands.answer_of(_cli, command)


def _record_files():
    cases = commands.ANSWERING | commands.TRAINING
    _save("commands", {name: _command_answer(command) for name, command in cases.items()})
    _save("options", {name: commands.options_of(_cli, name) for name in commands.ON_FILES + commands.ON_A_WORKSPACE})
    _save("signatures", {name: python_names.signature_of(name) for name in python_names.CALLABLES})
    models = {name: python_names.answers_of(fewword.load(f"models/{name}")) for name in python_names.MODEL_FOLDERS}
    vectorizer = pickle.loads(Path("vectorizer.pickle").read_bytes())
    _save("models", models | {"vectorizer": vectorizer.transform(python_names.texts()).tolist()})


def _record_registry():
    workspace = FOLDER / "workspace"
    listed = json.loads(run(workspace, "fewword", "models", "list", "--json").stdout)
    _save("registry", {"list": listed, "predictions": programs.predictions(workspace)})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--archive", action="store_true", help="Train and pack the stored things again.")
    arguments = parser.parse_args()
    if not run(Path(fewword.__file__).parent, "git", "rev-parse", "HEAD").stdout.startswith(RELEASE):
        parser.error(f"{fewword.__file__} is not in a checkout of {RELEASE}.")
    FOLDER.mkdir()
    try:
        if arguments.archive:
            _save("workspace", make_stored(FOLDER))
            pack(FOLDER, ARCHIVE)
        else:
            with tarfile.open(ARCHIVE) as archive:
                archive.extractall(FOLDER, filter="data")
        with contextlib.chdir(FOLDER):
            _record_files()
            _record_registry()
    finally:
        shutil.rmtree(FOLDER)  # With this folder gone, no test can pass by reaching into it.


if __name__ == "__main__":
    main()
