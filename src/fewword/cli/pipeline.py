"""The workspace commands: init, fetch, run and stage."""

from pathlib import Path
from typing import Annotated

import typer

from fewword.cli import options
from fewword.cli.printing import print_table
from fewword.errors import InputError

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Bring a workspace's stages up to this version.")] = False,
) -> None:
    """Make a workspace: Git, DVC, the stages, their parameters and the sample."""
    from fewword.workspace.init import init_workspace

    root = init_workspace(folder, upgrade).root
    print(
        f"The workspace {root} is ready. Put text in data/text/, or leave it empty to try the sample; then: fewword run"
    )


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...")] = None,
    mirror: Annotated[Path | None, typer.Option(metavar="DIR", help="Copy from this folder; download nothing.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the sets, their sizes and their terms.")] = False,
    as_json: options.AsJson = False,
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
    from fewword.workspace.dvc import pin_data
    from fewword.workspace.layout import Workspace
    from fewword.workspace.lock import exclusive

    datasets = [find_set(name) for name in names]
    workspace = Workspace.here()
    with exclusive(workspace):
        for dataset in datasets:
            fetch_set(dataset, workspace.data, workspace.state / "downloads", mirror)
        pin_data(workspace)


@app.command()
def run(
    pipeline: Annotated[options.Kind | None, typer.Argument(help="Only this model's stages.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the stages that are out of date; then show the scores and where the report is."""
    from fewword.flows.pipeline import run_pipeline
    from fewword.flows.server import shared_server
    from fewword.workspace.init import catch_up
    from fewword.workspace.lock import exclusive
    from fewword.workspace.params import models_in, open_workspace
    from fewword.workspace.services import require_mlflow

    workspace, params = open_workspace()
    if pipeline and pipeline not in models_in(workspace):
        raise InputError(
            f"{workspace.root}: has no {pipeline} stages yet. Run `fewword init {workspace.root} --upgrade`."
        )
    kinds = [pipeline.value] if pipeline else models_in(workspace)
    require_mlflow(workspace)
    with exclusive(workspace), shared_server(workspace):
        catch_up(workspace)
        run_pipeline(workspace, kinds, with_users_own=not pipeline)
    from fewword.cli.summary import print_summary

    print_summary(workspace, [kind for kind in kinds if pipeline or not params.is_switched_off(kind)], as_json)


@app.command()
def stage(name: str) -> None:
    """Run one stage. This is what dvc.yaml calls."""
    from fewword.flows.stage import run_stage

    run_stage(name)
