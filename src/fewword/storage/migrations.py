"""Brings what earlier versions stored up to date, as it is opened. No other module knows an old format.

The one exception is `text/tokeniser_v1.py`: an old model's weights fit only the tokens that it was trained on.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fewword.errors import InputError
from fewword.storage.digests import DIGESTS, MANIFEST, RESTORE

Manifest = dict[str, Any]
FORMATS = {"words": 2, "tagger": 4, "sentences": 3, "tokens": 1, "index": 5, "glossary": 1}  # These are written today.
WORD_TAGGER = {"has_classes": False}
WHOLE_TEXT_TAGGER = WORD_TAGGER | {"by_sentence": False, "negatable": False}
FIRST_MIXTURE = {"keywords": 0.8, "per_key": 0.0, "topics": 0.4, "neighbours": 0.5, "feedback": 0.6, "exact": 0.0}
PLAIN_INDEX = {"glossary": False, "has_counts": False}
# What a model folder of the first format may hold. It does not list its files.
FIRST_FILES = {MANIFEST, "weights.safetensors", "words.json", "vectors.npy", "vocabulary.json", "own-words.json"}
FIRST_FILES |= {f"words/{MANIFEST}", "vectors/words.json", "vectors/vectors.npy"}
FIRST_FILES |= {
    f"encoder/{name}" for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
}


def _migrate(manifest: Manifest) -> Manifest:
    match manifest["kind"], manifest["format"]:
        case "words", _:
            return {"removes_mean": False} | manifest
        case "tagger", 1:
            added = {"settings": manifest["settings"] | {"head": "lstm"}, "averaged_layers": 1, "corrections": 0}
            return manifest | added | WHOLE_TEXT_TAGGER
        case "tagger", 2:
            return manifest | WHOLE_TEXT_TAGGER
        case "tagger", 3:
            return manifest | WORD_TAGGER
        case "sentences", 1:
            return manifest | {"architecture": "gru"}
        case "sentences", 2:
            return manifest | {"architecture": "pretrained"}
        case "index", 1 | 2:
            return {"has_only_stems": True, "mixture": FIRST_MIXTURE} | PLAIN_INDEX | manifest
        case "index", 3:
            return manifest | PLAIN_INDEX
        case "index", 4:
            return manifest | {"has_counts": False}
    return manifest


def current_manifest(manifest: Manifest, path: Path) -> Manifest:
    """A model's or an index's manifest, with every key that today's format has."""
    newest = FORMATS[manifest["kind"]]
    if manifest.get("format") not in range(1, newest + 1):
        raise InputError(
            f"{path}: format {manifest.get('format')}, but this fewword reads up to {newest}. Upgrade fewword."
        )
    return _migrate(manifest)


def has_digests(manifest: Manifest) -> bool:
    """The first models recorded none. `check_weights` and `checked_space` then find what damage they can."""
    return DIGESTS in manifest or manifest.get("format") != 1 or manifest["kind"] == "tokens"


def unlisted_files(manifest: Manifest) -> set[str]:
    """What fewword may have written in a folder that has no digests."""
    if manifest.get("kind") != "index":
        return set(FIRST_FILES)
    keywords = {"bm25/params.index.json", "bm25/vocab.index.json"}
    return {"index.json", f"model/{MANIFEST}", *keywords, *manifest.get("sizes", ())}


def damaged_in_old_index(folder: Path, manifest: Manifest) -> str | None:
    """The file that is damaged, in an index from before digests. Its sizes and its passages' hashes show most harm."""
    import polars as pl
    import xxhash

    for name, size in manifest["sizes"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            return name
    try:
        passages = pl.read_ipc(folder / "passages.arrow")
        titles = pl.read_ipc(folder / "documents.arrow", columns=["title"])["title"].gather(passages["document"])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return "passages.arrow or documents.arrow"
    texts = (titles + " " + passages["text"]).str.strip_chars()
    if [xxhash.xxh3_64_intdigest(text.encode()) for text in texts] != passages["hash"].to_list():
        return "passages.arrow"
    # A vector has unit length, except that of a rare text in which the encoder knows no word.
    vectors = np.load(folder / "vectors.npy", mmap_mode="r")
    squared_lengths = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)
    is_zero = squared_lengths == 0
    is_unit = np.isclose(squared_lengths, 1, atol=0.02)
    return "vectors.npy" if is_zero.mean() > 0.5 or not (is_unit | is_zero).all() else None


def check_weights(manifest: Manifest, path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    """Without digests, damage still shows in numbers that no training gives."""
    if has_digests(manifest):
        return
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise InputError(f"{path}: damaged; {name} holds a value that is not a number. {RESTORE}")
        # A table of words may have many rows of zeros, and a table of letters has one for padding.
        is_matrix = tensor.ndim == 2 and "words.weight" not in name and ("weight" in name or name == "transform")
        if is_matrix and (~tensor.any(axis=1)).sum() > ("characters" in name):
            raise InputError(f"{path}: damaged; {name} is partly zeros. {RESTORE}")


def checked_space(folder: Path, manifest: Manifest, work_out: Callable[[], str], parts: str) -> str:
    """The recorded space id. Without digests, it is worked out again from the files named in `parts`."""
    if not has_digests(manifest) and work_out() != manifest["space_id"]:
        raise InputError(f"{folder}: {parts} is damaged, or not of the space id in {MANIFEST}. {RESTORE}")
    return manifest["space_id"]


def current_params(params: Any) -> Any:
    """A workspace's params.yaml without the keys that no longer do anything."""
    if isinstance(params, dict) and isinstance(params.get("compute"), dict):
        params["compute"].pop("ray_shares_folder", None)
    return params


def current_pipeline(pipeline: Any, template: Any, stages: Collection[str]) -> Any:
    """A workspace's dvc.yaml with these stages as the template has them. The user's commands and own stages stay."""
    for stage in stages:
        files = {key: value for key, value in template["stages"][stage].items() if key != "cmd"}
        pipeline["stages"].setdefault(stage, template["stages"][stage]).update(files)
    for section in ("metrics", "plots"):
        listed = pipeline.setdefault(section, [])
        listed += [entry for entry in template[section] if entry not in listed]
    return pipeline


def add_missing(params: Any, template: Any) -> None:
    """Give `params` the keys that it lacks, at any depth. Its own values stay."""
    for key, value in template.items():
        if key not in params:
            params[key] = value
        elif isinstance(value, dict) and isinstance(params[key], dict):
            add_missing(params[key], value)
