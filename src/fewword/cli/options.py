"""Options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fewword.kinds import KINDS

Corpus = Annotated[list[Path], typer.Argument(metavar="CORPUS...", help="Files or folders of text.")]
MODEL_HELP = "A model folder, or an MLflow URI such as models:/words@champion."
Model = Annotated[str, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
OptionalModel = Annotated[str | None, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
VectorFile = Annotated[Path | None, typer.Option("--vectors", metavar="FILE", help="word2vec, GloVe, fastText, spaCy.")]
Encoder = Annotated[str | None, typer.Option(metavar="ENCODER", help="A pretrained model: a hub name or a folder.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1251; by default it is detected.")]
Language = Annotated[str | None, typer.Option(metavar="CODE", help="Such as de or zh; by default it is detected.")]
LabelColumns = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A column of labels; may be repeated.")]
ModelOut = Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")]
Glossary = Annotated[
    str | None, typer.Option(metavar="DIR", help="A glossary to use, or none. By default the text's own is made.")
]
WordsModel = Annotated[str | None, typer.Option(metavar="MODEL", help="A words model, to give unknown words a vector.")]
Port = Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="0 takes any free port.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of the random draws.")]
Steps = Annotated[int | None, typer.Option(min=1, metavar="N", help="Train for this many steps.")]
Minutes = Annotated[float | None, typer.Option(metavar="N", help="Train for this long instead.")]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="cpu, cuda or cuda:N; by default a GPU if there is one.")
]
READING_OPTIONS = {
    "text_column": Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The column of a table that holds the text.")
    ],
    "encoding": Encoding,
    "sheet": Annotated[
        str | None, typer.Option(metavar="NAME", help="Of a workbook; by default the longest visible one.")
    ],
    "language": Language,
}
AllowHosts = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="NAME", help="A name under which a proxy reaches it; may be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]


if TYPE_CHECKING:
    from fewword.text.sentence_splitting import IngestSettings as Reading

    KindName = str
else:
    Reading = object  # Importing the real class would slow `--help` down.
    KindName = StrEnum("KindName", list(KINDS))


Preset = Annotated[
    Literal["paper"] | None, typer.Option(help="Train the paper's own model, with its authors' settings.")
]


def one_budget(steps: int | None, minutes: float | None, fitted_model: str | None = None) -> dict[str, Any]:
    if fitted_model and (steps, minutes) != (None, None):
        raise typer.BadParameter("--steps and --minutes are for fitting a model; leave them out with --model.")
    if steps is not None and minutes is not None:
        raise typer.BadParameter("give --steps or --minutes, not both.")
    return {name: value for name, value in (("steps", steps), ("minutes", minutes)) if value is not None}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that say how files are read. It gets their values together, as `reading`.

    A command that has the parameter `text_columns` may be given several.
    """
    parameters = signature(command).parameters

    @wraps(command)
    def with_reading(**given: Any) -> None:
        from fewword.text.sentence_splitting import IngestSettings

        values = {name: given.pop(name) for name in READING_OPTIONS}
        columns = values.pop("text_column") or []
        if "text_columns" in parameters:
            given["text_columns"] = columns
        elif len(columns) > 1:
            raise typer.BadParameter("this command reads one --text-column.")
        command(reading=IngestSettings.parse(values | {"text_column": next(iter(columns), None)}, ""), **given)

    own = [each for each in parameters.values() if each.name not in ("reading", "text_columns")]
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in READING_OPTIONS.items()
    ]
    with_reading.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    with_reading.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return with_reading
