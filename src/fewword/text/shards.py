"""Ingest in shards of whole files, which join to the very sentences that one process reads."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fewword.errors import Tally
from fewword.formats.opening import list_files
from fewword.text.ingest import IngestSettings, log_or_refuse, sentence_batches, stored_sentences, write_sentences

IngestAll = Callable[[list[list[Path]], IngestSettings, list[Path]], list[Tally]]


def ingest_shard(files: Sequence[Path], settings: IngestSettings, out: Path) -> Tally:
    tally = Tally()
    write_sentences(sentence_batches(files, settings, tally), out)
    return tally


def shards_of(files: Sequence[Path], most: int) -> list[list[Path]]:
    """Runs of files in their order, of about equal size."""
    sizes = np.array([file.stat().st_size + 1 for file in files])
    midpoints = np.cumsum(sizes) - sizes / 2
    shard = midpoints * most // sizes.sum()
    return [[files[at] for at in np.flatnonzero(shard == number).tolist()] for number in np.unique(shard)]


def read_in_shards(
    ingest_all: IngestAll, most: int, scratch: Path, paths: Sequence[Path], settings: IngestSettings, tally: Tally
) -> Iterator[pl.DataFrame]:
    """As `read_sentences`. `ingest_all` calls `ingest_shard` on each shard, wherever `scratch` can be reached."""
    shards = shards_of(list_files(paths), most)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        outs = [Path(folder, f"{number}.parquet") for number in range(len(shards))]
        for out, counted in zip(outs, ingest_all(shards, settings, outs), strict=True):
            for batch in stored_sentences(out):
                yield batch.with_columns(pl.col("document") + tally.kept["documents"])
            tally.add(counted)
    log_or_refuse(paths, tally)
