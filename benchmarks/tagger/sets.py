"""The four sets, through the reader that a user's files go through."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewword.errors import Tally
from fewword.formats.conll import BRACKETS
from fewword.formats.input_files import open_source
from fewword.tagger.data.labelled import read_labelled
from fewword.tagger.data.rows import LabelledRows
from fewword.tagger.settings import Columns
from fewword.text.token_offsets import Tokenised

FILES = {
    "FCE": ("fce", "fce-public.train.original.tsv.gz", "en_fce_dev.tsv", "fce-public.test.original.tsv"),
    "VUA": ("vua-metaphor", *(f"VUA_seq_formatted_{end}" for end in ("train.csv.gz", "val.csv", "test.csv.gz"))),
    "toxic": ("toxic-spans", "tsd_train.csv.gz", "tsd_trial.csv", "tsd_test.csv"),
}
NAMES = ("hedges", *FILES)
HEDGE_DEV = 1_000  # the set has one file with token labels; its first sentences serve as the dev split


class Splits(NamedTuple):
    train: LabelledRows
    dev: LabelledRows
    test: LabelledRows


def _hedges(folder: Path) -> Splits:
    texts = list[str]()
    hedged = list[bool]()
    for name, label in (("certain_sentences.txt.gz", False), ("uncertain_sentences.txt", True)):
        with open_source(folder / f"train_bioscope_{name}") as source:
            lines = [" ".join(BRACKETS.get(word, word) for word in line.split()) for line in source.text(Tally())]
        texts += filter(None, lines)
        hedged += [label] * (len(texts) - len(hedged))
    gold = read_labelled(folder / "bioscope_eval.txt.gz", Columns())
    dev = np.arange(len(gold)) < HEDGE_DEV
    train = LabelledRows.from_targets("hedges", Tokenised.of(texts), gold.labels, np.array(hedged)[:, None])
    return Splits(train, gold.select(dev), gold.select(~dev))


@cache
def read_set(benchmarks: Path, name: str) -> Splits:
    if name == "hedges":
        return _hedges(benchmarks / "conll2010")
    folder, *files = FILES[name]
    return Splits(*(read_labelled(benchmarks / folder / file, Columns()) for file in files))
