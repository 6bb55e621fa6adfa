"""Alarms: each is a Prefect event, and is sent on through the notification block that `retrain.notify` names."""

import logging
from contextlib import suppress
from typing import Any

from prefect.blocks.core import Block
from prefect.events import emit_event

from fewword.errors import InputError
from fewword.kinds import KINDS
from fewword.registry.versions import BELOW_BASELINE
from fewword.workspace.layout import Workspace
from fewword.workspace.params import read_yaml

log = logging.getLogger(__name__)


def _block_name(workspace: Workspace) -> str | None:
    """It is read by itself, since a run may have failed on another parameter."""
    with suppress(InputError, LookupError, TypeError):
        return read_yaml(workspace.root / "params.yaml")["retrain"]["notify"]
    return None


def _raise(workspace: Workspace, event: str, name: str, facts: dict[str, Any], notifies: bool = True) -> None:
    resource = {"prefect.resource.id": f"fewword.{workspace.identity}.{name}", "prefect.resource.name": name}
    emit_event(f"fewword.{event}", resource, payload=facts | {"workspace": str(workspace.root)})
    if notifies and (block_name := _block_name(workspace)):
        subject = f"fewword, {workspace.root.name}: {name} {event.partition('.')[2].replace('-', ' ')}"
        try:
            block: Any = Block.load(block_name)
            block.notify(f"{subject}. {facts['message']}", subject)
        except Exception as error:  # Whatever the other service does, the run must go on.
            log.warning("retrain.notify: the alarm was not sent through %s: %s", block_name, error)


def announce_model(workspace: Workspace, kind: str, standing: dict[str, Any]) -> None:
    """On most nights a trained model is refused for being no better. That is an event, but nobody is told."""
    facts = {key: standing.get(key) for key in ("version", "champion", "reason", "message")}
    if standing.get("judged"):
        is_routine = standing["outcome"] == "refused" and not KINDS[kind].follows_data
        _raise(workspace, f"model.{standing['outcome']}", standing["name"], facts, notifies=not is_routine)
    if standing.get(BELOW_BASELINE):
        _raise(workspace, "champion.below-baseline", standing["name"], facts | {"message": standing[BELOW_BASELINE]})


def announce_failure(workspace: Workspace, message: str) -> None:
    _raise(workspace, "run.failed", "run", {"message": message})
