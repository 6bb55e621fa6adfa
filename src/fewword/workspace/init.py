"""`fewword init`: lay out a workspace from the template, or bring one up to date."""

import logging
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from fewword.datasets.sample import write_labelled, write_sample
from fewword.errors import InputError
from fewword.formats.output import atomic_folder, atomic_write
from fewword.workspace.dvc import call, pin_data
from fewword.workspace.layout import DATA_FOLDERS, Workspace
from fewword.workspace.params import TEMPLATE, outdated_stages, read_yaml

log = logging.getLogger(__name__)

FILES = {  # the name in the template: the name in a workspace
    "revisions.yaml": "revisions.yaml",
    "dvc.yaml": "dvc.yaml",
    "params.yaml": "params.yaml",
    "prefect.yaml": "prefect.yaml",
    "dvc-config": ".dvc/config",
    "dvc-gitignore": ".dvc/.gitignore",
    "dvcignore": ".dvcignore",
}
IGNORED = ("/data", "/outputs", "/published", "/champions", "/.fewword", "/dvc_plots")


def _add_missing(ours: Any, theirs: Any) -> None:
    for key, value in theirs.items():
        if key not in ours:
            ours[key] = value
        elif isinstance(value, dict) and isinstance(ours[key], dict):
            _add_missing(ours[key], value)


def _back_up_stages(root: Path) -> Path:
    names = (root / f"dvc.yaml.before-upgrade-{number}" for number in count(1))
    return shutil.copyfile(root / "dvc.yaml", next(name for name in names if not name.exists()))


def _keep_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / ".keep").touch()  # DVC does not restore an empty folder, and the stages depend on these


def catch_up(workspace: Workspace) -> None:
    """Bring the stages that this version has changed up to date, so that an upgrade needs no step by hand.

    The user's parameters, stages and comments stay. Call with the workspace's lock held, and outside `dvc repro`.
    """
    outdated = outdated_stages(workspace)
    if workspace.data.exists() and not (workspace.data / "corrections").exists():
        _keep_folder(workspace.data / "corrections")  # Data that an earlier version pinned lacks it.
    if not outdated:
        return
    backup = _back_up_stages(workspace.root)
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    pipeline = yaml.load(workspace.root / "dvc.yaml")
    revisions = yaml.load(workspace.root / "revisions.yaml")
    for stage in outdated:
        template = yaml.load(TEMPLATE / "dvc.yaml")["stages"][stage]
        pipeline["stages"].get(stage, {}).update({key: template[key] for key in ("deps", "params", "outs")})
        revisions[stage] = read_yaml(TEMPLATE / "revisions.yaml")[stage]
    for name, content in (("dvc.yaml", pipeline), ("revisions.yaml", revisions)):
        with atomic_write(workspace.root / name) as draft:
            yaml.dump(content, draft)
    log.info("Upgraded the stages %s; the old dvc.yaml is %s.", ", ".join(outdated), backup)


def _upgrade(root: Path) -> None:
    """New stages, with the old file kept beside them; new parameters, with the user's values and comments kept."""
    read_yaml(root / "params.yaml")
    yaml = YAML()
    params = yaml.load(root / "params.yaml") or {}
    _add_missing(params, yaml.load(TEMPLATE / "params.yaml"))
    with atomic_write(root / "params.yaml") as draft:
        yaml.dump(params, draft)
    if (root / "dvc.yaml").read_bytes() != (TEMPLATE / "dvc.yaml").read_bytes():
        log.info("Replaced dvc.yaml; the old one is %s.", _back_up_stages(root))
    for name in ("dvc.yaml", "revisions.yaml"):
        shutil.copyfile(TEMPLATE / name, root / name)


def _write_data(data: Path) -> None:
    if not data.exists():
        with atomic_folder(data) as draft:
            write_sample(draft / "sample")
    elif not (data / "sample").exists():
        write_sample(data / "sample")
    elif (data / "sample/text").is_dir() and not (data / "sample/labelled").exists():
        write_labelled(data / "sample")
    for folder in DATA_FOLDERS:
        _keep_folder(data / folder)


def _first_commit(workspace: Workspace) -> None:
    """`dvc exp run` needs a commit to start from."""
    has_author = call(workspace, "git", "var", "GIT_AUTHOR_IDENT", may_fail=True)
    identity = () if has_author else ("-c", "user.name=fewword", "-c", "user.email=fewword@localhost")
    call(workspace, "git", "add", ".gitignore", "data.dvc", *FILES.values())
    call(workspace, "git", *identity, "commit", "--quiet", "--message", "Start a fewword workspace")


def init_workspace(folder: Path, upgrade: bool = False) -> Workspace:
    """Add whatever is missing. Without `upgrade`, no existing file is replaced."""
    root = folder.resolve()
    known = (root / "revisions.yaml").is_file()
    if root.is_file():
        raise InputError(f"{folder}: this is a file; name a folder.")
    if upgrade and not known:
        raise InputError(f"{folder}: not a fewword workspace, so there is nothing to upgrade.")
    if not known and (taken := [name for name in ("dvc.yaml", "params.yaml") if (root / name).exists()]):
        raise InputError(f"{folder}: already has a {taken[0]} that is not fewword's. Choose another folder.")
    workspace = Workspace(root)
    (root / ".dvc").mkdir(parents=True, exist_ok=True)
    for source, name in FILES.items():
        if not (root / name).exists():
            shutil.copyfile(TEMPLATE / source, root / name)
    ignore = root / ".gitignore"
    lines = ignore.read_text().splitlines() if ignore.exists() else []
    if missing := [line for line in IGNORED if line not in lines]:
        ignore.write_text("\n".join([*lines, *missing, ""]))
    if upgrade:
        _upgrade(root)
    _write_data(workspace.data)
    new_repository = not (root / ".git").exists()
    if new_repository:
        call(workspace, "git", "init", "--quiet")
    if not (root / "data.dvc").exists():
        pin_data(workspace)
    if new_repository:
        _first_commit(workspace)
    return workspace
