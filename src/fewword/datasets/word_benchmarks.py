"""Readers for Chimera, the definitional nonce set and Contextual Rare Words, as `fetch` lays them out."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fewword.errors import InputError, Tally
from fewword.formats.input_files import open_source

CHIMERA_SHOTS = (2, 4, 6)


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
