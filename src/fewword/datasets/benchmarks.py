"""Readers for the public benchmarks, as `fetch` lays them out: three sets of rare words, and the SentEval tasks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fewword.errors import InputError, Tally
from fewword.formats.conll import BRACKETS
from fewword.formats.input_files import open_source

CHIMERA_SHOTS = (2, 4, 6)

TRAIN = 0
DEV = 1
TEST = 2
Item = tuple[int, list[str], str]  # the split, one text or two, and the answer

_SICK = {TRAIN: "SICK_train.txt", DEV: "SICK_trial.txt", TEST: "SICK_test_annotated.txt"}
_STS = {TRAIN: "sts-train.csv", DEV: "sts-dev.csv", TEST: "sts-test.csv"}
_MRPC = {TRAIN: "msr_paraphrase_train.txt.gz", TEST: "msr_paraphrase_test.txt"}


@dataclass(frozen=True)
class ChimeraTrial:
    """A made-up word in a few sentences, and people's ratings of how near it is to six probes."""

    name: str  # the nonce, the only spelling that a model may see
    pivot: str  # the real word behind it, for the oracle
    blended: str
    sentences: list[str]
    probes: list[str]
    ratings: list[float]


def _rows(path: Path, columns: int, encoding: str | None = None) -> Iterator[list[str]]:
    with open_source(path, encoding) as source:
        for number, line in enumerate(source.text(Tally(), newline="\n"), 1):
            if line.strip() and not line.startswith("#"):
                cells = line.rstrip("\r\n").split("\t")
                if len(cells) != columns:
                    raise InputError(
                        f"{path}, line {number}: {len(cells)} columns, not {columns}. Fetch the set again."
                    )
                yield cells


def read_chimera(benchmarks: Path, shots: int) -> list[ChimeraTrial]:
    """The trials that Hu et al. (2019) scored."""
    folder = benchmarks / "chimera"
    released = _rows(folder / "dataset.txt.gz", 13, "latin-1")  # It mixes encodings, in columns that are not used.
    original = {row[0].rpartition("_")[0]: row for row in released}
    trials = []
    for trial, passage, probes, ratings in _rows(folder / f"data.l{shots}.txt", 4):
        row = original[f"{trial}_L{shots}"]
        pivot, blended = row[8].split("_")
        scores = [float(rating) for rating in ratings.split(",")]
        trials.append(ChimeraTrial(row[1].lower(), pivot, blended, passage.split("@@"), probes.split(","), scores))
    return trials


def read_nonce(benchmarks: Path, split: str = "test") -> dict[str, str]:
    """Each word's definition, with a slot in its place."""
    rows = _rows(benchmarks / "nonce" / f"n2v.definitional.dataset.{split}.txt", 2)
    return {word.strip(): definition for word, definition in rows}


def read_crw_pairs(benchmarks: Path) -> list[tuple[str, str, float]]:
    """A common word, a rare word, and people's rating of their similarity."""
    return [(word, rare, float(score)) for word, rare, score in _rows(benchmarks / "crw-dev" / "CRW-550.txt", 3)]


def read_crw_sentences(benchmarks: Path, word: str) -> list[str]:
    with open_source(benchmarks / "crw-dev" / "context" / f"{word}.txt.gz") as source:
        return [" ".join(token for token in line.split() if token != "unk") for line in source.text(Tally())]


def benchmark_words(benchmarks: Path) -> set[str]:
    """The words that the fetched sets ask about. None of them may be a training target."""
    words: set[str] = set()
    if (benchmarks / "chimera").is_dir():
        for shots in CHIMERA_SHOTS:
            for trial in read_chimera(benchmarks, shots):
                words |= {trial.pivot, trial.blended, *trial.probes}
    if (benchmarks / "nonce").is_dir():
        words |= {*read_nonce(benchmarks, "train"), *read_nonce(benchmarks, "test")}
    if (benchmarks / "crw-dev").is_dir():
        words |= {rare for _, rare, _ in read_crw_pairs(benchmarks)}
    return words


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


def _file_for_each_class(files: tuple[str, str], folder: Path) -> Iterator[Item]:
    return ((TRAIN, [line], name) for name in files for line in _lines(folder / name))


def _pairs(files: dict[int, str], folder: Path, *, header_lines: int, columns: tuple[int, int, int]) -> Iterator[Item]:
    first_text, second_text, answer = columns
    for split, name in files.items():
        for number, line in enumerate(_lines(folder / name)[header_lines:], header_lines + 1):
            cells = line.split("\t")
            if len(cells) <= max(columns):
                raise InputError(f"{folder / name}, line {number}: too few columns. Fetch the set again.")
            yield split, [cells[first_text], cells[second_text]], cells[answer]


def _trec(folder: Path) -> Iterator[Item]:
    for split, name in ((TRAIN, "TREC.train"), (TEST, "TREC.test")):
        for line in _lines(folder / name):  # such as "LOC:city Where is the Louvre ?"
            yield split, [line.partition(" ")[2]], line.partition(":")[0]


def _sst(folder: Path) -> Iterator[Item]:
    """Whole sentences, positive or negative; the neutral ones are no part of the two-class task."""
    for split, name in enumerate(("train.txt.gz", "dev.txt", "test.txt")):
        for tree in _lines(folder / name):
            sentiment = tree[1]  # from 0 to 4, after the opening bracket
            if sentiment != "2":
                words = (BRACKETS.get(word, word) for word in re.findall(r"\(\d ([^()]+)\)", tree))
                yield split, [" ".join(words)], str(sentiment > "2")


_READERS: dict[str, Callable[[Path], Iterator[Item]]] = {
    "SICK": partial(_pairs, _SICK, header_lines=1, columns=(1, 2, 3)),
    "STS-B": partial(_pairs, _STS, header_lines=0, columns=(5, 6, 4)),
    "MRPC": partial(_pairs, _MRPC, header_lines=1, columns=(3, 4, 0)),
    "MR": partial(_file_for_each_class, ("rt-polarity.neg", "rt-polarity.pos")),
    "CR": partial(_file_for_each_class, ("custrev.neg", "custrev.pos")),
    "SUBJ": partial(_file_for_each_class, ("subj.objective", "subj.subjective")),
    "MPQA": partial(_file_for_each_class, ("mpqa.neg", "mpqa.pos")),
    "TREC": _trec,
    "SST": _sst,
}


def read_tasks(benchmarks: Path) -> list[Task]:
    """The tasks that were fetched."""
    tasks = []
    for name, reader in _READERS.items():
        folder = benchmarks / name.lower().replace("-", "")
        if folder.is_dir():
            splits, items, answers = zip(*reader(folder), strict=True)
            texts = [text for side in zip(*items, strict=True) for text in side]
            is_rating = name in ("SICK", "STS-B")
            targets = np.array(answers, np.float64) if is_rating else np.unique(answers, return_inverse=True)[1]
            tasks.append(Task(name, texts, targets, np.array(splits)))
    return tasks
