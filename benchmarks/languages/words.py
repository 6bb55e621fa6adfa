"""Word F1 against Universal Dependencies, on the half of the sentences that the tokeniser's costs were not set on."""

import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.common import markdown
from fewword.errors import Tally
from fewword.formats.input_files import open_source
from fewword.text.languages import NAMES, chosen_language
from fewword.text.token_offsets import places_in
from fewword.text.tokeniser import Rules, Tokeniser
from fewword.text.tokeniser_v1 import RulesV1
from fewword.workspace.layout import Workspace


class Sentence(NamedTuple):
    text: str
    words: list[tuple[int, int]]  # Each has a start and an end. Punctuation is left out.


def _sentence(block: str) -> Sentence:
    """A form that stands for several words, such as German `im`, counts as the one word that is written."""
    lines = block.split("\n")
    text = next(line.removeprefix("# text = ") for line in lines if line.startswith("# text = "))
    forms = []
    covered = 0
    for number, form, *_ in (line.split("\t") for line in lines if not line.startswith("#")):
        if "." not in number and int(number.split("-")[0]) > covered:
            forms.append(form)
            covered = int(number.split("-")[-1])
    placed = zip(places_in(text, forms) or [], forms, strict=True)
    return Sentence(text, [(start, start + len(form)) for start, form in placed if any(map(str.isalnum, form))])


def _hash(text: str) -> int:
    return zlib.crc32(text.encode())


def word_f1(tokeniser: Tokeniser, sentences: list[Sentence]) -> float:
    spans = tokeniser.spans(pl.Series([sentence.text for sentence in sentences]))
    found = set(spans.filter(pl.col("word").str.contains(r"[\p{L}\p{N}]"))["text", "start", "end"].rows())
    gold = {(number, *word) for number, sentence in enumerate(sentences) for word in sentence.words}
    return 2 * len(found & gold) / (len(found) + len(gold))


def run(workspace: Workspace, out: Path) -> None:
    rows = []
    for file in sorted((workspace.data / "benchmarks/ud").glob("*.conllu*")):
        with open_source(file) as source:
            every = list(map(_sentence, "".join(source.text(Tally())).strip().split("\n\n")))
        sentences = [sentence for sentence in every if _hash(sentence.text) % 2]
        counts = Counter(text[start:end] for text, words in sentences for start, end in words)
        known = [word for word, _ in counts.most_common() if _hash(word) % 10]
        code = file.name[:2]
        tokenisers = {
            "rules 1": RulesV1().tokeniser(),
            "no vectors": Tokeniser(Rules(language=code)),
            "with vectors": Tokeniser.new(known).take_language(code),
        }
        detected = chosen_language(None, [sentence.text for sentence in sentences])
        row = {"language": NAMES[code], "sentences": str(len(sentences)), "detected as": detected}
        rows.append(row | {name: f"{word_f1(each, sentences):.3f}" for name, each in tokenisers.items()})
    (out / "tables.md").write_text(markdown(rows) + "\n", encoding="utf-8")
