"""`fewword words compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewword.cli import options
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError


def _print_result(result: dict[str, Any]) -> None:
    print(
        "{word}: the groups are {distance:.3f} apart, and shuffled groups {by_chance:.3f}: "
        "an excess of {excess:.3f} [{low:.3f}, {high:.3f}], p = {p_value:.3f}".format(**result)
    )
    rows = []
    for group in result["groups"]:
        row = {key: group[key] for key in ("group", "count", "contexts_used")}
        rows.append(row | {"neighbours": [near["word"] for near in group["neighbours"]]})
    print_table(rows)
    if len(result["pairs"]) > 1:
        print_table(result["pairs"])
    for group in result["groups"]:
        print(f"Most typical of {group['group']}:", *group["typical_sentences"], sep="\n  ")
    print()


def compare(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet or JSON Lines.")],
    word: Annotated[list[str], typer.Option(metavar="W...", help="One or more words or phrases.")],
    by: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds the groups.")],
    more_words: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,  # --word a b c
    vectors: options.VectorFile = None,
    model: options.OptionalModel = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Resample these, such as speakers, not rows.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write a CSV, and a plot beside it.")] = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """What a word means to each group of a table. With --vectors, a model is fitted on the table's text first."""
    if bool(vectors) == bool(model):
        raise InputError("Give either --vectors or --model.")
    if out and out.suffix.lower() != ".csv":
        raise InputError(f"{out}: --out names the CSV file, so it must end in .csv.")
    budget = options.one_budget(steps, minutes, model)
    from fewword.formats.output import check_output
    from fewword.loading import model_folder
    from fewword.vectors.files import read_vectors
    from fewword.words.api import WordModel
    from fewword.words.compare.groups import GroupedText
    from fewword.words.compare.outputs import plot_path, write_comparison
    from fewword.words.settings import TrainSettings
    from fewword.words.training import fit_to_store

    training = TrainSettings.parse(budget | {"seed": seed, "spelling": False}, "compare")
    if out:
        check_output(out, [table, vectors])
        check_output(plot_path(out), [table, vectors])
    words = list(dict.fromkeys([*word, *(more_words or [])]))
    text = GroupedText.read(table, by, cluster, text_column, encoding, sheet)
    if vectors:
        fitted = fit_to_store(text.store, text.name, read_vectors(vectors), training, reserved=words)
    else:
        fitted = WordModel.open(model_folder(str(model)))
    results = [fitted.compare(each, text, seed) for each in words]
    if out:
        write_comparison(results, out)
    if as_json:
        print_json(results)
    else:
        for result in results:
            _print_result(result)
