"""Pins the base vectors in data/vectors/, so that their space stays fixed, and refreshes them only on request."""

import logging
from dataclasses import replace
from typing import Any

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, atomic_write, read_json, write_json
from fewword.loading import model_folder
from fewword.registry.versions import CHAMPION, Versions, uri_of
from fewword.storage.digests import MANIFEST
from fewword.text.token_store import TokenStore
from fewword.vectors.files import read_vectors
from fewword.vectors.pinned import Pinned, drift, in_common, rotation_onto
from fewword.vectors.skipgram import BaseVectors, set_aside, train_skipgram
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.data_stages import open_training_data, require_test_words
from fewword.workspace.dvc import pin_data, reproduce
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import connect, seen_by
from fewword.workspace.params import Params
from fewword.workspace.promotion.champion_backup import restore_champion

log = logging.getLogger(__name__)


def _champions_vectors(workspace: Workspace, params: Params) -> Pinned | None:
    """The champion's base vectors: consumers have these, whatever has been trained here since."""
    connect(workspace)
    versions = Versions(params.name_of("words"))
    restore_champion(workspace, versions, "words")
    champion = versions.holder(CHAMPION)
    if champion is None or champion.tags.get("sample") == "true":
        return None
    folder = model_folder(uri_of(champion))
    vectors = Vectors.load(folder)
    origin = read_json(folder / MANIFEST)["facts"]["vectors"]
    seen = seen_by(champion)
    if seen is None:  # Not on record, so repeat the split that its training made.
        reproduce(workspace, "corpus")
        store = TokenStore.open(workspace.output("corpus"))
        trained = set_aside(store, origin["fresh_share"])[0] if "fresh_share" in origin else slice(0)
        seen = store.sentence_hashes()[trained]
    pinned = Pinned(vectors, seen, origin)
    if (workspace.output("vectors") / "origin.json").exists():
        current = BaseVectors.load(workspace.output("vectors"))
        pinned.output_matrix = current.output_matrix if current.vectors.space_id == vectors.space_id else None
    return pinned


def pin_vectors(workspace: Workspace, params: Params) -> str | None:
    """Returns the space id if it pinned any. The sample's are never pinned: real text must not inherit them."""
    if workspace.vector_file or workspace.uses_sample:
        return None
    pinned = _champions_vectors(workspace, params)
    if pinned is None:
        reproduce(workspace, "contexts")
        require_test_words(workspace, open_training_data(workspace))  # Vectors from too little text must not be kept.
        pinned = Pinned.of(BaseVectors.load(workspace.output("vectors")), TokenStore.open(workspace.output("corpus")))
    pinned.save(workspace.data / "vectors")
    return pinned.vectors.space_id


def keep_space_through_upgrade(workspace: Workspace, params: Params) -> None:
    """An upgrade would train the base vectors again, and so move the space. The champion's are pinned instead."""
    if not workspace.open_upgrade.exists():
        return
    if not workspace.vector_file and not workspace.uses_sample and (pinned := _champions_vectors(workspace, params)):
        pinned.save(workspace.data / "vectors")
        pin_data(workspace)
        log.info("Pinned the champion's base vectors in data/vectors/, so that the upgrade does not move their space.")
    workspace.open_upgrade.unlink()


def refresh_vectors(workspace: Workspace, params: Params) -> dict[str, Any]:
    """Train skip-gram on today's text, rotate it onto the champion's vectors, and pin that. Returns the drift."""
    folder = workspace.data / "vectors"
    file = workspace.vector_file
    if file is None:
        raise InputError(f"{folder}: nothing is pinned while the sample stands in for data/text/.")
    old = Pinned.load(folder, read_vectors(file))
    if old is None or old.origin["method"] != "skip-gram":
        raise InputError(f"{file}: these are your own vectors, which fewword never retrains. Replace the file instead.")
    if workspace.open_refresh.exists() and read_json(workspace.open_refresh)["new_space"] == old.vectors.space_id:
        return read_json(workspace.open_refresh)
    old = _champions_vectors(workspace, params) or old
    if params.vectors.dimensions not in (None, old.vectors.dimensions):
        raise InputError(
            f"{workspace.root / 'params.yaml'}: vectors.dimensions: {params.vectors.dimensions} cannot be rotated onto "
            f"the pinned {old.vectors.dimensions}. To start a new space, use a new registry.prefix and empty {folder}."
        )
    reproduce(workspace, "corpus")
    store = TokenStore.open(workspace.output("corpus"))
    settings = params.vectors.model_copy(update={"dimensions": old.vectors.dimensions})
    new = Pinned.of(train_skipgram(store, settings, str(workspace.text)), store)
    if (shared := len(in_common(old.vectors, new.vectors)[0])) < old.vectors.dimensions:
        raise InputError(f"{workspace.text}: only {shared} of its words are pinned, too few to fit a rotation.")
    assert new.output_matrix is not None
    rotation = rotation_onto(old.vectors, new.vectors)
    new = replace(
        new,
        vectors=Vectors(new.vectors.words, new.vectors.matrix @ rotation),
        output_matrix=new.output_matrix @ rotation,
        origin=new.origin | {"rotated_from": old.vectors.space_id},
    )
    report = drift(old.vectors, new.vectors)
    with atomic_write(workspace.open_refresh) as draft:
        write_json(draft, report)
    with atomic_folder(folder) as draft:
        (draft / ".keep").touch()
        new.save(draft)
    return report
