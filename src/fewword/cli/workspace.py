"""The commands that work on a workspace: init, fetch, run, stage, retrain and schedule."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewword.cli import options
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError
from fewword.kinds import KINDS

if TYPE_CHECKING:
    from fewword.workspace.layout import Workspace

app = typer.Typer()

AllowRemoved = Annotated[bool, typer.Option("--allow-removed", help="Go on although pinned data is gone.")]

TITLES = {"report": "Report:", "extended_vectors": "Extended vectors:", "model_uri": "Model:"}


def _print_upgrade_plan(folder: Path, upgrade: bool) -> None:
    from fewword.workspace.layout import Workspace
    from fewword.workspace.upgrade_plan import upgrade_plan

    if not upgrade:
        raise InputError("--dry-run goes with --upgrade.")
    if not (folder / "revisions.yaml").is_file():
        raise InputError(f"{folder}: not a fewword workspace, so there is nothing to upgrade.")
    print(upgrade_plan(Workspace(folder.resolve())))


def _keep_space(workspace: "Workspace") -> None:
    """Now, because the next command may be a plain `dvc repro`."""
    from fewword.workspace.lock import exclusive
    from fewword.workspace.params import load_params

    workspace.activate()
    from fewword.workspace.pinned_vectors import keep_space_through_upgrade

    with exclusive(workspace):
        keep_space_through_upgrade(workspace, load_params(workspace))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Bring a workspace's stages up to this version.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what --upgrade would do.")] = False,
) -> None:
    """Make a workspace: Git, DVC, the stages, their parameters and the sample."""
    from fewword.workspace.init import init_workspace

    if dry_run:
        return _print_upgrade_plan(folder, upgrade)
    workspace = init_workspace(folder, upgrade)
    root = workspace.root
    if workspace.open_upgrade.exists() and not workspace.uses_sample and not workspace.vector_file:
        _keep_space(workspace)
    return print(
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
    from fewword.datasets.fetch import catalogue, fetch_set, find_set

    if listing:
        print_table([dataset.summary() for dataset in catalogue().values()], as_json)
        return
    if not names:
        raise InputError("Name a data set to fetch; `fewword fetch --list` shows them.")
    if mirror and not mirror.is_dir():
        raise InputError(f"{mirror}: no such mirror folder.")
    from fewword.workspace.dvc import pin_data
    from fewword.workspace.layout import Workspace
    from fewword.workspace.lock import exclusive

    datasets = [find_set(name) for name in names]
    workspace = Workspace.at(Path.cwd())
    with exclusive(workspace):
        for dataset in datasets:
            fetch_set(dataset, workspace.data, workspace.state / "downloads", mirror)
        pin_data(workspace)


def _print_model(workspace: "Workspace", kind: str, as_json: bool) -> dict[str, Any]:
    """What a run left of one model. Unless it is wanted as JSON, it is also printed."""
    from fewword.formats.atomic_output import read_json
    from fewword.report.pages import SAMPLE_NOTE
    from fewword.workspace.kinds import code_of

    if reason := workspace.skipped(kind):
        if not as_json:
            print(f"No {kind} model: {reason}\n")
        return {"skipped": reason}
    results = workspace.results(kind)
    standing = read_json(workspace.standing(kind))
    summary = code_of(kind).summary(results)
    places = {"report": str(workspace.judged_report(kind))}
    if "extend" in KINDS[kind].stages:
        places["extended_vectors"] = str(workspace.output("extend"))
    if "model_uri" in standing:
        places["model_uri"] = standing["model_uri"]
    if not as_json:
        print(f"{summary.caption}:")
        print_table(summary.table)
        print(f"{results['verdict']} {SAMPLE_NOTE}" if results["sample"] else results["verdict"])
        print(standing["message"])
        print(*(f"{TITLES[name]:18}{place}" for name, place in places.items()), sep="\n", end="\n\n")
    scores = {"held_out": summary.scores, "sample": results["sample"]}
    return scores | places | {"registry": standing, "tracking_uri": workspace.tracking_uri}


@app.command()
def run(
    pipeline: Annotated[options.KindName | None, typer.Argument(help="Only this model's stages.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the stages that are out of date; then show the scores and where the report is."""
    from fewword.workspace.init import upgrade_workspace
    from fewword.workspace.lock import exclusive
    from fewword.workspace.params import open_workspace
    from fewword.workspace.servers import prefect_session, require_mlflow

    workspace, params = open_workspace()
    only = str(pipeline) if pipeline else None
    require_mlflow(workspace)
    with exclusive(workspace), prefect_session(workspace):
        from fewword.flows.run import run_flow

        upgrade_workspace(workspace)
        run_flow(workspace.root, only)
    kinds = [only] if only else [kind for kind in KINDS if not params.is_switched_off(kind)]
    models = {kind: _print_model(workspace, kind, as_json) for kind in kinds}
    if as_json:
        print_json(models)
    else:
        print(f"MLFLOW_TRACKING_URI={shlex.quote(workspace.tracking_uri)}")


@app.command()
def stage(name: str) -> None:
    """Run one stage. This is what dvc.yaml calls."""
    from fewword.cli.stage import run_stage

    run_stage(name)


@app.command()
def retrain(
    allow_removed: AllowRemoved = False,
    refresh_vectors: Annotated[
        bool, typer.Option("--refresh-vectors", help="Retrain the pinned base vectors, and report their drift.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Pin new data, rerun what it changes, gate the new models and publish the new words."""
    from fewword.workspace.lock import exclusive
    from fewword.workspace.params import open_workspace
    from fewword.workspace.servers import prefect_session, require_mlflow

    workspace, _ = open_workspace()
    require_mlflow(workspace)
    with exclusive(workspace), prefect_session(workspace):
        from fewword.flows.retrain import retrain as flow

        summary = flow(workspace.root, allow_removed, refresh_vectors)
    if as_json:
        print_json(summary)
    else:
        print("\n".join(part["message"] for part in summary.values()))


@app.command()
def schedule(
    cron: Annotated[str, typer.Option(metavar="EXPR", help='When to retrain, such as "0 2 * * *".')],
    timezone: Annotated[str, typer.Option(metavar="TZ", help="Such as Europe/Berlin.")] = "UTC",
    allow_removed: AllowRemoved = False,
) -> None:
    """Serve the retraining flow until stopped, on the Prefect server in PREFECT_API_URL or on a local one."""
    from fewword.workspace.params import open_workspace
    from fewword.workspace.servers import first_scheduled_run, ready_for_flows, shared_server

    first = first_scheduled_run(cron, timezone)
    workspace, _ = open_workspace()
    with shared_server(workspace, scheduling=True) as url, ready_for_flows(workspace):
        from prefect.deployments.runner import EntrypointType
        from prefect.schedules import Cron

        from fewword.flows.retrain import retrain as flow

        print(f"Retraining next at {first:%Y-%m-%d %H:%M %Z}, through {url}. Ctrl-C stops it.", flush=True)
        flow.serve(
            name=workspace.identity,
            description=f"Retrains {workspace.root}",
            schedule=Cron(cron, timezone=timezone),
            parameters={"root": str(workspace.root), "allow_removed": allow_removed},
            tags=[workspace.identity],
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )
