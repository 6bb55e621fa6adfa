"""The workspace commands: init, fetch, run and stage."""

import logging
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from fewword.cli.common import AsJson, print_table
from fewword.errors import InputError

app = typer.Typer()

STAGES = {  # the module that holds each; its function has the stage's name
    "ingest": "workspace.data_stages",
    "corpus": "workspace.data_stages",
    "vectors": "workspace.data_stages",
    "episodes": "workspace.data_stages",
    "contexts": "workspace.data_stages",
    "train-words": "flows.words",
    "adapt-words": "flows.words",
    "evaluate-words": "flows.words",
    "extend": "workspace.words_stages",
    "report-words": "workspace.words_stages",
    "register-words": "workspace.registering",
    "train-tagger": "flows.tagger",
    "evaluate-tagger": "flows.tagger",
    "report-tagger": "workspace.tagger_stages",
    "register-tagger": "workspace.registering",
    "train-sentences": "flows.sentences",
    "evaluate-sentences": "flows.sentences",
    "report-sentences": "workspace.sentences_stages",
    "register-sentences": "workspace.registering",
}


class Pipeline(StrEnum):
    words = "words"
    tagger = "tagger"
    sentences = "sentences"


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Bring a workspace's stages up to this version.")] = False,
) -> None:
    """Make a workspace: Git, DVC, the stages, their parameters and the sample."""
    from fewword.workspace.setup import init_workspace

    root = init_workspace(folder, upgrade).root
    print(
        f"The workspace {root} is ready. Put text in data/text/, or leave it empty to try the sample; then: fewword run"
    )


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...")] = None,
    mirror: Annotated[Path | None, typer.Option(metavar="DIR", help="Copy from this folder; download nothing.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the sets, their sizes and their terms.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add public data sets to data/, and pin them in data.dvc."""
    from fewword.datasets.catalogue import catalogue, find_set

    if listing:
        print_table([dataset.summary() for dataset in catalogue().values()], as_json)
        return
    if not names:
        raise InputError("Name a data set to fetch; `fewword fetch --list` shows them.")
    if mirror and not mirror.is_dir():
        raise InputError(f"{mirror}: no such mirror folder.")
    from fewword.datasets.fetching import fetch_set
    from fewword.workspace.layout import Workspace
    from fewword.workspace.tools import pin_data

    datasets, workspace = [find_set(name) for name in names], Workspace.here()
    for dataset in datasets:
        fetch_set(dataset, workspace.data, workspace.state / "downloads", mirror)
    pin_data(workspace)


@app.command()
def run(
    pipeline: Annotated[Pipeline | None, typer.Argument(help="Only this model's stages.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the stages that are out of date; then show the scores and where the report is."""
    from fewword.cli.summary import print_summary
    from fewword.flows.server import shared_server
    from fewword.workspace.layout import Workspace
    from fewword.workspace.params import load_params, models_in
    from fewword.workspace.tools import reproduce

    workspace = Workspace.here()
    load_params(workspace)
    kinds = models_in(workspace)
    if pipeline and pipeline not in kinds:
        raise InputError(
            f"{workspace.root}: has no {pipeline} stages yet. Run `fewword init {workspace.root} --upgrade`."
        )
    stages = [*(["extend"] if pipeline == Pipeline.words else []), f"register-{pipeline}"] if pipeline else []
    workspace.activate()
    with shared_server(workspace):
        code = reproduce(workspace, *stages)
    if code:
        raise typer.Exit(code)
    print_summary(workspace, [pipeline.value] if pipeline else kinds, as_json)


@app.command()
def stage(name: str) -> None:
    """Run one stage. This is what dvc.yaml calls."""
    from fewword.formats.output import whole_folder
    from fewword.workspace.layout import Workspace
    from fewword.workspace.params import load_params

    if name not in STAGES:
        raise InputError(f"No stage is called {name!r}. The stages are: {', '.join(STAGES)}.")
    workspace = Workspace.here()
    params = load_params(workspace)
    workspace.activate()
    work = getattr(import_module(f"fewword.{STAGES[name]}"), name.replace("-", "_"))
    if STAGES[name].startswith("flows."):
        from fewword.flows.server import require_server

        require_server()
        for logger in ("prefect.flow_runs", "prefect.task_runs"):  # an error reaches the user anyway, and only once
            logging.getLogger(logger).addFilter(lambda record: record.levelno < logging.ERROR)
        work(workspace.root)
    elif name.startswith("register-"):
        work(workspace, params)
    else:
        with whole_folder(workspace.output(name)) as out:
            work(workspace, params, out)
