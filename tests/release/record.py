"""Records what a release stores and answers. The tests here hold every later version to that.

Check the release out in a folder of its own, such as /tmp/fewword-ad1636d. Then, from the root of this checkout:

    export PYTHONPATH=/tmp/fewword-ad1636d/src
    python -m tests.release.record             # the answers, after a case was added to cases.py
    python -m tests.release.record --archive   # first train and pack the stored things, in some minutes

33e83ef keeps two packages outside src/, so first run `ln -s ../../flows ../../tasks src/fewword/` in its folder.

The commit of that folder names the release. If its dependencies differ from today's, install it in a virtual
environment of its own instead. A new release needs its entries in `cases.CASES` and `recording.stored.RECIPES`.
Never record a release's answers with a later version: a test that fails here has found a broken promise.
"""

import argparse
import contextlib
import io
import json
import shutil
import sys
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import fewword
from tests.release.answers import ask
from tests.release.archives import STORED, unpack
from tests.release.cases import CASES
from tests.release.processes import run
from tests.release.recording.stored import RECIPES, pack

FOLDER = Path("/tmp/fewword-release")  # MLflow's database keeps this path.
DIGITS = 6


def cli(*arguments):
    (script,) = entry_points(group="console_scripts", name="fewword")
    out = io.StringIO()
    with mock.patch.object(sys, "argv", ["fewword", *arguments]), contextlib.redirect_stdout(out):
        try:
            script.load()()
        except SystemExit as stopped:
            return SimpleNamespace(code=stopped.code or 0, out=out.getvalue(), err=str(arguments))
    raise AssertionError("The command line always ends with an exit code.")


def _promised(release, fields):
    """33e83ef's table of `extend` left the new words out of the neighbours, and that was corrected."""
    if release == "33e83ef" and "count" in fields and "confidence" in fields:
        del fields["neighbours"]
    return fields


def _line(release, name):
    """One answer to a line, so that a diff shows which ones changed."""
    answer = json.loads(
        json.dumps(ask(cli, *CASES[release][name])),
        parse_float=lambda number: round(float(number), DIGITS),
        object_hook=lambda fields: _promised(release, fields),
    )
    return f"{json.dumps(name)}: {json.dumps(answer, ensure_ascii=False)}"


@contextlib.contextmanager
def _in_empty_folder():
    FOLDER.mkdir()
    try:
        with contextlib.chdir(FOLDER):
            yield
    finally:
        shutil.rmtree(FOLDER)  # With this folder gone, no test can pass by reaching into it.


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--archive", action="store_true", help="Train and pack the stored things again.")
    arguments = parser.parse_args()
    release = run(Path(fewword.__file__).parent, "git", "rev-parse", "HEAD").stdout[:7]
    if release not in CASES:
        parser.error(f"{fewword.__file__} is not in a checkout of {' or '.join(CASES)}.")
    if arguments.archive:
        with _in_empty_folder():
            RECIPES[release](cli)
            pack(STORED / f"{release}.tar.xz")
    with _in_empty_folder():
        unpack(release, FOLDER)
        lines = [_line(release, name) for name in CASES[release]]
    (STORED / f"{release}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
