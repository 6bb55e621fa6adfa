"""Publish the encoder with new tokens: a copy of its champion, in a folder that keeps its name."""

from typing import Any

from fewword.formats.output import atomic_write, folder_digest, write_json
from fewword.loading import load
from fewword.registry.tracking import DIGEST
from fewword.registry.versions import CHAMPION, Versions, number_of, uri_of
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import connect
from fewword.workspace.params import Params, publish_folder

FOLDER = "encoder"
RECORD = "encoder.json"


def publish_encoder(workspace: Workspace, params: Params) -> dict[str, Any]:
    connect(workspace)
    versions = Versions(params.name_of("tokens"))
    champion = versions.holder(CHAMPION)
    if champion is None:
        return {"message": f"No encoder was published: {versions.name} has no champion."}
    out = publish_folder(workspace, params) / FOLDER
    changed = not out.exists() or folder_digest(out) != champion.tags.get(DIGEST)
    message = f"{out} is up to date."
    if changed:
        message = f"Published {out} from version {champion.version}."
        if out.exists():
            message += " A text with a new word may now get another vector: encode those texts again."
        load(uri_of(champion)).save(out)
    record = {"model": champion.name, "version": number_of(champion), "space_id": champion.tags.get("space_id")}
    with atomic_write(out.with_name(RECORD)) as draft:
        write_json(draft, record)
    return record | {"folder": str(out), "changed": changed, "message": message}
