"""The glossary's test sets. Each has one split, so it is halved by a hash: weights come from `dev`."""

import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from fewword.errors import Tally
from fewword.formats.input_files import open_source
from fewword.formats.jsonl import read_records
from fewword.formats.tables import read_table

FIELDS = {"corruption": "corp", "dressage": "equi", "wind energy": "wind"}
ABBREVIATIONS = {"ab3p": "en", "sdu-scientific": "en", "sdu-french": "fr"}  # with their languages
Pair = tuple[str, str]  # a short form and its long form


def half_of(key: str) -> str:
    return "test" if zlib.crc32(key.encode()) % 2 else "dev"


def plain(form: str) -> str:
    """Two forms are the same answer if they differ only in case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", form.lower())


def singular(form: str) -> str:
    return plain(form).removesuffix("s")


def _records(path: Path) -> list[dict]:
    with open_source(path, None) as source:
        return [record for _, record in read_records(source, Tally())]


@dataclass
class Marked:
    texts: list[str]
    pairs: list[list[Pair]]  # for each text
    halves: list[str]


def abbreviations(data: Path, name: str) -> Marked:
    records = _records(data / "abbreviations" / f"{name}.jsonl.xz")
    pairs = [[(short, long) for short, long in record["abbreviations"]] for record in records]
    return Marked([record["text"] for record in records], pairs, [half_of(record["id"]) for record in records])


@dataclass
class Questions:
    texts: list[str]
    answers: dict[str, set[str]]  # for each word that is asked about


def undefined_abbreviations(data: Path) -> Questions:
    """Ab3P without each `(SHORT)`. The short forms that their abstracts still use twice are asked about."""
    marked = abbreviations(data, "ab3p")
    texts = []
    answers = defaultdict(set)
    for text, pairs in zip(marked.texts, marked.pairs, strict=True):
        removed = [(short, long) for short, long in pairs if f"({short})" in text]
        for short, _ in removed:
            text = re.sub(rf" ?\({re.escape(short)}\)", "", text)
        texts.append(text)
        for short, long in removed:
            if len(re.findall(rf"(?<!\w){re.escape(short)}(?!\w)", text)) >= 2:
                answers[short].add(long)
    return Questions(texts, dict(answers))


@dataclass
class Tweets:
    texts: list[str]
    normal_forms: dict[str, Counter[str]]  # for each word in lower case
    normal_texts: list[str]

    def usual(self, word: str) -> str:
        return self.normal_forms[word].most_common(1)[0][0] if word in self.normal_forms else word

    @property
    def slang(self) -> dict[str, str]:
        """The words that occur twice, and mostly stand for another single word."""
        found = {word: self.usual(word) for word, forms in self.normal_forms.items() if forms.total() >= 2}
        return {word: usual for word, usual in found.items() if usual != word and (word + usual).isalpha() and usual}


def tweets(data: Path) -> Tweets:
    records = _records(data / "lexnorm" / "tweets.jsonl.xz")
    normal_forms: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        for token, normal in zip(record["tokens"], record["normal"], strict=True):
            normal_forms[token.lower()][normal.lower()] += 1
    texts, normal_texts = ([" ".join(record[key]) for record in records] for key in ("tokens", "normal"))
    return Tweets(texts, dict(normal_forms), normal_texts)


def acter(data: Path, field: str) -> tuple[list[str], set[str]]:
    """A field's texts, and its marked terms and names in lower case."""
    folder = data / "acter" / FIELDS[field]
    texts = [record["text"] for record in _records(folder / "texts.jsonl.xz")]
    return texts, set(read_table(folder / "terms.tsv.xz", Tally())["term"])
