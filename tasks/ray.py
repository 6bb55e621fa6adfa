"""Reading, embedding and trainings on a Ray cluster. Each node is sent a parcel of files, and sends one back."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fewword.errors import Tally
from fewword.formats.atomic_output import atomic_folder
from fewword.formats.input_files import list_files
from fewword.sentences.pretrained import embed_passages
from fewword.tasks import stage_task
from fewword.text.sentence_splitting import IngestSettings, ingest_shard, sentence_batches, shards_of
from fewword.workspace import dvc
from fewword.workspace.data_stages import ingest_from_shards
from fewword.workspace.documents import Part, read_part
from fewword.workspace.layout import Workspace
from fewword.workspace.params import DocumentSettings, Params, load_params
from fewword.workspace.ray_cluster import Parcel, checkpoint_home, run_on_ray, training_parcel
from fewword.workspace.stage_outputs import stage_output

SHARDS_A_WORKER = 4


@stage_task
def ingest_on_node(parcel: Parcel, settings: IngestSettings) -> tuple[Tally, bytes]:
    with parcel.opened() as root:
        out = root / "shard.parquet"
        tally = ingest_shard([root / name for name in parcel.files], settings, out)
        return tally, out.read_bytes()


@stage_task
def train_on_node(parcel: Parcel, kind: str, replica: int | None = None) -> Parcel:
    """Gives the last checkpoint of the workspace's own training, or else the folder of that replica."""
    from fewword.devices import on_device  # These bring in torch, which a node that only ingests does without.
    from fewword.workspace.promotion.gate import replica_folder, train_replicas
    from fewword.workspace.torchrun import run_training_loop

    with parcel.opened() as root:
        workspace = Workspace(root)
        params = load_params(workspace)
        with on_device(params.compute.device):
            if replica is None:
                run_training_loop(workspace, params, kind)
                return Parcel.of(root, [checkpoint_home(root, kind)])
            train_replicas(workspace, params, kind, [replica])
        folder = replica_folder(workspace, kind, replica)
        return Parcel.of(folder, [folder])


@stage_task
def read_on_node(parcel: Parcel, settings: DocumentSettings) -> Part:
    with parcel.opened() as folder:
        return read_part(folder, settings)


@stage_task
def embed_on_node(encoder: Parcel, texts: list[str]) -> np.ndarray:
    from fewword.sentences.api import SentenceEncoder

    with encoder.opened() as folder:
        parts = embed_passages(SentenceEncoder.open(folder).predictor.encode, pl.Series(texts, dtype=pl.String))
        return np.concatenate([vectors.astype(np.float16) for _, vectors in parts])


def read_on_ray(workspace: Workspace, params: Params, folder: Path) -> list[Part]:
    shards = shards_of(list_files([folder]), SHARDS_A_WORKER * params.compute.ray_workers)
    calls = ({"parcel": Parcel.of(folder, files), "settings": params.documents} for files in shards)
    return list(run_on_ray(workspace, read_on_node, calls))


def embed_on_ray(workspace: Workspace, encoder: Any) -> Callable[[pl.Series], Iterator[tuple[np.ndarray, np.ndarray]]]:
    """Each worker is sent the encoder, and an equal share of the passages."""

    def embed(texts: pl.Series) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if not len(texts):
            return
        shards = np.array_split(np.arange(len(texts)), min(load_params(workspace).compute.ray_workers, len(texts)))
        with tempfile.TemporaryDirectory() as scratch:
            encoder.save(folder := Path(scratch, "encoder"))
            parcel = Parcel.of(folder, [folder])
        calls = ({"encoder": parcel, "texts": texts.gather(rows).to_list()} for rows in shards)
        yield from zip(shards, run_on_ray(workspace, embed_on_node, calls, wants_gpu=True), strict=True)

    return embed


@stage_task
def ingest_on_ray(root: Path) -> None:
    workspace = Workspace(root)
    params = load_params(workspace)
    with stage_output(workspace, "ingest") as out, tempfile.TemporaryDirectory(dir=workspace.scratch) as scratch:
        language = sentence_batches([workspace.text], params.ingest, Tally()).language
        settings = params.ingest.model_copy(update={"language": language})
        shards = shards_of(list_files([workspace.text]), SHARDS_A_WORKER * params.compute.ray_workers)
        calls = ({"parcel": Parcel.of(root, files), "settings": settings} for files in shards)
        tallies = {}
        for number, (tally, content) in enumerate(run_on_ray(workspace, ingest_on_node, calls)):
            part = Path(scratch, f"{number}.parquet")
            part.write_bytes(content)
            tallies[part] = tally
        ingest_from_shards(workspace, language, tallies, out)


@stage_task
def train_ahead_on_ray(root: Path, kinds: list[str]) -> None:
    """Run the due trainings side by side. Each stage then finds its last checkpoint, and finishes its model."""
    workspace = Workspace(root)
    params = load_params(workspace)
    stale = dvc.out_of_date(workspace, *(f"train-{kind}" for kind in kinds))
    if due := [kind for kind in kinds if f"train-{kind}" in stale]:
        calls = ({"parcel": training_parcel(workspace, params, kind), "kind": kind} for kind in due)
        for checkpoint in run_on_ray(workspace, train_on_node, calls, wants_gpu=True):
            checkpoint.unpack(root)


def train_replicas_on_ray(workspace: Workspace, params: Params, kind: str, numbers: Sequence[int]) -> None:
    from fewword.workspace.promotion.gate import replica_folder

    parcel = training_parcel(workspace, params, kind)
    calls = ({"parcel": parcel, "kind": kind, "replica": number} for number in numbers)
    for number, replica in zip(numbers, run_on_ray(workspace, train_on_node, calls, wants_gpu=True), strict=True):
        with atomic_folder(replica_folder(workspace, kind, number)) as draft:
            replica.unpack(draft)
