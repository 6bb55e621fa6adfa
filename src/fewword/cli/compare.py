"""`fewword words compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewword.cli import options
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError
from fewword.formats.atomic_output import check_output

SHOWN_WORDS = 5
SHOWN_RANKS = 25
TEST = "{excess:.3f} [{low:.3f}, {high:.3f}], p = {p_value:.3f}"


def _names(words: list[dict[str, Any]]) -> str:
    """A word whose lead may be chance is shown in brackets."""
    return ", ".join(each["word"] if each["low"] > 0 else f"({each['word']})" for each in words[:SHOWN_WORDS])


def _print_groups(result: dict[str, Any]) -> None:
    summary = "{word}: the groups are {distance:.3f} apart, and shuffled groups {by_chance:.3f}: an excess of " + TEST
    print(summary.format(**result))
    rows = []
    for group in result["groups"]:
        row = {key: group[key] for key in ("group", "count", "contexts_used")}
        rows.append(row | {"neighbours": [near["word"] for near in group["neighbours"]]})
    print_table(rows)
    pairs = []
    for pair in result["pairs"]:
        row = {key: value for key, value in pair.items() if key != "separating"}
        first, second = map(_names, pair["separating"])
        pairs.append(row | {"nearer to the first": first, "nearer to the second": second})
    print_table(pairs)
    for group in result["groups"]:
        print(f"Most typical of {group['group']}:", *group["typical_sentences"], sep="\n  ")


def _print_result(result: dict[str, Any]) -> None:
    if result["groups"]:
        _print_groups(result)
    if result["regression"]:
        print(f"{result['word']}: how far its meaning moves with each term, while the others are held fixed")
        rows = []
        for term in result["regression"]:
            words = {"towards": _names(term["towards"]), "away from": _names(term["away_from"])}
            rows.append({"term": term["term"], "beyond chance": TEST.format(**term), **words})
        print_table(rows)
    print()


def _print_ranking(rows: list[dict[str, Any]]) -> None:
    groups = sorted({group for row in rows for group in row["neighbours"]})
    print_table(
        [
            {name: row[name] for name in ("word", "excess", "p_value", "q_value")}
            | {f"in {group}": row["neighbours"].get(group) for group in groups}
            for row in rows
        ]
    )


@options.reads_files
def compare(
    reading: options.Reading,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet or JSON Lines.")],
    by: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds the groups.")],
    word: Annotated[list[str] | None, typer.Option(metavar="W...", help="Describe these words or phrases.")] = None,
    word_list: Annotated[
        Path | None, typer.Option("--words", metavar="FILE", help="Rank these, one a line, not all frequent words.")
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Of a ranking, print only so many.")] = None,
    more_words: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,  # --word a b c
    vectors: options.VectorFile = None,
    model: options.OptionalModel = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Resample these, such as speakers, not rows.")
    ] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Hold this fixed, by regression; may be repeated.")
    ] = None,
    ordered: Annotated[bool, typer.Option("--ordered", help="The groups have an order: also give the trend.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write a CSV, and a plot beside it.")] = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """The words that differ most between the groups of a table, or what a --word means to each group.

    With --vectors, a model is fitted on the table's text first. With neither that nor --model, the default
    pretrained model reads the text.
    """
    if vectors and model:
        raise InputError("Give either --vectors or --model.")
    if word and (word_list or top):
        raise InputError("--words and --top are for a ranking. Leave them out, or else --word.")
    if not word and (covariate or ordered or more_words):
        raise InputError("--covariate, --ordered and words after the table need --word. A ranking takes --words FILE.")
    if out and out.suffix.lower() != ".csv":
        raise InputError(f"{out}: --out names the CSV file, so it must end in .csv.")
    budget = options.one_budget(steps, minutes, model)
    if budget and not vectors:
        raise InputError("--steps and --minutes are for fitting a model to --vectors; the default model needs none.")
    from fewword.compare.csv_and_plot import plot_path, write_comparison, write_ranking
    from fewword.compare.groups import compare_words
    from fewword.compare.ranking import rank_words
    from fewword.compare.table import GroupedText, Question
    from fewword.loading import model_folder
    from fewword.text.corpus import read_word_list
    from fewword.text.tokeniser import Tokeniser
    from fewword.vectors.files import read_vectors
    from fewword.words.api import WordModel
    from fewword.words.default_model import default_predictor
    from fewword.words.settings import TrainSettings
    from fewword.words.training import fit_to_store

    training = TrainSettings.parse(budget | {"seed": seed, "spelling": False, "placement": False}, "compare")
    if out:
        check_output(out, [table, vectors, word_list])
        check_output(plot_path(out), [table, vectors, word_list])
    listed = read_word_list(word_list, reading.encoding) if word_list else []
    words = list(dict.fromkeys([*(word or []), *(more_words or []), *listed]))
    given = read_vectors(vectors) if vectors else None
    fitted = WordModel.open(model_folder(model)) if model else None
    if fitted:
        tokeniser = fitted.vectors.tokeniser.with_listed(words)
    else:
        tokeniser = Tokeniser.new(given.words if given else (), words)
    text = GroupedText.read(table, Question(by, cluster, covariate or (), ordered), reading, tokeniser)
    if given:
        fitted = fit_to_store(text.store, text.name, given, training, reserved=words)
    predictor = fitted.predictor if fitted else default_predictor(tokeniser.rules.language)
    with predictor.in_bulk():
        if word:
            results = compare_words(words, text, predictor, seed)
        else:
            results = rank_words(words if word_list else None, text, predictor, seed)
    if out:
        (write_comparison if word else write_ranking)(results, out)
    if as_json:
        print_json(results[:top])
    elif word:
        for result in results:
            _print_result(result)
    else:
        _print_ranking(results[: top or SHOWN_RANKS])
