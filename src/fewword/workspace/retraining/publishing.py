"""Publish the extended vector file. The champion makes it, and a word that was published stays where it is."""

import json
import shutil
from itertools import chain
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import polars as pl

from fewword.errors import Tally
from fewword.formats.output import atomic_write, read_json, write_json
from fewword.loading import model_folder
from fewword.registry.tracking import DIGEST, run_link
from fewword.registry.versions import CHAMPION, Versions, number_of
from fewword.text.reading import read_corpus
from fewword.vectors.files import read_vectors
from fewword.vectors.pinned import VECTOR_FILE
from fewword.vectors.word_vectors import Vectors
from fewword.words.extend import Extension, find_extension, table_path, write_extension
from fewword.words.folder import open_model
from fewword.words.predictor import Predictor
from fewword.workspace.dvc import provenance
from fewword.workspace.layout import Workspace
from fewword.workspace.mlflow_runs import connect, workspace_run
from fewword.workspace.params import Params, publish_folder
from fewword.workspace.promotion.housekeeping import PUBLISHING

RECORD = "published.json"


def _published_before(out: Path, base: Vectors) -> Extension | None:
    """The new words in the file, if it is in this space."""
    if not (out.exists() and table_path(out).exists()):
        return None
    file = read_vectors(out)
    if Vectors(file.words[: len(base)], file.matrix[: len(base)]).space_id != base.space_id:
        return None
    words = pl.Series(file.words[len(base) :], dtype=pl.String)
    table = words.to_frame("word").join(pl.read_parquet(table_path(out)), "word", maintain_order="left")
    return Extension(
        table, Vectors(table["word"].to_list(), file.matrix[[file.index[w] for w in table["word"]]]), Tally()
    )


def _joined(*parts: Vectors) -> Vectors:
    return Vectors(list(chain(*(part.words for part in parts))), np.concatenate([part.matrix for part in parts]))


def _extend(
    workspace: Workspace, params: Params, model: Predictor, version: int, old: Path, out: Path, withdrawn: list[int]
) -> dict[str, int]:
    base, settings = model.vectors, params.extend
    before = _published_before(old, base)
    tables, kept = [], Vectors([], base.matrix[:0])
    if before and params.retrain.keep_published:
        stays = ~before.table["version"].is_in(withdrawn)
        tables.append(before.table.filter(stays))
        kept = Vectors(tables[0]["word"].to_list(), before.vectors.matrix[stays.to_numpy()])
    parts, room = [kept], None if settings.max_words is None else settings.max_words - len(kept)
    if room is None or room > 0:
        with read_corpus([workspace.text, *filter(None, [workspace.domain])], params.ingest) as (store, name):
            found = find_extension(
                model, store, _joined(base, kept), settings.model_copy(update={"max_words": room}), name
            )
        tables.append(found.table.with_columns(version=pl.lit(version, pl.Int64)))
        parts.append(found.vectors)
    new, source = _joined(*parts), workspace.vector_file
    same_space = Vectors.load(workspace.output("vectors")).space_id == base.space_id
    tally = Tally()
    tally.kept["new words"] = len(new)
    write_extension(Extension(pl.concat(tables), new, tally), base, source if same_space else None, out, False, source)
    earlier = before.vectors.words if before else []
    return {
        "words": len(base) + len(new),
        "new_words": len(new),
        "added": len(set(new.words) - set(earlier)),
        "made_again": sum(word in new and word not in kept for word in earlier),
        "withdrawn": sum(word not in new for word in earlier),
    }


def publish(workspace: Workspace, params: Params) -> dict[str, Any]:
    """The files are swapped in once all is done, the record last; so a run that is killed publishes again."""
    connect(workspace)
    versions, folder = Versions(params.name_of("words")), publish_folder(workspace, params)
    if (champion := versions.holder(CHAMPION)) is None:
        return {"message": f"Nothing was published: {versions.name} has no champion."}
    tags, withdrawn = provenance(workspace, "words"), sorted(versions.rolled_back().values())
    if workspace.uses_sample and champion.tags.get("sample") != "true" and not workspace.files("domain"):
        return {"message": "Nothing was published: data/ has no text but the sample."}
    out = folder / (workspace.vector_file.name if workspace.vector_file else VECTOR_FILE)
    values = params.model_dump(include={"ingest", "extend"}) | {"keep_published": params.retrain.keep_published}
    made_from = json.dumps([champion.tags.get(DIGEST), tags["data_hash"], withdrawn, values])
    last = read_json(folder / RECORD) if (folder / RECORD).exists() else {}
    if last.get("made_from") == made_from and out.exists():
        return last | {"file": str(out), "changed": False, "message": f"{out} is up to date."}
    for draft in folder.glob(".*.partial"):
        shutil.rmtree(draft, ignore_errors=True)
    model = open_model(model_folder(f"models:/{champion.name}/{champion.version}"))
    record = {"model": champion.name, "version": number_of(champion), "space_id": model.vectors.space_id}
    with atomic_write(folder / RECORD) as record_draft, atomic_write(out) as draft:
        with workspace_run(workspace, PUBLISHING, tags | {key: str(value) for key, value in record.items()}, values):
            old = folder / last.get("file", out.name)
            counts = _extend(workspace, params, model, number_of(champion), old, draft, withdrawn)
            mlflow.log_metrics(dict(counts))
            for path in (draft, table_path(draft)):
                mlflow.log_artifact(str(path))
            run = mlflow.active_run()
            assert run is not None
        record |= {"file": out.name, **counts, "run": run_link(run.info.run_id), "made_from": made_from}
        write_json(record_draft, record)
        table_path(draft).replace(table_path(out))
    changes = [f"{counts[key]:,} words {key.replace('_', ' ')}" for key in ("added", "made_again", "withdrawn")]
    message = f"Published {out} from version {champion.version}, in space {record['space_id']}: {', '.join(changes)}."
    if last.get("space_id", record["space_id"]) != record["space_id"]:
        message += f" The space was {last['space_id']}, so every vector has moved: index them again."
    return record | {"file": str(out), "changed": True, "message": message}
