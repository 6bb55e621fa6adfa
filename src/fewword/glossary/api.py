"""`Glossary`: what `fewword.load` returns for a glossary's folder, and the files of that folder."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_folder, check_output
from fewword.formats.write_sheets import without_formulas
from fewword.glossary.decisions import is_accepted, is_rejected
from fewword.glossary.marking import TermFinder
from fewword.glossary.synonyms import synonym_rules, synonyms_text
from fewword.report.pages import page_parts
from fewword.storage.digests import CARD, MANIFEST
from fewword.storage.migrations import Manifest
from fewword.storage.model_folder import TEXT_REQUIREMENTS, Model, kind_of, write_manifest
from fewword.text.characters import as_series, checked_text, normalise
from fewword.text.languages import language_name

TABLE = "glossary.parquet"
EXAMPLES = "examples.parquet"
SHEET = "glossary.csv"
PAGE = "glossary.html"
SYNONYMS = "synonyms.txt"
ALL_SYNONYMS = "synonyms-full.txt"
OWN_FILES = {MANIFEST, CARD, TABLE, EXAMPLES, SHEET, PAGE, SYNONYMS, ALL_SYNONYMS}
COLUMNS = ("term", "forms", "kind", "means", "confidence", "like", "count", "example", "source", "decision")
LIKELY = 0.5  # Below this confidence, a meaning is shown as a guess, and is not used in marking.


@dataclass
class GlossaryRows:
    table: pl.DataFrame  # with COLUMNS
    examples: pl.Series  # for each row, a list of `example` and `source`
    language: str

    @cached_property
    def sheet(self) -> bytes:
        """Excel needs the byte-order mark to read UTF-8."""
        cells = self.table.with_columns(pl.col("forms", "like").list.join("; "))
        return without_formulas(cells, Tally()).write_csv(include_bom=True).encode()


def holds_glossary(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and kind_of(folder) == Glossary.kind


def read_rows(folder: Path, manifest: Manifest) -> GlossaryRows:
    return GlossaryRows(
        pl.read_parquet(folder / TABLE, glob=False),
        pl.read_parquet(folder / EXAMPLES, glob=False)["examples"],
        manifest["language"],
    )


def has_edited_sheet(folder: Path) -> bool:
    """If the glossary is damaged, nothing says that it was not edited."""
    sheet = folder / SHEET
    try:
        return sheet.is_file() and sheet.read_bytes() != Glossary.open(folder).predictor.sheet
    except InputError:
        return True


def _keep_peoples_files(standing: Path, draft: Path) -> None:
    """Theirs stay as they are. An edited sheet may hold more than decisions, so it is kept under a new name."""
    shutil.copytree(
        standing,
        draft,
        symlinks=True,
        dirs_exist_ok=True,
        ignore=lambda folder, _: OWN_FILES if Path(folder) == standing else (),
    )
    sheet = standing / SHEET
    if has_edited_sheet(standing):
        number = len(list(draft.glob("glossary-edited-*.csv"))) + 1
        while (copy := draft / f"glossary-edited-{number}.csv").exists():
            number += 1
        shutil.copy2(sheet, copy)


class Glossary(Model[GlossaryRows]):
    """The terms of a text and their meanings. Get one from `fewword.load` or `fewword.words.glossary`."""

    kind = "glossary"
    _read = staticmethod(read_rows)

    @property
    def space_id(self) -> None:
        return None

    @property
    def requirements(self) -> list[str]:
        return [*super().requirements, *TEXT_REQUIREMENTS, "jinja2", "openpyxl"]

    @property
    def table(self) -> pl.DataFrame:
        """Every row, in the order in which a newcomer needs them."""
        return self.predictor.table

    @cached_property
    def rules(self) -> pl.DataFrame:
        return synonym_rules(self.table, self.predictor.language)

    def page(self) -> str:
        """The text of `glossary.html`."""
        rows = self.table.with_columns(self.predictor.examples).filter(~is_rejected).drop("example", "source")
        return "".join(page_parts("glossary.html", rows=rows.to_dicts(), likely=LIKELY))

    def _write(self, folder: Path) -> None:
        """The files that people may edit come after the manifest, and so have no digest."""
        self.table.write_parquet(folder / TABLE)
        self.predictor.examples.to_frame().write_parquet(folder / EXAMPLES)
        language = self.predictor.language
        card = (
            f"# A fewword glossary\n\n{len(self.table):,} rows, from text in {language_name(language)}. "
            f"Read `{PAGE}`.\n"
            f"To correct it, write yes, no or a meaning under `decision` in `{SHEET}`, and make it again.\n"
        )
        write_manifest(folder, self.kind, {"language": language}, card)
        (folder / SHEET).write_bytes(self.predictor.sheet)
        texts = {
            PAGE: self.page(),
            SYNONYMS: synonyms_text(self.rules.filter(~pl.col("has_stop_word"))),
            ALL_SYNONYMS: synonyms_text(self.rules),
        }
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8", newline="\n")

    @classmethod
    def check_target(cls, folder: str | PathLike[str], inputs: Iterable[Path | None] = ()) -> None:
        """A glossary's folder may also hold people's own files, since they work on its sheet there."""
        out = Path(folder)
        check_output(out, inputs, replaceable={"."} if holds_glossary(out) else set())

    def save(self, folder: str | PathLike[str]) -> None:
        out = Path(folder)
        self.check_target(out)
        with atomic_folder(out) as draft:
            self._write(draft)
            if holds_glossary(out):
                _keep_peoples_files(out, draft)

    @cached_property
    def _forms(self) -> pl.DataFrame:
        rows = self.table.with_row_index("entry").filter(~is_rejected)
        return rows.with_columns(form=pl.concat_list("term", "forms")).explode("form")

    def lookup(self, term: str) -> list[dict[str, Any]]:
        """The rows of a term in any of its forms: two if it has two meanings, and none if it is unknown.

        Case counts only where it tells two terms apart.
        """
        wanted = normalise(as_series([checked_text(term)])).str.replace_all(r"\s+", " ").str.strip_chars()
        rows = self._forms.filter(pl.col("form") == wanted[0])
        if not len(rows):
            rows = self._forms.filter(pl.col("form").str.to_lowercase() == wanted.str.to_lowercase()[0])
        return rows.unique("entry", maintain_order=True).select(COLUMNS).to_dicts()

    @cached_property
    def _finder(self) -> TermFinder:
        is_doubtful = (pl.col("kind") == "variant") & ~is_accepted & (pl.col("confidence") < LIKELY)
        forms = self._forms.filter(~is_doubtful.fill_null(False))
        return TermFinder(
            forms.with_columns(is_cased=pl.col("kind").is_in(["abbreviation", "name"])), self.predictor.language
        )

    def mark(self, text: str) -> list[dict[str, Any]]:
        """Each mention of a term: its `start`, `end` and `text`, its `term` and `kind`, and what it `means`.

        Of two meanings, it gives the one that the text spells out, or else the first. The other is in `also`.
        """
        return self.mark_many([text])[0]

    def mark_many(self, texts: Iterable[str]) -> list[list[dict[str, Any]]]:
        """`mark` for many texts at once, in their order."""
        if isinstance(texts, str):
            raise InputError("texts: expected several strings. `mark` takes one.")
        series = as_series([checked_text(text, number) for number, text in enumerate(texts, 1)])
        mentions = self._finder.find(series).rename({"text": "number"}).with_row_index("mention")
        mentions = mentions.with_columns(
            self.table.select("term", "kind")[mentions["entry"]], whole=series.gather(mentions["number"])
        )
        likely = self.table.filter(pl.col("confidence") >= LIKELY).select("term", "means", "confidence")
        meanings = mentions.join(likely, "term", "left", maintain_order="left_right")
        is_spelt_out = pl.col("whole").str.to_lowercase().str.contains(pl.col("means").str.to_lowercase(), literal=True)
        is_spelt_out = pl.when(pl.len().over("mention") > 1).then(is_spelt_out)
        meanings = meanings.sort(
            "mention", is_spelt_out.fill_null(False), descending=[False, True], maintain_order=True
        )
        marks = meanings.group_by("mention", maintain_order=True).agg(
            pl.first("number", "start", "end"),
            pl.first("whole").str.slice(pl.first("start"), pl.first("end") - pl.first("start")).alias("text"),
            pl.first("term", "kind", "means", "confidence"),
            also=pl.col("means").slice(1),
        )
        by_text = marks.drop("mention").rows_by_key("number", named=True)
        return [by_text.get(number, []) for number in range(len(series))]
