"""Finds a glossary's terms in any text."""

import polars as pl

from fewword.text.tokeniser import Rules, Tokeniser

JOINER = r"[-/‐‑–]"  # `CT-guided` holds `CT`, and `wind-turbine` is `wind turbine`.


class TermFinder:
    def __init__(self, forms: pl.DataFrame, language: str) -> None:
        """`forms` has a `form`, whether it `is_cased`, and the `entry` that it is of. Earlier entries win a tie."""
        self._rules = Rules(language=language)
        self._tokeniser = Tokeniser(self._rules)
        words = self._tokens(forms["form"]).group_by("text").agg(pl.col("word", "lower").str.join(" "), size=pl.len())
        self._forms = words.with_columns(forms.select("entry", "is_cased")[words["text"]]).drop("text")

    def _tokens(self, texts: pl.Series) -> pl.DataFrame:
        tokens = self._tokeniser.spans(texts.str.replace_all(JOINER, " "))
        return tokens.with_columns(lower=self._rules.lower_all(tokens["word"]))

    def find(self, texts: pl.Series) -> pl.DataFrame:
        """A row for each mention: its `text`, `start`, `end` and `entry`. In an overlap, the first and longest."""
        tokens = self._tokens(texts)
        found = [
            pl.DataFrame(
                schema={
                    "text": pl.Int64,
                    "start": pl.Int64,
                    "end": pl.Int64,
                    "entry": pl.UInt32,
                    "is_cased": pl.Boolean,
                }
            )
        ]
        for (size,), forms in self._forms.group_by("size"):
            joined = {
                name: pl.concat_str([pl.col(name).shift(-step) for step in range(size)], separator=" ")
                for name in ("word", "lower")
            }
            runs = tokens.with_columns(**joined, end=pl.col("end").shift(1 - size))
            runs = runs.filter(pl.col("text") == pl.col("text").shift(1 - size))
            matches = runs.join(forms, "lower", suffix="_known").filter(
                ~pl.col("is_cased") | (pl.col("word") == pl.col("word_known"))
            )
            found.append(matches.select(found[0].columns).cast(found[0].schema))
        order = {"text": False, "start": False, "end": True, "is_cased": True, "entry": False}
        mentions = pl.concat(found).sort(*order, descending=list(order.values()))
        mentions = mentions.unique(["text", "start"], keep="first", maintain_order=True).drop("is_cased")
        overlaps = (pl.col("start") < pl.col("end").shift(1).over("text")).fill_null(False)
        while mentions.select(overlaps.any()).item():
            mentions = mentions.with_columns(overlaps=overlaps)
            mentions = mentions.filter(~pl.col("overlaps") | pl.col("overlaps").shift(1)).drop("overlaps")
        return mentions
