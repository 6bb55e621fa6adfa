"""The other forms of a query's words, from the index's glossary: `MRI` for `magnetic resonance imaging`, and back."""

from dataclasses import dataclass

import polars as pl

from fewword.search.keywords import form_pattern, keys_of

MOST_ALIASES = 4  # for one query


@dataclass(frozen=True)
class Alias:
    term: str
    means: str
    confidence: float
    asked: str  # the form that the query has
    other: str
    pattern: str  # finds the other form in a passage
    rivals: tuple[str, ...]  # A passage with one of these patterns uses the short form in another sense.
    query: str  # with the other form in the place of the one that was asked for

    def __str__(self) -> str:
        return f"{self.term} means {self.means}"


def forms_of(meanings: pl.DataFrame, language: str) -> pl.DataFrame:
    """A row for each way from an `asked` form to an `other`, with the `keys` that a query must have for it."""
    from fewword.glossary.synonyms import RIVAL, judged_meanings

    rows = judged_meanings(meanings, language).filter(pl.col("is_sure") | (pl.col("confidence") >= RIVAL))
    letters = pl.col("term").str.count_matches(r"[\p{L}\p{N}]")
    is_shorter = letters.is_between(2, pl.col("means").str.len_chars() - 1)  # One letter stands for too many things.
    rows = rows.filter(is_shorter | (pl.col("kind") != "abbreviation") | pl.col("decision").is_not_null())
    rows = rows.select("term", "means", "kind", "confidence", "is_ambiguous", "is_ordinary")
    shortened = rows.with_columns(asked="means", other="term")
    spelt_out = rows.filter(~pl.col("is_ambiguous")).with_columns(asked="term", other="means")
    forms = pl.concat([shortened, spelt_out]).with_row_index("text")
    keys = keys_of(forms["asked"], language).group_by("text").agg(keys="key")
    return forms.join(keys, "text", maintain_order="left").drop("text")


def _alias(query: str, form: dict, forms: pl.DataFrame) -> Alias | None:
    """An ordinary word such as `who` stands for its long form only as the glossary writes it."""
    is_abbreviation = form["kind"] == "abbreviation"
    asks_term = form["asked"] == form["term"]
    typed = form_pattern(form["asked"], keeps_case=asks_term and is_abbreviation and form["is_ordinary"])
    replacement = "${1}" + form["other"].replace("$", "$$") + "${2}"
    reworded = pl.Series([query]).str.normalize("NFKC").str.replace_all(typed, replacement)[0]
    if not pl.Series([query]).str.normalize("NFKC").str.contains(typed)[0]:
        return None
    pattern = form_pattern(form["other"], keeps_case=is_abbreviation and not asks_term)
    senses = forms.filter(pl.col("other") == form["other"], pl.col("term") == form["term"])["means"]
    rivals = tuple(form_pattern(means, keeps_case=False) for means in senses if means != form["means"])
    return Alias(
        form["term"], form["means"], form["confidence"], form["asked"], form["other"], pattern, rivals, reworded
    )


def aliases_in(query: str, forms: pl.DataFrame, language: str) -> list[Alias]:
    """Those of the longest forms come first. A form inside a longer one, as `cell` is in `stem cell`, is left out."""
    if not len(forms):
        return []
    keys = pl.Series([query, query.upper()])  # The key of a stop word depends on its case.
    has_keys = pl.col("keys").list.set_difference(keys_of(keys, language)["key"].implode()).list.len() == 0
    possible = forms.filter(has_keys).sort(pl.col("asked").str.len_chars(), "confidence", descending=True)
    found: list[Alias] = []
    for form in possible.head(4 * MOST_ALIASES).iter_rows(named=True):
        asked = form["asked"].lower()
        is_inside = any(asked in each.asked.lower() and len(asked) < len(each.asked) - 2 for each in found)
        if not is_inside and (alias := _alias(query, form, forms)):
            found.append(alias)
    return found[:MOST_ALIASES]
