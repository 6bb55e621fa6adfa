"""Evaluation results as rows of text, for the terminal, the HTML report and Markdown alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fewword.metrics import Interval

Row = Mapping[str, Any]
Table = list[dict[str, str]]


def lead_text(lead: Sequence[float]) -> str:
    """How far one method is ahead of another. Blank for a method against itself."""
    if not any(lead):
        return ""
    interval = Interval(*lead)
    return f"{interval}, a loss" if interval.high < 0 else str(interval)


def pivot(rows: Iterable[Row], cell: Callable[[Row], str], by: str = "method") -> Table:
    """A line for each value of `by`, and a column for each K."""
    lines: dict[str, dict[str, str]] = {}
    for row in rows:
        lines.setdefault(str(row[by]), {by: str(row[by])})[f"K = {row['k']}"] = cell(row)
    return list(lines.values())


def mrr_table(held_out: Iterable[Row]) -> Table:
    return pivot(held_out, lambda row: f"{row['mrr']:.3f}")


def with_difference(score: str) -> Callable[[Row], str]:
    return lambda row: (
        f"{row[score]:.3f} ({lead_text(row['difference'])})" if any(row["difference"]) else f"{row[score]:.3f}"
    )


def findable_tables(rows: Sequence[Row]) -> list[tuple[str, Table]]:
    pairs = (
        "Searches of the written file: F1 of the pairs (known word, held-out word among its ten nearest), "
        "and its difference from the baseline"
    )
    details = "The same pairs' precision / recall / the most words that list one held-out word"
    own = "A written word's ten nearest in that file: the share among its true ten / the share that are held-out words"
    return [
        (pairs, pivot(rows, with_difference("f1"))),
        (details, pivot(rows, "{precision:.3f} / {recall:.3f} / {most_lists}".format_map)),
        (own, pivot(rows, "{overlap:.3f} / {new_neighbours:.3f}".format_map)),
    ]


def word_tables(results: Row) -> list[tuple[str, Table]]:
    """Every table of a words evaluation, with its caption."""
    held_out = results["held_out"]
    tables = [
        ("MRR, and its difference from tuned à la carte with a 95% interval", pivot(held_out, with_difference("mrr"))),
        (
            "MRR as a multiple of tuned à la carte's",
            pivot(held_out, lambda row: "{:.2f} [{:.2f}, {:.2f}]".format(*row["ratio"])),
        ),
        ("Median rank / mean cosine", pivot(held_out, lambda row: f"{row['median_rank']:,.0f} / {row['cosine']:.2f}")),
        *findable_tables(results["findable"]),
        (
            "Fifths by confidence, least sure first: mean confidence / share ranked in the top ten / MRR",
            pivot(
                results["confidence"],
                lambda row: f"{row['confidence']:.2f} / {row['hit_rate']:.2f} / {row['mrr']:.3f}",
                by="fifth",
            ),
        ),
    ]
    for name in dict.fromkeys(row["set"] for row in results["public_sets"]):
        rows = [row for row in results["public_sets"] if row["set"] == name]
        counts = ", ".join(dict.fromkeys(f"{row['items']} of {row['of']}" for row in rows))
        measure = "MRR" if name == "Definitional nonce" else "Spearman"
        caption = f"{name}: {measure} on {counts} items, and the difference from the best baseline"
        tables.append((caption, pivot(rows, with_difference("score"))))
    return tables


def tagger_table(methods: Iterable[Row]) -> Table:
    titles = {"sentence_f1": "sentence F1", "sentence_ap": "sentence AP", "precision": "token precision"}
    titles |= {"recall": "recall", "f1": "F1", "map": "MAP"}
    return [
        {"label": row["label"], "method": row["method"]}
        | {title: f"{row[key]:.3f}" for key, title in titles.items() if key in row}
        | ({"lead": lead_text(lead)} if (lead := row.get("map_difference")) else {})
        for row in methods
    ]


def lead_table(methods: Iterable[Row]) -> Table:
    """Rows whose `lead` is how far fewword is ahead of that method."""
    return [
        {name: f"{value:.3f}" if isinstance(value, float) else str(value) for name, value in row.items()}
        | {"lead": lead_text(row["lead"])}
        for row in methods
    ]


def search_table(methods: Iterable[Row]) -> Table:
    """Each measure of a search with its interval."""
    rows = []
    for row in methods:
        measures = {name: f"{row[name]:.3f} [{low:.3f}, {high:.3f}]" for name, (low, high) in row["intervals"].items()}
        rows.append({"method": row["method"], "queries": row["queries"], **measures, "lead": row["lead"]})
    return lead_table(rows)


def suite_table(methods: Sequence[Row]) -> Table:
    tasks = dict.fromkeys(task for row in methods for task in row["scores"])
    return [
        {"method": row["method"], "average": f"{row['average']:.1f}"}
        | {task: f"{row['scores'][task]:.1f}" if task in row["scores"] else "" for task in tasks}
        for row in methods
    ]
