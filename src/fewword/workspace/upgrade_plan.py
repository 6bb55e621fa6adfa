"""What an upgrade would do to a workspace. Nothing is changed to find out."""

import json
from typing import Any

from fewword.storage.migrations import current_params
from fewword.workspace.layout import Workspace
from fewword.workspace.params import TEMPLATE, outdated_stages, read_yaml, stages_in


def _flat(values: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(values, dict):
        return {prefix.removesuffix("."): values}
    return {name: value for key, inner in values.items() for name, value in _flat(inner, f"{prefix}{key}.").items()}


def _own_and_default(workspace: Workspace) -> tuple[dict[str, Any], dict[str, Any]]:
    return _flat(current_params(read_yaml(workspace.root / "params.yaml")) or {}), _flat(
        read_yaml(TEMPLATE / "params.yaml")
    )


def stages_to_rerun(workspace: Workspace, everything: bool) -> list[str]:
    """Those that have changed or are new, and those that follow them. With `everything`, a new key is a change."""
    own, defaults = _own_and_default(workspace)
    gaining = {key.partition(".")[0] for key in defaults.keys() - own.keys()} if everything else set()
    outdated, present = outdated_stages(workspace), stages_in(workspace)
    rerun: list[str] = []
    for name, stage in read_yaml(TEMPLATE / "dvc.yaml")["stages"].items():
        sections = {entry for entry in stage.get("params", []) if isinstance(entry, str)}
        follows = any(path.startswith("outputs/") and path.split("/")[1] in rerun for path in stage["deps"])
        has_new_inputs = everything and name in present and present[name].get("deps") != stage["deps"]
        if name in outdated or name not in present or sections & gaining or follows or has_new_inputs:
            rerun.append(name)
    return rerun


def _space_note(workspace: Workspace, rerun: list[str]) -> str:
    if workspace.vector_file:
        return "The vector space would not move: data/vectors/ holds it."
    if "vectors" not in rerun:
        return "The vector space would not move: the base vectors would not be trained again."
    if workspace.uses_sample:
        return "The sample's vectors would be trained again. They are never kept."
    return "The vector space would not move: the champion's base vectors would be pinned in data/vectors/ first."


def upgrade_plan(workspace: Workspace) -> str:
    own, defaults = _own_and_default(workspace)
    rerun = stages_to_rerun(workspace, everything=True)
    lines = [f"These stages would run: {', '.join(rerun)}." if rerun else "No stage would run again for the upgrade."]
    differing = [key for key in defaults if key in own and own[key] != defaults[key]]
    lines.append(
        "These settings would stay, and differ from today's defaults:"
        if differing
        else "Every setting is at today's default."
    )
    lines += [
        f"  {key}: {json.dumps(own[key], default=str)}, where the default is {json.dumps(defaults[key])}"
        for key in differing
    ]
    return "\n".join([*lines, _space_note(workspace, rerun)])
