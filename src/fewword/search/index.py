"""Builds an index folder, and checks one: embeds the new passages, and keeps digests of its files."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xxhash
from pydantic import Field

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import atomic_folder, check_output, read_json, replaced_copy, write_json
from fewword.pretrained.load import defaults_for
from fewword.search.aliases import forms_of
from fewword.search.bm25 import write_keywords
from fewword.search.collection import (
    DOCUMENTS,
    PASSAGES,
    Collection,
    changes,
    mapped_table,
    numbered_after,
    with_titles,
)
from fewword.search.dense import VECTORS, write_codes
from fewword.search.mixture import Mixture, mixture_for
from fewword.sentences.api import SentenceEncoder
from fewword.sentences.pretrained import embed_passages
from fewword.settings import Settings
from fewword.storage.digests import DIGESTS, check_digests, record_digests
from fewword.storage.migrations import FORMATS, current_manifest, damaged_in_old_index
from fewword.storage.model_folder import own_files, reporting_damage
from fewword.text.documents import NUMBERED, language_of, read_documents
from fewword.text.languages import ENGLISH
from fewword.text.sentence_splitting import IngestSettings

log = logging.getLogger(__name__)


MANIFEST = "index.json"
MODEL = "model"
MEANINGS = "meanings.arrow"
FORMS = "forms.arrow"
AGAIN = "Run `fewword sentences index` again."

ROWS_A_COPY = 50_000


def standing_index(folder: Path) -> Path | None:
    """Where the index is, if there is one. A kill just as it was being replaced leaves it beside its place."""
    return next((each for each in (folder, replaced_copy(folder)) if (each / MANIFEST).is_file()), None)


def _stored_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    if not isinstance(manifest, dict) or manifest.get("kind") != "index":
        raise InputError(f"{folder / MANIFEST}: not the manifest of a fewword index.")
    return current_manifest(manifest, folder / MANIFEST)


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, once the index is known to be whole."""
    manifest = _stored_manifest(folder)
    with reporting_damage(folder):
        if DIGESTS in manifest:
            check_digests(folder, manifest, MANIFEST, AGAIN)
        elif damaged := damaged_in_old_index(folder, manifest):
            raise InputError(f"{folder / damaged}: damaged, missing or cut off. {AGAIN}")
    return manifest


def _check_target(out: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse a folder that holds anything but an index."""
    own: set[str] = set()
    with suppress(InputError):
        _stored_manifest(out)
        own = own_files(out, MANIFEST)
    check_output(out, inputs, replaceable=own)


def _old_vectors(out: Path, space_id: str) -> tuple[pl.Series, np.ndarray] | None:
    """The hashes and vectors of the index that is being replaced, if they are of this space."""
    if not (old := standing_index(out)):
        return None
    try:
        manifest = read_manifest(old)
    except InputError as error:
        log.warning("Everything is embedded again. %s", error)
        return None
    if manifest["space_id"] != space_id:
        log.warning("%s was built with another model, so everything is embedded again.", out)
        return None
    if DIGESTS not in manifest:
        log.warning("%s has no digests to vouch for its vectors, so everything is embedded again.", out)
        return None
    return pl.Series(mapped_table(old / PASSAGES)["hash"]), np.load(old / VECTORS, mmap_mode="r")


def _fill(vectors: np.ndarray, texts: pl.Series, hashes: pl.Series, encoder: SentenceEncoder, out: Path) -> int:
    """Returns the number of passages that had to be embedded."""
    is_new = np.ones(len(texts), bool)
    if old := _old_vectors(out, encoder.space_id):
        old_hashes, old_vectors = old
        places = old_hashes.to_frame("hash").with_row_index("row").unique("hash")
        old_rows = hashes.to_frame("hash").join(places, on="hash", how="left", maintain_order="left")["row"]
        is_new = old_rows.is_null().to_numpy()
        kept = np.flatnonzero(~is_new)
        for rows in np.split(kept, range(ROWS_A_COPY, len(kept), ROWS_A_COPY)):
            vectors[rows] = old_vectors[old_rows.gather(rows).to_numpy()]
    new = np.flatnonzero(is_new)
    for places_among_new, some in embed_passages(encoder.predictor.encode, texts.gather(new)):
        vectors[new[places_among_new]] = some
    return len(new)


def _tuned_mixture(out: Path, space_id: str) -> Mixture | None:
    """That of the index that is being replaced. It suits no other encoder."""
    with suppress(InputError, KeyError, ValueError):
        manifest = _stored_manifest(standing_index(out) or out)
        mixture = Mixture(**manifest["mixture"])
        if mixture.is_tuned and manifest["space_id"] == space_id:
            return mixture
        if mixture.is_tuned:
            log.warning("Its mixture was tuned for another encoder. Run `sentences evaluate --tune` again.")
    return None


def write_index(
    collection: Collection,
    encoder: SentenceEncoder,
    out: Path,
    language: str = ENGLISH,
    meanings: pl.DataFrame | None = None,
) -> dict[str, int]:
    """The folder is replaced whole, or not at all. Returns its counts."""
    passages = collection.passages
    texts = with_titles(passages)
    hashes = pl.Series("hash", [xxhash.xxh3_64_intdigest(text.encode()) for text in texts], pl.UInt64)
    counts = {"documents": len(collection.documents), "passages": len(passages)}
    mixture = _tuned_mixture(out, encoder.space_id) or mixture_for(texts)
    with atomic_folder(out) as draft:
        shape = (len(passages), encoder.dimensions)
        vectors = np.lib.format.open_memmap(draft / VECTORS, "w+", np.float16, shape)
        embedded = _fill(vectors, texts, hashes, encoder, out)
        vectors.flush()
        write_codes(vectors, draft)
        write_keywords(texts, language, draft)
        tables = {DOCUMENTS: collection.documents, PASSAGES: passages.select("document", "text", hashes)}
        if meanings is not None:
            tables |= {MEANINGS: meanings, FORMS: forms_of(meanings, language)}
        for name, table in tables.items():
            table.rechunk().write_ipc(draft / name, compat_level=pl.CompatLevel.oldest())
        encoder.save(draft / MODEL)
        facts: dict[str, Any] = counts | {"space_id": encoder.space_id, "language": language}
        facts |= {"has_only_stems": False, "mixture": mixture.model_dump(), "glossary": meanings is not None}
        write_json(draft / MANIFEST, {"kind": "index", "format": FORMATS["index"], **facts})
        record_digests(draft, MANIFEST)
        _check_target(out)  # A file may have been put there meanwhile.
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
        gain = len(numbered) - _stored_manifest(standing)["documents"]
        return {"added": max(gain, 0), "changed": 0, "removed": max(-gain, 0)}


def _usual_encoder(standing: Path | None, language: str) -> SentenceEncoder:
    """An index keeps its own, unless that is damaged or the language has changed."""
    if standing and _stored_manifest(standing).get("language") == language:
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
    _check_target(out, paths)
    from fewword.glossary.meanings import given_meanings

    meanings = given_meanings(settings.glossary)
    standing = standing_index(out)
    tally = Tally()
    documents = read_documents(paths, reading, tally, settings.id_column, settings.text_columns)
    log.info("Read the documents: %s.", tally)
    if standing and settings.add:
        own_language = read_manifest(standing)["language"]
        language = reading.language or own_language
        encoder = encoder or SentenceEncoder.open(standing / MODEL)
        old = Collection.stored_in(standing)
        collection = old.plus(Collection.of(numbered_after(old, documents)))
        numbered = pl.repeat(False, len(collection.documents), eager=True)
    else:
        language = language_of(documents, reading)
        collection = Collection.of(documents)
        numbered = documents[NUMBERED]
    counts = _changes_to(standing, collection, numbered)
    before = _stored_manifest(standing)["documents"] if standing else 0
    if counts["removed"] > before / 2 and not settings.allow_removed:
        raise InputError(
            f"{out}: this would remove {counts['removed']:,} of its {before:,} documents. "
            "Give --add to keep them, or --allow-removed to let them go."
        )
    if meanings is None:
        meanings = _meanings(documents, language, standing, settings.add)
    return write_index(collection, encoder or _usual_encoder(standing, language), out, language, meanings) | counts
