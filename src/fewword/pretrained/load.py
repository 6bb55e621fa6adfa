"""The default pretrained models, and downloading and loading one by hub name or folder. None of its code is run."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from fewword.errors import InputError
from fewword.text.languages import ENGLISH

log = logging.getLogger(__name__)

WANTED = ["*.json", "*.txt", "*.model", "*.safetensors"]
EXPORTS = ["onnx/*", "openvino/*", "coreml/*"]


class Defaults(NamedTuple):
    encoder: str  # of sentences
    reader: str  # the masked language model that guesses words
    tagging: str


FOR_ENGLISH = Defaults(
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    reader="distilbert/distilbert-base-uncased",
    tagging="distilbert/distilroberta-base",
)

MULTILINGUAL = Defaults(
    encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    reader="google-bert/bert-base-multilingual-cased",
    tagging="FacebookAI/xlm-roberta-base",
)

REVISIONS = {
    FOR_ENGLISH.encoder: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    FOR_ENGLISH.reader: "12040accade4e8a0f71eabdb258fecc2e7e948be",
    FOR_ENGLISH.tagging: "fb53ab8802853c8e4fbdbcd0529f21fc6f459b2b",
    MULTILINGUAL.encoder: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    MULTILINGUAL.reader: "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    MULTILINGUAL.tagging: "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
}


def defaults_for(language: str) -> Defaults:
    return FOR_ENGLISH if language == ENGLISH else MULTILINGUAL


def _has_weights(folder: Path) -> bool:
    return any(folder.rglob("*.safetensors"))


def _cached(name: str, files: dict[str, Any]) -> Path | None:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, local_files_only=True, **files))
    except OSError:
        return None
    return folder if _has_weights(folder) else None


def _download(name: str, files: dict[str, Any]) -> Path:
    from huggingface_hub import snapshot_download

    planned = snapshot_download(name, dry_run=True, **files)
    if size := sum(file.file_size for file in planned if file.will_download):
        log.info("Downloading %s, %s MB. It is kept for the next time.", name, f"{size / 1e6:,.0f}")
    return Path(snapshot_download(name, **files))


def _from_hub(name: str) -> Path:
    files = {"revision": REVISIONS.get(name), "allow_patterns": WANTED, "ignore_patterns": EXPORTS}
    try:
        return _cached(name, files) or _download(name, files)
    except Exception as error:  # The hub and its HTTP client each have errors of their own.
        cause = str(error).strip().partition("\n")[0][:120]
        revision = f" --revision {REVISIONS[name]}" if name in REVISIONS else ""
        raise InputError(
            f"{name}: not a folder, and it cannot be downloaded ({cause}). Run `hf download {name}{revision}` on a "
            "machine with a network, copy its cache here, and name that folder in HF_HUB_CACHE."
        ) from None


def pretrained_folder(name: str) -> Path:
    """`name` is a folder or a name on the Hugging Face hub. A model that was downloaded before needs no network."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if name.startswith((".", "/", "~")) or name.count("/") > 1:
            raise InputError(f"{name}: no such folder.")
        folder = _from_hub(name)
    if not _has_weights(folder):
        raise InputError(f"{name}: has no weights in a .safetensors file, the only kind that fewword loads.")
    return folder


def origin_of(name: str, folder: Path) -> dict[str, str | None]:
    """The name and revision that a card records. A folder is recorded without the path that leads to it."""
    if Path(name).expanduser().is_dir():
        return {"name": folder.resolve().name, "revision": None}
    return {"name": name, "revision": folder.name}


def hub_library() -> Any:
    """`transformers`, made quiet. It takes seconds to import, so that waits until it is needed."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def from_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained`, with one line for each way in which it fails."""
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub, its HTTP client and each file reader have errors of their own
        first_line = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name}: cannot be loaded as a pretrained model ({first_line[:200]}). "
            "Give a folder or a Hugging Face name that has safetensors weights."
        ) from None


def save_transformer(transformer: Any, tokeniser: Any, folder: Path) -> None:
    transformer.save_pretrained(folder)
    tokeniser.save_pretrained(folder)
    for path in folder.glob("*.safetensors"):  # safetensors makes a file private to its owner.
        path.chmod((folder / "config.json").stat().st_mode)


def load_transformer(folder: Path, auto_class: str = "AutoModel", **options: Any) -> Any:
    return from_pretrained(
        getattr(hub_library(), auto_class), str(folder), use_safetensors=True, dtype="float32", **options
    )


def load_tokeniser(folder: Path) -> Any:
    return from_pretrained(hub_library().AutoTokenizer, str(folder))


def text_encoder_config(folder: Path) -> Any:
    config = from_pretrained(hub_library().AutoConfig, str(folder))
    if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
        raise InputError(f"{folder}: not a text encoder. Try {FOR_ENGLISH.reader}.")
    return config


def sentence_transformer(folder: Path) -> Any:
    """The model as sentence-transformers loads it. A plain transformer gets the mean of its states."""
    hub_library()
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu", local_files_only=True, trust_remote_code=False)
