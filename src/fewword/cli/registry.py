"""`fewword models`: the registry of the workspace around the current folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewword.cli import options
from fewword.cli.printing import print_table
from fewword.errors import InputError
from fewword.formats.atomic_output import folder_digest
from fewword.kinds import KINDS, kind_in

if TYPE_CHECKING:
    from fewword.registry.versions import Versions
    from fewword.workspace.layout import Workspace
    from fewword.workspace.params import Params


app = typer.Typer(help="List, register, promote, roll back and prune registered models.", no_args_is_help=True)

AnyKind = Annotated[options.KindName | None, typer.Argument(help="Only this model.")]


def _connected() -> "tuple[Workspace, Params]":
    from fewword.workspace.params import open_workspace

    workspace, params = open_workspace()
    from fewword.workspace.mlflow_runs import connect

    connect(workspace)
    return workspace, params


def _follow_champion(workspace: "Workspace", params: "Params", versions: "Versions", kind: str) -> None:
    """Synonyms are quick to publish, so they follow at once. The other kinds wait for the next retraining."""
    from fewword.registry.versions import CHAMPION
    from fewword.workspace.kinds import code_of
    from fewword.workspace.promotion.champion_backup import keep_champion

    keep_champion(workspace, versions, kind)
    if KINDS[kind].follows_data and KINDS[kind].publishes:
        print(code_of(kind).publish(workspace, params, versions.holder(CHAMPION))["message"])


@app.command("list")
def list_versions(kind: AnyKind = None, as_json: options.AsJson = False) -> None:
    """Every version, with its alias and what the gate said."""
    _, params = _connected()
    from fewword.registry.versions import Versions
    from fewword.workspace.promotion.promote_rollback_prune import listing

    rows = [row for each in ([kind] if kind else KINDS) for row in listing(Versions(params.name_of(each)))]
    print_table(rows if as_json else [{key: row[key] for key in row if key != "tags"} for row in rows], as_json)
    if not rows and not as_json:
        print("No versions yet.")


@app.command()
def register(
    model: Annotated[
        str | None, typer.Argument(metavar="[KIND|FOLDER]", help="By default, all of the workspace's own models.")
    ] = None,
) -> None:
    """Add a model as the challenger, and put it through the gate."""
    workspace, params = _connected()
    from fewword.loading import load, model_folder
    from fewword.workspace.dvc import out_of_date
    from fewword.workspace.lock import exclusive
    from fewword.workspace.promotion import register as registering

    with exclusive(workspace):
        if model and model not in KINDS:
            folder = model_folder(Path(model)).resolve()
            load(folder)  # A damaged model is refused here.
            model = kind_in(folder)
            if folder_digest(folder) != folder_digest(workspace.model(model)):
                print(registering.register_folder(workspace, params, model, folder)["message"])
                return
        kinds = [kind for kind in KINDS if model in (None, kind) and workspace.report(kind).exists()]
        kinds = [kind for kind in kinds if not workspace.skipped(kind)]
        kinds = [kind for kind in kinds if model or not params.is_switched_off(kind)]
        if not kinds:
            raise InputError(
                f"{workspace.root}: has no trained {model or ''} model. Run `fewword run`, or name a folder."
            )
        if stale := out_of_date(workspace, *(f"report-{kind}" for kind in kinds)):
            raise InputError(f"{workspace.root}: the stage {stale[0]} is out of date. Run `fewword run`.")
        for kind in kinds:
            print(registering.register_model(kind, workspace, params)["message"])


@app.command()
def promote(
    kind: options.KindName,
    version: Annotated[int | None, typer.Argument(min=1, help="By default, the challenger.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if it was refused or rolled back.")] = False,
) -> None:
    """Make a version the champion."""
    workspace, params = _connected()
    from fewword.registry.versions import Versions
    from fewword.workspace.promotion import promote_rollback_prune

    versions = Versions(params.name_of(kind))
    print(promote_rollback_prune.promote(versions, kind, version, force))
    _follow_champion(workspace, params, versions, kind)


@app.command()
def rollback(
    kind: options.KindName,
    to: Annotated[int | None, typer.Option(min=1, metavar="VERSION", help="An earlier champion.")] = None,
) -> None:
    """Restore the previous champion. The gate never promotes the present one again."""
    workspace, params = _connected()
    from fewword.registry.versions import Versions
    from fewword.workspace.promotion import promote_rollback_prune

    versions = Versions(params.name_of(kind))
    print(promote_rollback_prune.roll_back(versions, kind, to))
    _follow_champion(workspace, params, versions, kind)


@app.command()
def prune(
    kind: AnyKind = None,
    keep: Annotated[int, typer.Option(min=0, metavar="N", help="Keep the newest N versions as well.")] = 5,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old versions, except any with an alias, in use, or next in line for a rollback; and free DVC's cache."""
    workspace, params = _connected()
    from fewword.workspace.lock import exclusive
    from fewword.workspace.promotion import promote_rollback_prune

    with exclusive(workspace):
        for each in [kind] if kind else KINDS:
            print(promote_rollback_prune.prune(workspace, params, str(each), keep, dry_run))
        print(promote_rollback_prune.free_dvc_cache(workspace, params, dry_run))
