"""The glossary in a workspace: its stages, its gate, its news, and publishing its synonyms."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from mlflow.entities.model_registry import ModelVersion

from fewword.errors import Tally
from fewword.formats.atomic_output import atomic_write, read_json, write_json
from fewword.formats.documents.reading import text_sources
from fewword.formats.label_columns import listed
from fewword.formats.paragraphs import Paragraph, read_paragraphs
from fewword.glossary import decisions as decided
from fewword.glossary.api import ALL_SYNONYMS, SYNONYMS, Glossary
from fewword.glossary.build import glossary_of
from fewword.glossary.corpus import GlossaryText, SourcedParagraph
from fewword.loading import model_folder
from fewword.registry.tracking import DIGEST
from fewword.registry.versions import number_of, uri_of
from fewword.report.pages import write_page
from fewword.search.collection import passages_of
from fewword.text.documents import FILE
from fewword.training.loop import OnMetrics
from fewword.workspace import stage_outputs
from fewword.workspace.documents import stored_documents
from fewword.workspace.kinds.base import Decision, GateTest, Results, Summary
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params, publish_folder

log = logging.getLogger(__name__)

CHARACTERS_A_WORD = 6
SHOWN_ROWS = 100
SHOWN_NEWS = 30
RISING = 2.0  # A rising term's share of all the terms' uses has grown this many times,
RISING_USES = 5  # and it has gained this many uses.
RECORD = "glossary.json"
PUBLISHED = (SYNONYMS, ALL_SYNONYMS)  # The sheet and the page quote the text, so they are not published.


def _of_documents(documents: pl.DataFrame) -> Iterator[SourcedParagraph]:
    passages = passages_of(documents)
    names = (
        documents.select(pl.coalesce(pl.col(f"^{FILE}$").cast(pl.String), "id"))
        .to_series()
        .gather(passages["document"])
    )
    opens = passages["document"].is_first_distinct()
    for name, is_first, passage in zip(names, opens, passages.iter_rows(named=True), strict=True):
        is_titled = is_first and not passage["text"].startswith(passage["title"])
        lines = [*([passage["title"]] if is_titled else []), *passage["text"].splitlines()]
        for number, line in enumerate(lines):
            yield name, Paragraph(line, is_first and not number, line=passage.get("page") or 0)


def _of_other_text(workspace: Workspace, params: Params) -> Iterator[SourcedParagraph]:
    folders = [workspace.data / name for name in ("domain", "text") if workspace.files(name)]
    room = params.train_glossary.other_words * CHARACTERS_A_WORD
    tally = Tally()
    for source in text_sources(folders, params.ingest.encoding, params.ingest.sheet, tally):
        name = source.name.removeprefix(f"{workspace.data}/")
        for paragraph in read_paragraphs(source, tally, params.ingest.text_column):
            room -= len(paragraph.text)
            if room < 0:
                log.info("The glossary reads the other text only as far as %s; see train-glossary.other_words.", name)
                return
            yield name, paragraph


def decisions_in(workspace: Workspace) -> pl.DataFrame:
    """Sheets are read in the order of their names, and a later one overrules an earlier one."""
    decisions = decided.DECISIONS.to_frame()
    for sheet in workspace.files("glossary"):
        decisions = decided.updated(decisions, decided.read_decisions(sheet))
    return decisions


def train(workspace: Workspace, params: Params, out: Path, on_metrics: OnMetrics | None = None) -> None:
    documents, language = stored_documents(workspace) or (None, params.ingest.language)
    paragraphs = chain(() if documents is None else _of_documents(documents), _of_other_text(workspace, params))
    if not (first := next(paragraphs, None)):
        return stage_outputs.skip_training(out, "data/ has no documents and no text.")
    text = GlossaryText.of_paragraphs(chain([first], paragraphs), language)
    pretrained = params.train_glossary.pretrained
    pretrained = not workspace.is_sample("index") if pretrained is None else pretrained
    return glossary_of(text, decisions=decisions_in(workspace), pretrained=pretrained).save(out / "model")


def evaluate(workspace: Workspace, params: Params, out: Path) -> None:
    glossary = Glossary.open(workspace.model("glossary"))
    table = glossary.table
    counts = {f"{kind}s": int((table["kind"] == kind).sum()) for kind in decided.KINDS}
    counts |= {"decided": table["decision"].count(), "synonyms": int((~glossary.rules["has_stop_word"]).sum())}
    verdict = f"It has {len(table):,} rows, and gives {counts['synonyms']:,} synonym rules."
    rows = table.head(SHOWN_ROWS).select(
        pl.col("term", "kind", "means", "count", "example").cast(pl.String).fill_null("")
    )
    results = {"split": "all", "sample": workspace.is_sample("glossary"), "verdict": verdict, "counts": counts}
    write_json(out / "results.json", results | {"rows": rows.to_dicts()})
    write_json(out / "metrics.json", counts)


def summary(results: Results) -> Summary:
    return Summary(
        "The glossary", [results["counts"]], [{key: f"{count:,}" for key, count in results["counts"].items()}]
    )


def report(results: Results, out: Path) -> None:
    tables = [("Its rows", summary(results).table), (f"The first {len(results['rows'])} of them", results["rows"])]
    write_page("tables.html", out, title="The glossary", results=results, tables=tables)


class GlossaryTest(GateTest):
    """Nothing scores a glossary but the decisions that people have made."""

    measure = "people's decisions"
    has_baseline = False
    clusters = np.zeros(0)

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        self._decisions = decisions_in(workspace)

    def decide(self, folder: Path, rival: Path | None, name: str) -> tuple[Decision, dict[str, object]]:
        broken = decided.broken_by(Glossary.open(folder).table, self._decisions)
        count = self._decisions["decision"].count()
        tags: dict[str, object] = {"gate.measure": self.measure, "gate.items": count}
        if len(broken):
            terms = listed(broken["term"].to_list())
            return Decision("refused", f"It goes against {len(broken)} of the {count} decisions: on {terms}."), tags
        return Decision("promoted", f"It goes against no decision; data/glossary/ has {count:,}."), tags


GATE_TEST = GlossaryTest


def news(folder: Path, earlier: Path | None) -> dict[str, Any]:
    """The terms that the `earlier` champion lacks, those that are now used far more, and its rules that are `lost`."""

    def terms_of(glossary: Glossary) -> pl.DataFrame:
        rows = glossary.table.filter(~decided.is_rejected).with_columns(key=pl.col("term").str.to_lowercase())
        return rows.group_by("key", maintain_order=True).agg(pl.first("term", "means"), pl.max("count"))

    current = Glossary.open(folder)
    champion = Glossary.open(earlier) if earlier else None
    now = terms_of(current)
    before = (terms_of(champion) if champion else now.clear()).select("key", before="count")
    both = now.join(before, "key", "left", maintain_order="left").drop("key")
    new = both.filter(pl.col("before").is_null()).sort(pl.col("means").is_null(), maintain_order=True).drop("before")
    growth = pl.col("count") / now["count"].sum() * before["before"].sum() / pl.col("before").clip(1)
    rising = both.filter(growth >= RISING, pl.col("count") >= pl.col("before") + RISING_USES).sort(
        growth, descending=True
    )
    lost = (champion or current).rules.join(current.rules, "term", "anti", maintain_order="left")
    tables = {"new": new, "rising": rising, "lost": lost.select("term", "means")}
    shown = {name: table.head(SHOWN_NEWS).to_dicts() for name, table in tables.items()}
    return {"new_terms": len(new), "lost_rules": len(lost), **shown}


def publish(workspace: Workspace, params: Params, champion: ModelVersion) -> dict[str, Any]:
    """The record is written last, so a run that is killed publishes again."""
    folder = publish_folder(workspace, params)
    record = {"model": champion.name, "version": number_of(champion), "digest": champion.tags.get(DIGEST)}
    is_whole = all((folder / name).exists() for name in (RECORD, *PUBLISHED))
    changed = not is_whole or read_json(folder / RECORD) != record
    if changed:
        source = model_folder(uri_of(champion))
        for name in PUBLISHED:
            with atomic_write(folder / name) as draft:
                draft.write_bytes((source / name).read_bytes())
        with atomic_write(folder / RECORD) as draft:
            write_json(draft, record)
    file = folder / SYNONYMS
    message = f"Published {file} from version {champion.version}." if changed else f"{file} is up to date."
    return record | {"file": str(file), "changed": changed, "message": message}
