"""The default pretrained models, and downloading and loading one by hub name or folder. None of its code is run."""

import hashlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fewword.errors import InputError
from fewword.formats.atomic_output import read_json
from fewword.storage.digests import MANIFEST
from fewword.text.languages import ENGLISH

log = logging.getLogger(__name__)

WANTED = ["*.json", "*.txt", "*.model", "*.safetensors"]
EXPORTS = ["onnx/*", "openvino/*", "coreml/*"]
VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", "*.model"]  # A tokeniser needs one of these.
LIBRARY_SETTINGS = "config_sentence_transformers.json"
WITH_WEIGHTS = {"Transformer", "StaticEmbedding", "WordEmbeddings", "Dense", "LayerNorm", "CNN", "LSTM"}
ROUTERS = {"Router", "Asym"}
HUB_TIMEOUT = 10  # seconds
HUB_ANSWERS = {
    401: "the name is misspelt, or the model is private and needs `hf auth login`",
    403: "your account or your network has no access to it",
    404: "the name is misspelt, or your account cannot see the model",
}


class Defaults(NamedTuple):
    encoder: str  # of sentences
    retriever: str  # the encoder of an index
    reader: str  # the masked language model that guesses words
    tagging: str
    classes: str  # the encoder of a tagger with one class to a row


FOR_ENGLISH = Defaults(
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    retriever="ibm-granite/granite-embedding-30m-english",
    reader="distilbert/distilbert-base-uncased",
    tagging="distilbert/distilroberta-base",
    classes="sentence-transformers/all-mpnet-base-v2",
)

MULTILINGUAL = Defaults(
    encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    retriever="ibm-granite/granite-embedding-107m-multilingual",
    reader="google-bert/bert-base-multilingual-cased",
    tagging="FacebookAI/xlm-roberta-base",
    classes="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)

REVISIONS = {
    FOR_ENGLISH.encoder: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    FOR_ENGLISH.retriever: "9b5b096411652ec1189c68fcfb90d0a82c5b45af",
    FOR_ENGLISH.reader: "12040accade4e8a0f71eabdb258fecc2e7e948be",
    FOR_ENGLISH.tagging: "fb53ab8802853c8e4fbdbcd0529f21fc6f459b2b",
    FOR_ENGLISH.classes: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    MULTILINGUAL.encoder: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    MULTILINGUAL.retriever: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    MULTILINGUAL.reader: "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    MULTILINGUAL.tagging: "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
}


Prompts = dict[str, str]  # for a "query", a "document", and by "default" any other text

E5_PROMPTS = {"query": "query: ", "document": "passage: ", "default": "query: "}
# These models ask for prompts in their cards alone. The first pattern that matches a name counts.
CARD_PROMPTS = {
    r"\be5-.*instruct": {
        "query": "Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery: "
    },
    r"\be5-(small|base|large)": E5_PROMPTS,
    r"\bbge-(small|base|large)-en": {"query": "Represent this sentence for searching relevant passages: "},
    r"\bbge-(small|base|large)-zh": {"query": "为这个句子生成表示以用于检索相关文章："},
    r"\bnomic-embed-text": {"query": "search_query: ", "document": "search_document: "},
}
# A renamed copy without its card shows only in its weights. By their size, the SHA-256 of E5 v2's.
E5_WEIGHTS = {
    133_466_304: "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1",
    437_955_512: "d0d559c47d5f71b1d280b13b62a2657f3e3bc70c0786f9ab91a36545e6a8f693",
    1_340_616_616: "d741c1a688a6169af0ecb5a047c44645cd992c31e1bf431269f98bba9ae2911a",
}


class Module(NamedTuple):
    kind: str  # the name of its class in sentence-transformers
    folder: Path


def defaults_for(language: str) -> Defaults:
    return FOR_ENGLISH if language == ENGLISH else MULTILINGUAL


def _json_or_empty(path: Path) -> Any:
    return read_json(path) if path.is_file() else {}


def _modules_in(listing: Path, types: dict[str, str]) -> Iterator[Module]:
    for place, name in types.items():
        if not name.startswith("sentence_transformers."):
            raise InputError(f"{listing}: {name} is the model's own code, which fewword never runs.")
        module = Module(name.rpartition(".")[2], listing.parent / place)
        yield module
        if module.kind in ROUTERS:
            for routes in (module.folder / "router_config.json", module.folder / "config.json"):
                yield from _modules_in(routes, _json_or_empty(routes).get("types", {}))


def modules_of(folder: Path) -> list[Module]:
    """Those of a sentence-transformers model, with a router's after it. Any other model is one transformer."""
    listing = folder / "modules.json"
    types = {module["path"]: module["type"] for module in _json_or_empty(listing)}
    return list(_modules_in(listing, types)) or [Module("Transformer", folder)]


def _gaps(folder: Path, reads_text: bool) -> Iterator[str]:
    """What the folder lacks. The libraries would put a default in its place, such as a tokeniser with no words."""
    if any(folder.glob("*_Pooling")) and not (folder / "modules.json").is_file():
        yield "no modules.json"
    for kind, place in modules_of(folder):
        module = "" if place == folder else f" for its module {place.name}"
        if kind in WITH_WEIGHTS and not any(place.glob("*.safetensors")):
            yield f"no weights in a .safetensors file{module}, the only kind that fewword loads"
        elif kind in ("Transformer", "Pooling", "Dense") and not (place / "config.json").is_file():
            yield f"no config.json{module}"
        has_vocabulary = any(any(place.glob(name)) for name in VOCABULARIES)
        if reads_text and kind in ("Transformer", "StaticEmbedding") and not has_vocabulary:
            yield f"no tokeniser (tokenizer.json or vocab.txt){module}"


def check_whole(folder: Path, name: str, reads_text: bool = True) -> None:
    if gaps := list(_gaps(folder, reads_text)):
        raise InputError(f"{name}: has {'; and '.join(gaps)}.")


def _cached(name: str, files: dict[str, Any]) -> Path | None:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, local_files_only=True, **files))
    except OSError:
        return None


def _is_listed(snapshot: Path) -> bool:
    """Whether the cache has the hub's list of its files. Only then does `snapshot_download` notice a missing one."""
    return (snapshot.parents[1] / "trees" / f"{snapshot.name}.json").is_file()


def _download(name: str, files: dict[str, Any]) -> Path:
    from huggingface_hub import model_info, snapshot_download

    model_info(name, revision=files["revision"], timeout=HUB_TIMEOUT)  # A dry run would hide the hub's answer.
    planned = snapshot_download(name, dry_run=True, **files)
    if size := sum(file.file_size for file in planned if file.will_download):
        log.info("Downloading %s, %s MB. It is kept for the next time.", name, f"{size / 1e6:,.0f}")
    return Path(snapshot_download(name, **files))


def _why_not_downloaded(name: str, error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if status in HUB_ANSWERS:
        return f"the hub answered {status}: {HUB_ANSWERS[status]}."
    cause = str(error).strip().partition("\n")[0][:120]
    revision = f" --revision {REVISIONS[name]}" if name in REVISIONS else ""
    return (
        f"it cannot be downloaded ({cause}). Run `hf download {name}{revision}` on a machine with a network, "
        "copy its cache here, and name that folder in HF_HUB_CACHE."
    )


def _from_hub(name: str, reads_text: bool) -> Path:
    """Another program may have cached only some of a model's files. The others are fetched, of the same revision."""
    files = {"revision": REVISIONS.get(name), "allow_patterns": WANTED, "ignore_patterns": EXPORTS}
    cached = None
    try:
        cached = _cached(name, files)
        if cached and _is_listed(cached):
            return cached
        return _download(name, files | {"revision": cached.name} if cached else files)
    except Exception as error:  # The hub and its HTTP client each have errors of their own.
        cause = _why_not_downloaded(name, error)
    if cached is None:
        raise InputError(f"{name}: not a folder, and {cause}")
    gaps = list(_gaps(cached, reads_text))
    if reads_text and not any(cached.rglob("tokenizer_config.json")):
        gaps.append("no tokenizer_config.json")
    if gaps:
        raise InputError(f"{name}: its cached copy has {'; and '.join(gaps)}; and {cause}")
    return cached


def pretrained_folder(name: str, reads_text: bool = True) -> Path:
    """`name` is a folder or a name on the Hugging Face hub. A model that was downloaded before needs no network."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if name.startswith((".", "/", "~")) or name.count("/") > 1:
            raise InputError(f"{name}: no such folder.")
        folder = _from_hub(name, reads_text)
    check_whole(folder, name, reads_text)
    return folder


def encoder_files(folder: Path) -> Iterator[Path]:
    """The files that sentence-transformers reads, relative to the folder."""
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        is_export = any(map(name.match, EXPORTS))
        if any(map(name.match, WANTED)) and not (is_hidden or is_export or name == Path(MANIFEST)):
            yield name


def library_settings(folder: Path) -> dict[str, Any]:
    """What a model tells sentence-transformers: its prompts, its similarity and so on."""
    return _json_or_empty(folder / LIBRARY_SETTINGS)


def known_names(folder: Path) -> str:
    """The folder's name, or its model's if it lies in the hub's cache; and that of the model it was made from."""
    place = folder.resolve()
    own = place.parents[1].name if place.parent.name == "snapshots" else place.name
    made_from = _json_or_empty(folder / "config.json").get("_name_or_path", "")
    return f"{own} {made_from}".lower().replace("_", "-")


def _is_e5(folder: Path) -> bool:
    """By the prompts that its card quotes, or by its weights."""
    card = folder / "README.md"
    text = card.read_bytes() if card.is_file() else b""
    if re.search(rb"[\"'`]query: ", text) and re.search(rb"[\"'`]passage: ", text):
        return True
    weights = folder / "model.safetensors"
    if not weights.is_file() or weights.stat().st_size not in E5_WEIGHTS:
        return False
    with weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() in E5_WEIGHTS.values()


def card_prompts(folder: Path) -> Prompts:
    """Those that a model's card asks for, if it declares none. A fewword model has recorded its original's."""
    if any(library_settings(folder).get("prompts", {}).values()):
        return {}
    if (folder / MANIFEST).is_file():
        return read_json(folder / MANIFEST).get("facts", {}).get("card_prompts", {})
    if modules_of(folder)[0].kind == "StaticEmbedding":  # It may be named after the model that it was distilled from.
        return {}
    names = known_names(folder)
    for pattern, prompts in CARD_PROMPTS.items():
        if re.search(pattern, names):
            return prompts
    return E5_PROMPTS if _is_e5(folder) else {}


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


def check_tokeniser(tokeniser: Any, folder: Path) -> None:
    """transformers makes a tokeniser even from files that hold no word, and guesses the settings that it lacks."""
    if not hasattr(tokeniser, "backend_tokenizer"):
        raise InputError(f"{folder}: its tokeniser is not of the tokenizers library, the only kind that fewword runs.")
    if len(tokeniser) <= len(tokeniser.added_tokens_decoder) + 1:
        raise InputError(f"{folder}: its tokeniser knows no word. Copy tokenizer.json from the original model.")
    if any(folder.rglob("tokenizer_config.json")):
        return
    if "A" in tokeniser.get_vocab() and tokeniser.tokenize("A") == tokeniser.tokenize("a"):
        raise InputError(f"{folder}: has no tokenizer_config.json, without which its tokeniser would ignore case.")


def load_tokeniser(folder: Path) -> Any:
    tokeniser = from_pretrained(hub_library().AutoTokenizer, str(folder))
    check_tokeniser(tokeniser, folder)
    return tokeniser


def text_encoder_config(folder: Path) -> Any:
    config = from_pretrained(hub_library().AutoConfig, str(folder))
    if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
        raise InputError(f"{folder}: not a text encoder. Try {FOR_ENGLISH.reader}.")
    return config


def sentence_transformer(folder: Path) -> Any:
    """The model as sentence-transformers loads it. A plain transformer gets the mean of its states."""
    hub_library()
    from sentence_transformers import SentenceTransformer

    options: dict[str, Any] = {
        "local_files_only": True,
        "trust_remote_code": False,
        "model_kwargs": {"dtype": "float32"},
    }
    return SentenceTransformer(str(folder), device="cpu", **options)
