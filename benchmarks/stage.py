"""`python -m benchmarks.MODEL STAGE`: what benchmarks/dvc.yaml calls."""

import logging
import sys
from importlib import import_module
from pathlib import Path

from fewword.formats.atomic_output import atomic_folder
from fewword.workspace.layout import Workspace


def main(package: str, prefix: str = "") -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fewword").setLevel(logging.INFO)
    stage, workspace = sys.argv[1], Workspace.at(Path.cwd())
    with atomic_folder(workspace.output(f"benchmarks/{prefix}{stage}")) as out:
        import_module(f"benchmarks.{package}.{stage}").run(workspace, out)
