"""`fewword tagger tag`, and its output formats."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from fewword.cli import options
from fewword.errors import InputError, Tally

if TYPE_CHECKING:
    from fewword.tagger.api import Tagged

log = logging.getLogger(__name__)


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    xlsx = "xlsx"
    conll = "conll"
    label_studio = "label-studio"
    html = "html"


SUFFIXES = {f".{name}": name for name in Format} | {".tsv": Format.csv, ".htm": Format.html}


@contextmanager
def _text_output(out: Path | None) -> Iterator[IO[str]]:
    from fewword.formats.output import atomic_write

    if out is None:
        yield sys.stdout
    else:
        with atomic_write(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            yield stream


def _write_text(
    kind: Format, results: Iterator["Tagged"], labels: list[str], name: str, threshold: float, stream: IO[str]
) -> None:
    from fewword.tagger import exports

    if kind == Format.html:
        from fewword.report.pages import render_page

        rows = [exports.heat_row(result, threshold) for result in results]
        stream.write(render_page("heat-map.html", name=name, rows=rows, colours=exports.colours(labels)))
    elif kind == Format.label_studio:
        stream.write(json.dumps(list(map(exports.label_studio_task, results)), ensure_ascii=False, indent=1) + "\n")
    elif kind == Format.conll:
        stream.writelines(exports.conll_sentence(result, threshold) for result in results)
    else:
        from fewword.formats.jsonl import json_line

        stream.writelines(f"{json_line(result)}\n" for result in results)


def tag(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, JSON Lines, CoNLL, or a text on each line.")],
    model: options.Model,
    kind: Annotated[Format | None, typer.Option("--format", help="By default, as --out ends, or jsonl.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")] = None,
    threshold: Annotated[float, typer.Option(min=0, max=1, metavar="T", help="Highlight tokens above this.")] = 0.5,
    text_column: options.TextColumn = None,
) -> None:
    """Score each text and each of its tokens, for every label."""
    if out and not kind and out.suffix.lower() in (".parquet", ".xls", ".ods"):
        raise InputError(f"{out}: cannot write this format. Choose from {', '.join(Format)}.")
    kind = kind or SUFFIXES.get(out.suffix.lower() if out else "", Format.jsonl)
    if kind == Format.xlsx and out is None:
        raise InputError("--format xlsx needs --out FILE.xlsx.")
    import polars as pl

    from fewword.formats import sheets
    from fewword.formats.opening import open_source
    from fewword.formats.output import atomic_write, check_output
    from fewword.loading import model_folder
    from fewword.tagger import exports
    from fewword.tagger.api import tag_tokenised
    from fewword.tagger.data.unlabelled import read_rows
    from fewword.tagger.folder import open_model

    folder, tally, cells = model_folder(model), Tally(), list[pl.DataFrame]()
    config = out.with_name(f"{out.stem}.config.xml") if out and kind == Format.label_studio else None
    for path in filter(None, (out, config)):
        check_output(path, [file, folder])
    predictor = open_model(folder)

    def results() -> Iterator["Tagged"]:
        with open_source(file) as source:
            for rows in read_rows(source, text_column, tally):
                tally.kept["texts"] += len(rows.text)
                cells.extend([rows.cells] if kind in (Format.csv, Format.xlsx) else [])
                yield from tag_tokenised(predictor, rows.text, threshold)
        if not tally.kept["texts"]:
            raise InputError(f"{file}: empty; there is no text to tag.")

    if kind in (Format.csv, Format.xlsx):
        added = exports.sheet_columns(results(), predictor.labels)
        own = pl.concat(cells, how="diagonal")
        if kind == Format.xlsx and out:
            with atomic_write(out) as draft:
                sheets.write_workbook(file, own, added, draft, tally)
        else:
            with _text_output(out) as stream:
                stream.write(sheets.csv_text(file, own, added, bool(out and out.suffix == ".tsv"), tally))
    else:
        with _text_output(out) as stream:
            _write_text(kind, results(), predictor.labels, file.name, threshold, stream)
    if config:
        with _text_output(config) as stream:
            stream.write(exports.label_studio_config(predictor.labels))
    if kind == Format.label_studio:
        log.info(
            "The labelling configuration is %s", config or f"this:\n{exports.label_studio_config(predictor.labels)}"
        )
    log.info("Tagged %s: %s.", file, tally)
