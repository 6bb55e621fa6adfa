"""A map's topics: regions by k-means, each named by the glossary terms that are typical of it."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.cluster import KMeans

from fewword.glossary.corpus import GlossaryText
from fewword.glossary.terms import scored_phrases
from fewword.text.languages import languages_of, stop_words

REGIONS = (12, 60, 300)  # at most, for each depth of zoom
TEXTS_A_REGION = 12
TERMS_A_NAME = 3
READ = 2_000  # characters of each text
LANGUAGE_SAMPLE = 200  # texts
LEAST_KEYNESS = 0.7  # A term is at least this much commoner here than in the language at large, in powers of ten.
MARKUP = r"&#?\w+;|</?\w[^>]*>"


def _term_uses(texts: pl.Series, language: str) -> pl.DataFrame:
    """A row for each `text` that has a `term`, with that term's `score`."""
    texts = texts.str.head(READ).str.replace_all(MARKUP, " ")
    text = GlossaryText.of_texts(texts, language)
    if not text.is_content.any():
        return pl.DataFrame(schema={"text": pl.Int64, "term": pl.String, "score": pl.Float64})
    terms = scored_phrases(text).filter(pl.col("keyness") >= LEAST_KEYNESS, pl.col("length") <= 3)
    terms = terms.with_columns(term=text.written(terms["position"].to_numpy(), terms["length"].to_numpy()))
    # In text of several languages, the others' function words look rare, and so would pass for terms.
    languages = languages_of(texts.gather_every(1 + len(texts) // LANGUAGE_SAMPLE).to_list()) - {language}
    foreign = [word for code in languages for word in stop_words(code)]
    is_foreign = pl.col("term").str.to_lowercase().str.split(" ").list.eval(pl.element().is_in(foreign)).list.any()
    terms = terms.filter(~is_foreign, pl.col("term").str.contains(r"^[\p{L}\p{M}]{3}|^\p{Lu}\w|^[^\p{Latin}\W\d]{2}"))
    is_plain = pl.col("term").str.contains(r"^\p{Lu}\P{Lu}*$") & (pl.col("is_name") < 0.5)
    terms = terms.with_columns(pl.when(is_plain).then(pl.col("term").str.to_lowercase()).otherwise("term"))
    uses = text.uses_of(terms)
    owners = text.sentences["line"].to_numpy()[text.sentence[uses["position"].to_numpy()]] - 1
    return uses.select("key", text=owners).unique().join(terms.select("key", "term", "score"), "key")


def _name(terms: list[str]) -> str:
    """The first few that share no word."""
    chosen: list[str] = []
    for term in terms:
        stems = {word[:5] for word in " ".join(chosen).lower().split()}
        if len(chosen) < TERMS_A_NAME and not any(word[:5] in stems for word in term.lower().split()):
            chosen.append(term)
    return ", ".join(chosen)


def _names(uses: pl.DataFrame, region_of_text: np.ndarray) -> dict[int, str]:
    """A region's terms are frequent in it, far more so than elsewhere, and high in the glossary."""
    in_region = uses.with_columns(region=region_of_text[uses["text"].to_numpy()])
    counts = in_region.group_by("region", "term").agg(pl.first("score"), count=pl.len())
    sizes = pl.Series(np.bincount(region_of_text)[counts["region"].to_numpy()])
    lift = pl.col("count") / sizes / (pl.col("count").sum().over("term") / len(region_of_text))
    weight = pl.col("count").sqrt() * (lift.log() + 0.05) * (pl.col("score") / 3).exp()
    ranked = counts.with_columns(weight=weight).filter(lift >= 1).sort("weight", "term", descending=[True, False])
    return {region: _name(terms) for region, terms in ranked.group_by("region").agg(pl.col("term").head(30)).rows()}


def regions_of(
    texts: pl.Series, places: np.ndarray, seed: int, language: str
) -> tuple[list[list[dict[str, Any]]], list[int]]:
    """For each depth of zoom its regions, the largest first; and each text's region at the first depth."""
    uses = _term_uses(texts, language)
    most = max(len(np.unique(places, axis=0)) // TEXTS_A_REGION, 1)
    depths = []
    topics: list[int] = []
    for count in sorted({min(each, most) for each in REGIONS}):
        fitted = KMeans(count, n_init=1, random_state=seed).fit(places)
        names = _names(uses, fitted.labels_)
        centres = fitted.cluster_centers_.round(4).tolist()
        largest_first = np.argsort(-np.bincount(fitted.labels_), kind="stable")
        depths.append([{"name": names.get(at, ""), "place": centres[at]} for at in largest_first.tolist()])
        topics = topics or np.argsort(largest_first)[fitted.labels_].tolist()
    return depths, topics
