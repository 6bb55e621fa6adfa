"""The glossary's rows against what people marked. It reads each whole set, and is scored on the test half."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.glossary import baselines, sets
from benchmarks.glossary.sets import Pair, half_of, plain, singular
from benchmarks.speed.measuring import write_tables
from fewword.glossary.api import LIKELY, Glossary
from fewword.glossary.build import glossary_of
from fewword.glossary.corpus import GlossaryText
from fewword.workspace.layout import Workspace

FIRST_ROWS = 500
BANDS = (0.5, 0.7, 0.9)  # of confidence, each with .1 on either side


def glossary_for(texts: Sequence[str], language: str = "en") -> Glossary:
    return glossary_of(GlossaryText.of_texts(texts, language))


def _share(hits: Iterable[bool]) -> str:
    marks = list(hits)
    return f"{np.mean(marks):.2f} of {len(marks):,}" if marks else "none"


def _meanings(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each form that has a meaning."""
    return table.drop_nulls("means").with_columns(form=pl.concat_list("term", "forms")).explode("form")


def _key(pair: Pair) -> Pair:
    return singular(pair[0]), singular(pair[1])


class Scores:
    def __init__(self, data: Path, half: str) -> None:
        self.data = data
        self.half = half
        self.rows: list[dict[str, str]] = []
        self.calibration: list[dict[str, str]] = []

    def _add(self, work: str, ours: str, baseline: str = "", theirs: str = "") -> None:
        self.rows.append({"work": work, "fewword": ours, "baseline": baseline, "its score": theirs})

    def _add_calibration(self, work: str, judged: Sequence[tuple[float, bool]]) -> None:
        bands = {band: [is_right for sure, is_right in judged if abs(sure - band) <= 0.1] for band in BANDS}
        self.calibration.append({"meanings": work} | {f"right near {band}": _share(bands[band]) for band in BANDS})

    def _in_half(self, words: Iterable[str]) -> list[str]:
        return [word for word in words if half_of(word) == self.half]

    def terms(self) -> None:
        shares = []
        for field in sets.FIELDS:
            texts, marked = sets.acter(self.data, field)
            rankings = glossary_for(texts).table["term"].str.to_lowercase(), baselines.by_keyness(texts)
            hits = [[term in marked for term in self._in_half(each[:FIRST_ROWS])] for each in rankings]
            self._add(f"Terms among the first {FIRST_ROWS} rows: {field}", _share(hits[0]), "keyness", _share(hits[1]))
            shares.append([np.mean(each) for each in hits])
        ours, theirs = np.mean(shares, axis=0)
        self._add("Terms: mean", f"{ours:.2f}", "keyness", f"{theirs:.2f}")

    def defined(self, name: str, language: str) -> None:
        """A row counts as a definition if it is likely, and its example holds both forms."""
        marked = sets.abbreviations(self.data, name)
        made = glossary_for(marked.texts, language)
        rows = made.table.filter(pl.col("kind") == "abbreviation", pl.col("confidence") >= LIKELY)
        rows = rows.filter(pl.col("example").str.contains(pl.col("means"), literal=True))
        ours, theirs = (
            set(map(_key, pairs)) for pairs in (rows["term", "means"].rows(), baselines.schwartz_hearst(marked.texts))
        )
        own_half = [number for number, half in enumerate(marked.halves) if half == self.half]
        wanted = {_key(pair) for number in own_half for pair in marked.pairs[number]}
        written = {_key(pair) for at in own_half for pair in marked.pairs[at] if pair[0] in marked.texts[at]}
        for work, pairs in (("recall", wanted), ("recall of the short forms that are in the text", written)):
            found = [_share(pair in each for pair in pairs) for each in (ours, theirs)]
            self._add(f"Defined, {name}: {work}", found[0], "Schwartz & Hearst", found[1])
            if written == wanted:
                break
        if name != "ab3p":  # The others mark only one pair in each passage.
            return
        gold = set(map(_key, chain.from_iterable(marked.pairs)))
        words = set(map(singular, re.findall(r"[^\s()\[\];,]+", " ".join(marked.texts[at] for at in own_half))))
        whole = plain(" ".join(marked.texts[number] for number in own_half))

        def judged(pairs: Iterable[Pair]) -> list[bool]:
            return [pair in gold for pair in pairs if pair[0] in words and pair[1] in whole]

        self._add("Defined, ab3p: precision", _share(judged(ours)), "Schwartz & Hearst", _share(judged(theirs)))
        self._add("Synonym rules that are right: ab3p", _share(judged(map(_key, made.rules["term", "means"].rows()))))
        sure = rows["term", "means", "confidence"].rows()
        marks = [(chance, is_right) for *pair, chance in sure for is_right in judged([_key(tuple(pair))])]
        self._add_calibration("defined abbreviations", marks)

    def undefined(self) -> None:
        questions = sets.undefined_abbreviations(self.data)
        asked = self._in_half(questions.answers)
        first = (
            _meanings(glossary_for(questions.texts).table)
            .unique("form", keep="first")
            .filter(pl.col("form").is_in(asked))
        )
        answers = defaultdict(set, {short: set(map(singular, questions.answers[short])) for short in asked})

        def hits(guesses: Mapping[str, str]) -> list[bool]:
            return [singular(guesses.get(short, "")) in answers[short] for short in asked]

        ours, theirs = hits(dict(first["form", "means"].rows())), hits(baselines.by_initials(questions.texts, asked))
        self._add("Undefined abbreviations, first answer", _share(ours), "initials", _share(theirs))
        judged = [
            (sure, singular(means) in answers[form])
            for form, means, sure in first["form", "means", "confidence"].rows()
        ]
        self._add_calibration("undefined abbreviations", judged)

    def slang(self) -> None:
        """The glossary is not told which words are slang. The corrector is."""
        tweets = sets.tweets(self.data)
        made = glossary_for(tweets.texts)
        slang = tweets.slang
        asked = self._in_half(slang)
        first = (
            _meanings(made.table).with_columns(pl.col("form", "means").str.to_lowercase()).unique("form", keep="first")
        )
        guesses = dict(first["form", "means"].rows()), baselines.corrected(asked)
        ours, theirs = (_share(each.get(word) == slang[word] for word in asked) for each in guesses)
        self._add("Slang, first answer", ours, "a spelling corrector", theirs)

        def is_right(word: str, means: str) -> bool:
            return word != means and plain(tweets.usual(word)) == plain(means) and tweets.usual(word) != word

        words = self._in_half(tweets.normal_forms)
        rules = made.rules.select(pl.col("term", "means").str.to_lowercase()).filter(pl.col("term").is_in(words))
        self._add("Synonym rules that are right: tweets", _share(is_right(*rule) for rule in rules.rows()))
        self._add("Slang words that have a rule", _share(word in rules["term"] for word in asked))
        rows = first.filter(pl.col("form").is_in(words))["form", "means", "confidence"].rows()
        self._add_calibration("slang and spellings", [(sure, is_right(form, means)) for form, means, sure in rows])


def run(workspace: Workspace, out: Path) -> None:
    scores = Scores(workspace.data / "benchmarks", "test")
    scores.terms()
    for name, language in sets.ABBREVIATIONS.items():
        scores.defined(name, language)
    scores.undefined()
    scores.slang()
    write_tables(out, scores.rows, scores.calibration)
