"""`python -m benchmarks.words STAGE`: what benchmarks/dvc.yaml calls."""

import logging
import sys
from importlib import import_module

from fewword.formats.output import whole_folder
from fewword.workspace.layout import Workspace

logging.basicConfig(format="%(message)s")
logging.getLogger("fewword").setLevel(logging.INFO)
stage, workspace = sys.argv[1], Workspace.here()
with whole_folder(workspace.output(f"benchmarks/{stage}")) as out:
    import_module(f"benchmarks.words.{stage}").run(workspace, out)
