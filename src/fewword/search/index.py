"""Builds an index folder: embeds the new passages, and keeps digests of its files."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xxhash
from pydantic import Field

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_folder, finish_replacing, write_json
from fewword.pretrained.load import defaults_for
from fewword.search.aliases import forms_of
from fewword.search.bm25 import write_keywords
from fewword.search.collection import (
    DOCUMENTS,
    PASSAGES,
    Collection,
    changes,
    check_no_number_is_taken,
    files_of,
    numbered_after,
    with_titles,
)
from fewword.search.dense import VECTORS, write_codes
from fewword.search.file_names import named_as_in, working_folder_from
from fewword.search.folder import (
    FORMS,
    MANIFEST,
    MEANINGS,
    MODEL,
    check_target,
    read_manifest,
    standing_index,
    stored_manifest,
)
from fewword.search.mixture import Mixture, mixture_for
from fewword.search.reuse import Previous, previous_index
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.pretrained import embed_passages
from fewword.settings import Settings
from fewword.storage.digests import record_digests
from fewword.storage.migrations import FORMATS
from fewword.text.documents import NUMBERED, language_of, read_documents
from fewword.text.languages import ENGLISH
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)


ROWS_A_COPY = 50_000
Embed = Callable[[pl.Series], Iterator[tuple[np.ndarray, np.ndarray]]]  # It gives row numbers and their vectors.


def _fill(vectors: np.ndarray, texts: pl.Series, embed: Embed, previous: Previous | None) -> int:
    """Returns the number of passages that had to be embedded."""
    new = previous.new if previous else np.arange(len(texts))
    if previous:
        old_vectors = np.load(previous.folder / VECTORS, mmap_mode="r")
        for rows in np.split(previous.kept, range(ROWS_A_COPY, len(previous.kept), ROWS_A_COPY)):
            vectors[rows] = old_vectors[previous.rows[rows]]
    for places_among_new, some in embed(texts.gather(new)):
        vectors[new[places_among_new]] = some
    return len(new)


def _tuned_mixture(out: Path, space_id: str) -> Mixture | None:
    """That of the index that is being replaced. It suits no other encoder."""
    with suppress(InputError, KeyError, ValueError):
        manifest = stored_manifest(standing_index(out) or out)
        mixture = Mixture(**manifest["mixture"])
        if mixture.is_tuned and manifest["space_id"] == space_id:
            return mixture
        if mixture.is_tuned:
            log.warning("Its mixture was tuned for another encoder. Run `sentences evaluate --tune` again.")
    return None


def _forms(meanings: pl.DataFrame, language: str, fitted: Previous | None) -> pl.DataFrame:
    if fitted and fitted.manifest["glossary"] and pl.read_ipc(fitted.folder / MEANINGS).equals(meanings):
        return pl.read_ipc(fitted.folder / FORMS)
    return forms_of(meanings, language)


def write_index(
    collection: Collection,
    encoder: SentenceEncoder,
    out: Path,
    language: str = ENGLISH,
    meanings: pl.DataFrame | None = None,
    earlier: Path | None = None,
    embed: Embed | None = None,
    home: str | None = None,
) -> dict[str, int]:
    """The folder is replaced whole, or not at all. Returns its counts.

    It takes what it can from the index at `earlier`, which by default is the one that it replaces.
    `home` is the folder that the files' names start from, relative to `out`.
    """
    passages = collection.passages
    texts = with_titles(passages)
    with_names = (texts + " " + collection.file_names()).str.strip_chars()  # The encoder is spared the names.
    hashes = pl.Series("hash", [xxhash.xxh3_64_intdigest(text.encode()) for text in with_names], pl.UInt64)
    counts = {"documents": len(collection.documents), "passages": len(passages)}
    mixture = _tuned_mixture(earlier or out, encoder.space_id) or mixture_for(texts)
    previous = previous_index(earlier or out, encoder.space_id, hashes)
    fitted = previous if previous and previous.fits(language) else None
    with atomic_folder(out) as draft:
        shape = (len(passages), encoder.dimensions)
        vectors = np.lib.format.open_memmap(draft / VECTORS, "w+", np.float16, shape)
        embedded = _fill(vectors, texts, embed or partial(embed_passages, encoder.predictor.encode), previous)
        vectors.flush()
        write_codes(vectors, draft, fitted)
        write_keywords(with_names, language, draft, fitted)
        tables = {DOCUMENTS: collection.documents, PASSAGES: passages.drop("title").with_columns(hashes)}
        if meanings is not None:
            tables |= {MEANINGS: meanings, FORMS: _forms(meanings, language, fitted)}
        for name, table in tables.items():
            table.rechunk().write_ipc(draft / name, compat_level=pl.CompatLevel.oldest())
        encoder.save(draft / MODEL)
        facts: dict[str, Any] = counts | {"space_id": encoder.space_id, "language": language}
        facts |= {"has_only_stems": False, "has_counts": True, "unfitted": fitted.unfitted if fitted else 0}
        facts |= {"mixture": mixture.model_dump(), "glossary": meanings is not None, "home": home}
        write_json(draft / MANIFEST, {"kind": "index", "format": FORMATS["index"], **facts})
        record_digests(draft, MANIFEST)
        check_target(out)  # A file may have been put there meanwhile.
    return counts | {"embedded": embedded}


class IndexSettings(Settings):
    id_column: str | None = None
    text_columns: list[str] = Field(default_factory=list)
    add: bool = False  # The documents that the index has stay, unless the files have their ids.
    allow_removed: bool = False
    glossary: str | None = None  # a folder, or "none"


def _changes_to(standing: Path | None, new: Collection, numbered: pl.Series) -> dict[str, int]:
    """Of an index whose documents cannot be read, only the count is known."""
    if standing is None:
        return {"added": len(numbered), "changed": 0, "removed": 0}
    try:
        return changes(Collection.stored_in(standing), new, numbered)
    except (InputError, OSError, pl.exceptions.PolarsError):
        gain = len(numbered) - stored_manifest(standing)["documents"]
        return {"added": max(gain, 0), "changed": 0, "removed": max(-gain, 0)}


def _usual_encoder(standing: Path | None, language: str) -> SentenceEncoder:
    """An index keeps its own, unless that is damaged or the language has changed."""
    if standing and stored_manifest(standing).get("language") == language:
        try:
            return SentenceEncoder.open(standing / MODEL)
        except InputError as error:
            log.warning("The default encoder takes the place of the index's own. %s", error)
    return SentenceEncoder.of_any(defaults_for(language).retriever)


def _meanings(documents: pl.DataFrame, language: str, standing: Path | None, is_addition: bool) -> pl.DataFrame:
    """Those of the documents. What a person decided stays; in an addition, so does all else that the index knew."""
    from fewword.glossary.corpus import GlossaryText
    from fewword.glossary.meanings import abbreviations_in, joined_meanings

    found = abbreviations_in(GlossaryText.of_texts(documents["title"] + "\n" + documents["text"], language))
    with suppress(OSError, pl.exceptions.PolarsError):
        if standing:
            known = pl.read_ipc(standing / MEANINGS)
            return joined_meanings(known if is_addition else known.drop_nulls("decision"), found)
    return found


def build_index(
    paths: Sequence[Path], out: Path, encoder: SentenceEncoder | None, reading: IngestSettings, settings: IndexSettings
) -> dict[str, int]:
    """Without an `encoder`, it takes the index's own, or else the default one for the language."""
    check_target(out, paths)
    from fewword.glossary.meanings import given_meanings

    meanings = given_meanings(settings.glossary)
    finish_replacing(out)  # An earlier build may have been killed at this.
    standing = standing_index(out)
    tally = Tally()
    manifest = read_manifest(standing) if standing and settings.add else {}
    old = Collection.stored_in(standing) if standing and settings.add else None
    holds_files = old is not None and files_of(old.documents).count() > 0
    documents = read_documents(
        paths, reading, tally, settings.id_column, settings.text_columns, whole_files=holds_files
    )
    log.info("Read the documents: %s.", tally)
    home = manifest.get("home") or working_folder_from(out)
    if standing and old:
        check_no_number_is_taken(old, documents, ", ".join(map(str, paths)))
        documents = named_as_in(old, out / home, documents)
        language = reading.language or manifest["language"]
        encoder = encoder or SentenceEncoder.open(standing / MODEL)
        collection = old.plus(Collection.of(numbered_after(old, documents)))
        numbered = pl.repeat(False, len(collection.documents), eager=True)
    else:
        language = language_of(documents, reading)
        collection = Collection.of(documents)
        numbered = documents[NUMBERED]
    counts = _changes_to(standing, collection, numbered)
    before = stored_manifest(standing)["documents"] if standing else 0
    if counts["removed"] > before / 2 and not settings.allow_removed:
        raise InputError(
            f"{out}: this would remove {counts['removed']:,} of its {before:,} documents. "
            "Give --add to keep them, or --allow-removed to let them go."
        )
    if meanings is None:
        meanings = _meanings(documents, language, standing, settings.add)
    encoder = encoder or _usual_encoder(standing, language)
    return write_index(collection, encoder, out, language, meanings, home=home) | counts
