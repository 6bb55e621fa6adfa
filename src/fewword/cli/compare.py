"""`fewword words compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewword.cli import options
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError
from fewword.formats.atomic_output import check_output

SHOWN_WORDS = 5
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


@options.reads_files
def compare(
    reading: options.Reading,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet or JSON Lines.")],
    word: Annotated[list[str], typer.Option(metavar="W...", help="One or more words or phrases.")],
    by: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds the groups.")],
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
    """What a word means to each group of a table. With --vectors, a model is fitted on the table's text first.

    With neither --vectors nor --model, the default pretrained model reads the text.
    """
    if vectors and model:
        raise InputError("Give either --vectors or --model.")
    if out and out.suffix.lower() != ".csv":
        raise InputError(f"{out}: --out names the CSV file, so it must end in .csv.")
    budget = options.one_budget(steps, minutes, model)
    if budget and not vectors:
        raise InputError("--steps and --minutes are for fitting a model to --vectors; the default model needs none.")
    from fewword.compare.csv_and_plot import plot_path, write_comparison
    from fewword.compare.groups import compare_word
    from fewword.compare.table import GroupedText, Question
    from fewword.loading import model_folder
    from fewword.text.tokeniser import Tokeniser
    from fewword.vectors.files import read_vectors
    from fewword.words.api import WordModel
    from fewword.words.default_model import default_predictor
    from fewword.words.settings import TrainSettings
    from fewword.words.training import fit_to_store

    training = TrainSettings.parse(budget | {"seed": seed, "spelling": False, "placement": False}, "compare")
    if out:
        check_output(out, [table, vectors])
        check_output(plot_path(out), [table, vectors])
    words = list(dict.fromkeys([*word, *(more_words or [])]))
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
        results = [compare_word(each, text, predictor, seed) for each in words]
    if out:
        write_comparison(results, out)
    if as_json:
        print_json(results)
    else:
        for result in results:
            _print_result(result)
