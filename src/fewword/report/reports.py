"""Each model's report page, and its summary for the terminal. Both are made from its evaluation's results alone."""

from pathlib import Path
from typing import Any, NamedTuple

from fewword.report import plots, tables
from fewword.report.pages import write_page

Results = dict[str, Any]


class Summary(NamedTuple):
    caption: str
    scores: list[Any]  # These are as they were stored, for programs.
    table: tables.Table  # These are the same scores, for people.


def words_page(results: Results, out: Path) -> None:
    figure = plots.words_plots(results)
    write_page("words.html", out, results=results, figure=figure, tables=tables.word_tables(results))


def tagger_page(results: Results, out: Path) -> None:
    figure = plots.learning_curves(results["curve"])
    table = tables.tagger_table(results["methods"])
    leads = tables.lead_table(results["sentence_leads"])
    write_page("tagger.html", out, results=results, figure=figure, table=table, leads=leads)


def sentences_page(results: Results, out: Path) -> None:
    figure = plots.learning_curves(results["curve"]) if results["curve"] else ""
    retrieval = tables.lead_table(results["retrieval"])
    suite = tables.suite_table(results["suite"])
    write_page("sentences.html", out, results=results, figure=figure, retrieval=retrieval, suite=suite)


def tokens_page(results: Results, out: Path) -> None:
    write_page("tokens.html", out, results=results, search=tables.lead_table(results["search"]))


def words_summary(results: Results) -> Summary:
    caption = f"MRR of {results['words']:,} held-out words in fresh text, among {results['vocabulary']:,}"
    return Summary(caption, results["held_out"], tables.mrr_table(results["held_out"]))


def tagger_summary(results: Results) -> Summary:
    caption = f"The tagger on {results['rows']:,} held-out rows"
    return Summary(caption, results["methods"], tables.tagger_table(results["methods"]))


def sentences_summary(results: Results) -> Summary:
    return Summary("Finding the next sentence", results["retrieval"], tables.lead_table(results["retrieval"]))


def tokens_summary(results: Results) -> Summary:
    return Summary(
        "New words finding their held-out sentences", results["search"], tables.lead_table(results["search"])
    )
