"""Readers for the nine tasks of the frozen-encoder suite, as `fetch` lays them out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fewword.errors import InputError, Tally
from fewword.formats.conll import BRACKETS
from fewword.formats.opening import open_source

TRAIN, DEV, TEST = range(3)
Item = tuple[int, list[str], str]  # the split, one text or two, and the answer


@dataclass
class Task:
    name: str
    texts: list[str]  # for pairs: all the first sentences, and then all the second
    targets: np.ndarray  # classes from 0, or ratings
    split: np.ndarray

    @property
    def is_rating(self) -> bool:
        return self.targets.dtype == np.float64


def _lines(path: Path) -> list[str]:
    with open_source(path) as source:
        return [line.rstrip("\r\n") for line in source.text(Tally(), newline="\n") if line.strip()]


def _by_file(files: tuple[str, str], folder: Path) -> Iterator[Item]:
    return ((TRAIN, [line], name) for name in files for line in _lines(folder / name))


def _columns(files: dict[int, str], header: int, columns: tuple[int, int, int], folder: Path) -> Iterator[Item]:
    for split, name in files.items():
        for number, line in enumerate(_lines(folder / name)[header:], header + 1):
            if len(cells := line.split("\t")) <= max(columns):
                raise InputError(f"{folder / name}, line {number}: too few columns. Fetch the set again.")
            yield split, [cells[columns[0]], cells[columns[1]]], cells[columns[2]]


def _trec(folder: Path) -> Iterator[Item]:
    for split, name in ((TRAIN, "TREC.train"), (TEST, "TREC.test")):
        yield from ((split, [line.partition(" ")[2]], line.partition(":")[0]) for line in _lines(folder / name))


def _sst(folder: Path) -> Iterator[Item]:
    """Whole sentences, positive or negative; the neutral ones are no part of the two-class task."""
    for split, name in enumerate(("train.txt.gz", "dev.txt", "test.txt")):
        for tree in _lines(folder / name):
            if tree[1] != "2":
                words = (BRACKETS.get(word, word) for word in re.findall(r"\(\d ([^()]+)\)", tree))
                yield split, [" ".join(words)], str(tree[1] > "2")


_SICK = dict(enumerate(f"SICK_{part}.txt" for part in ("train", "trial", "test_annotated")))
_STS = dict(enumerate(f"sts-{part}.csv" for part in ("train", "dev", "test")))
_MRPC = {TRAIN: "msr_paraphrase_train.txt.gz", TEST: "msr_paraphrase_test.txt"}
_READERS: dict[str, Callable[[Path], Iterator[Item]]] = {
    "SICK": partial(_columns, _SICK, 1, (1, 2, 3)),
    "STS-B": partial(_columns, _STS, 0, (5, 6, 4)),
    "MRPC": partial(_columns, _MRPC, 1, (3, 4, 0)),
    "MR": partial(_by_file, ("rt-polarity.neg", "rt-polarity.pos")),
    "CR": partial(_by_file, ("custrev.neg", "custrev.pos")),
    "SUBJ": partial(_by_file, ("subj.objective", "subj.subjective")),
    "MPQA": partial(_by_file, ("mpqa.neg", "mpqa.pos")),
    "TREC": _trec,
    "SST": _sst,
}


def read_tasks(benchmarks: Path) -> list[Task]:
    """Those that were fetched."""
    tasks = []
    for name, reader in _READERS.items():
        if (folder := benchmarks / name.lower().replace("-", "")).is_dir():
            splits, texts, answers = zip(*reader(folder), strict=True)
            targets = (
                np.array(answers, np.float64)
                if name in ("SICK", "STS-B")
                else np.unique(answers, return_inverse=True)[1]
            )
            tasks.append(
                Task(name, [text for side in zip(*texts, strict=True) for text in side], targets, np.array(splits))
            )
    return tasks
