"""Fits the weights of the glossary's three choices on the dev halves. They are then copied into the source."""

from collections import defaultdict
from itertools import chain
from pathlib import Path

import polars as pl

from benchmarks.glossary import sets
from benchmarks.glossary.logit import fitted
from benchmarks.glossary.sets import half_of, plain, singular
from fewword.formats.atomic_output import write_json
from fewword.glossary import abbreviations, definitions, usual_forms, variants
from fewword.glossary.choice import QUESTION, chance, logit
from fewword.glossary.corpus import GlossaryText
from fewword.glossary.models import Models
from fewword.workspace.layout import Workspace

Fitted = dict[str, dict[str, float]]


def for_definitions(data: Path) -> Fitted:
    """SDU marks one pair in a passage, loosely. It shows where a long form starts, but not whether there is one."""
    tables = []
    for name, language in sets.ABBREVIATIONS.items():
        marked = sets.abbreviations(data, name)
        text = GlossaryText.of_texts(marked.texts, language)
        found = definitions.candidates(text)
        numbers = (text.sentences["line"].gather(found["sentence"]) - 1).to_list()
        gold = [{plain(short): plain(long) for short, long in pairs} for pairs in marked.pairs]
        answers = [gold[number].get(plain(short)) for number, short in zip(numbers, found["short"], strict=True)]
        is_right = [answer == plain(means) for answer, means in zip(answers, found["means"], strict=True)]
        is_dev = pl.Series([marked.halves[number] == "dev" for number in numbers])
        found = found.with_columns(question=pl.col("question") + name, is_right=pl.Series(is_right))
        tables.append(found.filter(is_dev, pl.col("is_right").any().over(QUESTION) | (name == "ab3p")))
    return {"definitions": fitted(pl.concat(tables), definitions.WEIGHTS)}


def for_undefined(data: Path) -> Fitted:
    questions = sets.undefined_abbreviations(data)
    text = GlossaryText.of_texts(questions.texts, "en")
    answers = defaultdict(set)
    for short, long in chain.from_iterable(sets.abbreviations(data, "ab3p").pairs):
        if half_of(short) == "dev":
            answers[short].add(singular(long))
    repeated = abbreviations.short_forms(text).filter(pl.len().over("short") > 1)
    every = abbreviations.candidates(text, repeated)
    found = every.filter(pl.col("short").is_in(list(answers)))
    is_right = [singular(means) in answers[short] for short, means in found["short", "means"].rows()]
    weights = fitted(found.with_columns(is_right=pl.Series(is_right)), abbreviations.WEIGHTS)
    share = every.select(chance(logit(weights)).sum() / pl.n_unique(QUESTION)).item()
    return {"abbreviations": weights | {"usual share": round(share, 2)}}


def for_variants(data: Path) -> Fitted:
    tweets = sets.tweets(data)
    text = GlossaryText.of_texts(tweets.texts, "en")
    models = Models("en")
    pairs, uses = usual_forms.candidates(text, models, tweets.normal_forms)
    is_right = [tweets.usual(word) == means for word, means in pairs["word", "means"].rows()]
    pairs = pairs.with_columns(is_right=pl.Series(is_right), half=pl.Series([half_of(word) for word in pairs["word"]]))
    screening = fitted(pairs.filter(half="dev"), usual_forms.SCREENING_WEIGHTS)
    likely = usual_forms.screened(pairs, len(pairs), usual_forms.LEAST_CHANCE).filter(half="dev")
    read = variants.in_context(text, models.reader, likely, uses)
    share = read.filter(~pl.col("is_single")).group_by("word").agg(pl.any("is_right"))["is_right"].to_numpy().mean()
    return {"screening": screening, "variants": fitted(read, variants.WEIGHTS) | {"usual share": round(share, 2)}}


def run(workspace: Workspace, out: Path) -> None:
    data = workspace.data / "benchmarks"
    write_json(out / "weights.json", for_definitions(data) | for_undefined(data) | for_variants(data))
