"""The word vectors inside a fastText model or a spaCy pipeline. Neither reader runs code or opens a pickle."""

import logging
import struct
from pathlib import Path

import numpy as np

from fewword.errors import InputError, Tally
from fewword.formats.atomic_output import read_json
from fewword.formats.input_files import Source
from fewword.vectors.word_vectors import Vectors

log = logging.getLogger(__name__)

FASTTEXT_START = b"\xba\x16\x4f\x2f"
_FACTOR = 0xC6A4A7935BD1E995
_BITS = 2**64 - 1


def _checked(path: Path, words: list[str], matrix: np.ndarray, tally: Tally) -> Vectors:
    """A word with white space in it matches no token, and no vector file could hold it."""
    if not np.isfinite(matrix).all():
        raise InputError(f"{path}: a value is not a finite number. Copy or export the model again.")
    kept = [row for row, word in enumerate(words) if word.split() == [word]]
    if not kept:
        raise InputError(f"{path}: this model has no word vectors.")
    tally.dropped["words that hold white space"] = len(words) - len(kept)
    tally.kept["words"] = len(kept)
    log.info("Read the vectors of %s: %s.", path, tally)
    return Vectors([words[row] for row in kept], matrix[kept].astype(np.float32, copy=False))


def read_fasttext(source: Source) -> Vectors:
    """Each word of the vocabulary, with the vector that fastText gives it. The vectors of subwords are not kept."""
    from gensim.models.fasttext import load_facebook_vectors

    path = Path(source.name)
    try:
        with source.seekable() as file:  # gensim reads the numbers straight from the disk.
            model = load_facebook_vectors(str(Path(file.name).resolve()))
    except NotImplementedError:
        raise InputError(f"{path}: a supervised or quantised fastText model. Give its .vec file instead.") from None
    except (AssertionError, ValueError, EOFError, MemoryError, struct.error):
        raise InputError(f"{path}: this fastText model is damaged, cut off, or too large for the memory.") from None
    return _checked(path, model.index_to_key, model.vectors, Tally())


def spacy_vocabulary(path: Path) -> Path | None:
    """The `vocab` folder, given a pipeline, the package around it, that folder itself, or its file `vectors`."""
    folders = [path.parent] if path.name == "vectors" and path.is_file() else [path, path / "vocab"]
    folders += sorted(path.glob("*/vocab"))
    return next((folder for folder in folders if (folder / "key2row").is_file()), None)


def _spacy_key(word: str) -> int:
    """spaCy files a vector under the MurmurHash64A of its word, with the seed 1."""
    data = word.encode(errors="replace")
    state = 1 ^ (len(data) * _FACTOR & _BITS)
    whole = len(data) - len(data) % 8
    for (block,) in struct.iter_unpack("<Q", data[:whole]):
        block = block * _FACTOR & _BITS
        block = (block ^ block >> 47) * _FACTOR & _BITS
        state = (state ^ block) * _FACTOR & _BITS
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * _FACTOR & _BITS
    state = (state ^ state >> 47) * _FACTOR & _BITS
    return state ^ state >> 47


def read_spacy(folder: Path) -> Vectors:
    """Words that share a row in spaCy each get a copy of it."""
    import msgpack

    settings = read_json(folder / "vectors.cfg") if (folder / "vectors.cfg").exists() else {}
    if settings.get("mode") == "floret":
        raise InputError(f"{folder}: floret vectors have no list of words. Give floret's .vec file instead.")
    word_of = {_spacy_key(word): word for word in read_json(folder / "strings.json")}
    try:
        row_of = msgpack.unpackb((folder / "key2row").read_bytes(), strict_map_key=False)
        keys = sorted((key for key in row_of if key in word_of), key=row_of.get)
        matrix = np.load(folder / "vectors", allow_pickle=False)[[row_of[key] for key in keys]]
    except (ValueError, TypeError, IndexError, EOFError):
        raise InputError(f"{folder}: `vectors` or `key2row` is damaged or cut off. Copy the model again.") from None
    tally = Tally()
    tally.dropped["vectors whose word strings.json lacks"] = len(row_of) - len(keys)
    return _checked(folder, [word_of[key] for key in keys], matrix, tally)
