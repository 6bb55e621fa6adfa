"""Retraining: once, or on a schedule."""

from typing import Annotated

import typer

from fewword.cli import options
from fewword.cli.printing import print_json

app = typer.Typer()

AllowRemoved = Annotated[bool, typer.Option("--allow-removed", help="Go on although pinned data is gone.")]


@app.command()
def retrain(
    allow_removed: AllowRemoved = False,
    refresh_vectors: Annotated[
        bool, typer.Option("--refresh-vectors", help="Retrain the pinned base vectors, and report their drift.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Pin new data, rerun what it changes, gate the new models and publish the new words."""
    from fewword.flows.server import ready_for_flows, shared_server
    from fewword.workspace.lock import exclusive
    from fewword.workspace.params import open_workspace
    from fewword.workspace.services import require_mlflow

    workspace, _ = open_workspace()
    require_mlflow(workspace)
    with exclusive(workspace), shared_server(workspace), ready_for_flows(workspace):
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
    from fewword.flows.cron import first_run
    from fewword.flows.server import ready_for_flows, shared_server
    from fewword.workspace.params import open_workspace

    first = first_run(cron, timezone)
    workspace, _ = open_workspace()
    with shared_server(workspace, scheduling=True) as url, ready_for_flows(workspace):
        from fewword.flows.retrain import serve

        print(f"Retraining next at {first:%Y-%m-%d %H:%M %Z}, through {url}. Ctrl-C stops it.", flush=True)
        serve(workspace, cron, timezone, allow_removed)
