"""Options that several commands share, and printing a table."""

import json
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

Corpus = Annotated[list[Path], typer.Argument(metavar="CORPUS...", help="Files or folders of text.")]
MODEL_HELP = "A model folder, or an MLflow URI such as models:/words@champion."
Model = Annotated[str, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
OptionalModel = Annotated[str | None, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
VectorFile = Annotated[Path | None, typer.Option("--vectors", metavar="FILE", help="word2vec, GloVe or fastText .vec.")]
TextColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of a table that holds the text.")]
LabelColumns = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A column of labels; may be repeated.")]
ModelOut = Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")]
WordsModel = Annotated[str | None, typer.Option(metavar="MODEL", help="A words model, to give unknown words a vector.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of the random draws.")]
Steps = Annotated[int | None, typer.Option(min=1, metavar="N", help="Train for this many steps.")]
Minutes = Annotated[float | None, typer.Option(metavar="N", help="Train for this long instead.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]


class Kind(StrEnum):
    words = "words"
    tagger = "tagger"
    sentences = "sentences"


def one_budget(steps: int | None, minutes: float | None, fitted_model: str | None = None) -> dict[str, Any]:
    if fitted_model and (steps, minutes) != (None, None):
        raise typer.BadParameter("--steps and --minutes are for fitting a model; leave them out with --model.")
    if steps is not None and minutes is not None:
        raise typer.BadParameter("give --steps or --minutes, not both.")
    return {name: value for name, value in (("steps", steps), ("minutes", minutes)) if value is not None}


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, default=str))


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else " ".join(str(value).splitlines())


def print_table(rows: Sequence[Mapping[str, Any]], as_json: bool = False) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        lines = [list(rows[0]), *([_shown(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_scores(rows: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    """A table of methods whose `lead` is an interval."""
    from fewword.report.tables import lead_table

    print_table(rows if as_json else lead_table(rows), as_json)
