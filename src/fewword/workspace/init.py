"""`fewword init`: lay out a workspace from the template, or bring one up to date."""

import logging
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from fewword.datasets.sample import write_sample
from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, atomic_write
from fewword.storage.migrations import add_missing, current_params, current_pipeline
from fewword.workspace.dvc import call, pin_data
from fewword.workspace.layout import DATA_FOLDERS, Workspace
from fewword.workspace.params import TEMPLATE, outdated_stages, read_yaml, stages_in
from fewword.workspace.upgrade_plan import stages_to_rerun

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


def _add_data_folders(data: Path) -> None:
    """The stages depend on these, and DVC does not restore an empty folder."""
    for folder in (data / name for name in DATA_FOLDERS):
        folder.mkdir(exist_ok=True)
        if not any(folder.iterdir()):
            (folder / ".keep").touch()


def _save_yaml(yaml: YAML, content: Any, path: Path) -> None:
    with atomic_write(path) as draft:
        yaml.dump(content, draft)


def upgrade_workspace(workspace: Workspace, everything: bool = False) -> None:
    """Bring the stages that this version has changed or added up to date, or with `everything` all of them.

    The user's parameters, commands, stages and comments stay. Call outside `dvc repro`.
    """
    root = workspace.root
    if workspace.data.exists():
        _add_data_folders(workspace.data)
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes = True
    template = yaml.load(TEMPLATE / "dvc.yaml")
    outdated = list(template["stages"]) if everything else outdated_stages(workspace)
    if not outdated:
        return
    if "vectors" in stages_to_rerun(workspace, everything):
        workspace.scratch.mkdir(exist_ok=True)
        workspace.open_upgrade.touch()
    present = stages_in(workspace)
    outdated += [stage for stage in template["stages"] if stage not in present and stage not in outdated]
    backups = (root / f"dvc.yaml.before-upgrade-{number}" for number in count(1))
    backup = shutil.copyfile(root / "dvc.yaml", next(name for name in backups if not name.exists()))
    _save_yaml(yaml, current_pipeline(yaml.load(root / "dvc.yaml"), template, outdated), root / "dvc.yaml")

    # A new key reruns its stage, so a stage that is up to date keeps its section as it is.
    read_yaml(root / "params.yaml")
    params = current_params(yaml.load(root / "params.yaml") or {})
    sections = yaml.load(TEMPLATE / "params.yaml")
    add_missing(
        params, {name: sections[name] for name in sections if everything or name in outdated or name not in params}
    )
    _save_yaml(yaml, params, root / "params.yaml")
    shutil.copyfile(TEMPLATE / "revisions.yaml", root / "revisions.yaml")
    log.info("Upgraded the stages %s; the old dvc.yaml is %s.", ", ".join(outdated), backup)


def _write_data(data: Path) -> None:
    if not data.exists():
        with atomic_folder(data) as draft:
            write_sample(draft / "sample")
    elif not (data / "sample").exists():
        write_sample(data / "sample")
    _add_data_folders(data)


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
        upgrade_workspace(workspace, everything=True)
    _write_data(workspace.data)
    new_repository = not (root / ".git").exists()
    if new_repository:
        call(workspace, "git", "init", "--quiet")
    if not (root / "data.dvc").exists():
        pin_data(workspace)
    if new_repository:
        _first_commit(workspace)
    return workspace
