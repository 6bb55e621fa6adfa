"""The table of the kinds of model. A kind is a row here, and a file of the same name in `workspace/kinds/`."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from fewword.errors import InputError


@dataclass(frozen=True)
class Kind:
    public_class: str  # It is named from below the package, which a registered model imports under another name.
    predicts: Literal[
        "infer", "tag", "encode", "mark", "search"
    ]  # The method that answers requests to a registered model.
    learns_from: tuple[str, ...]  # While these folders of data/ are empty, it learns from the sample.
    sections: tuple[str, ...]  # The parts of params.yaml that shape the model.
    last_data_stage: str | None  # Its own stages can start after this one.
    stages: tuple[str, ...]  # Its own stages, in the order in which they run.
    final_stage: str  # The stage whose output holds the finished model.
    publishes: str | None = None  # If retraining publishes its champion, this is the key in the run's summary.
    pins_space: bool = False  # Consumers hold its vectors, so only a requested refresh may move them.
    has_training_loop: bool = True  # It keeps checkpoints, so other processes can train it ahead of its stage.
    needs_encoder: bool = False  # It is switched off until params.yaml names an encoder for it.
    follows_data: bool = False  # It must be fresh, so it runs first, and is promoted unless it is clearly worse.
    needs_kind: str | None = None  # That kind's stages must run before its own.

    @property
    def gives_vectors(self) -> bool:
        return self.predicts in ("infer", "encode")


KINDS = {
    "words": Kind(
        public_class="words.api:WordModel",
        predicts="infer",
        learns_from=("text",),
        sections=("ingest", "vectors", "episodes", "contexts", "train_words", "adapt_words"),
        last_data_stage="contexts",
        stages=("train-words", "adapt-words", "evaluate-words", "report-words", "register-words", "extend"),
        final_stage="adapt-words",
        publishes="published",
        pins_space=True,
    ),
    "tagger": Kind(
        public_class="tagger.api:Tagger",
        predicts="tag",
        learns_from=("labelled",),
        sections=("ingest", "vectors", "train_tagger"),
        last_data_stage="vectors",
        stages=("train-tagger", "evaluate-tagger", "report-tagger", "register-tagger"),
        final_stage="train-tagger",
    ),
    "sentences": Kind(
        public_class="sentences.api:SentenceEncoder",
        predicts="encode",
        learns_from=("text",),
        sections=("ingest", "vectors", "train_sentences"),
        last_data_stage="vectors",
        stages=("train-sentences", "evaluate-sentences", "report-sentences", "register-sentences"),
        final_stage="train-sentences",
    ),
    "tokens": Kind(
        public_class="tokens.api:ExtendedEncoder",
        predicts="encode",
        learns_from=("text", "domain"),
        sections=("ingest", "train_tokens"),
        last_data_stage="ingest",
        stages=("train-tokens", "evaluate-tokens", "report-tokens", "register-tokens"),
        final_stage="train-tokens",
        publishes="published_encoder",
        has_training_loop=False,
        needs_encoder=True,
    ),
    "glossary": Kind(
        public_class="glossary.api:Glossary",
        predicts="mark",
        learns_from=("documents", "text", "domain"),
        sections=("ingest", "documents", "train_glossary"),
        last_data_stage=None,
        stages=("documents", "train-glossary", "evaluate-glossary", "report-glossary", "register-glossary"),
        final_stage="train-glossary",
        publishes="published_synonyms",
        has_training_loop=False,
        follows_data=True,
    ),
    "index": Kind(
        public_class="search.api:SearchIndex",
        predicts="search",
        learns_from=("documents",),
        sections=("documents", "train_index"),
        last_data_stage=None,
        stages=("train-index", "evaluate-index", "report-index", "register-index"),
        final_stage="train-index",
        has_training_loop=False,
        follows_data=True,
        needs_kind="glossary",
    ),
}
KIND_OF_STAGE = {stage: name for name, kind in KINDS.items() for stage in kind.stages}


def kind_in(folder: Path) -> Any:
    from fewword.search.folder import standing_index
    from fewword.storage.model_folder import kind_of

    return "index" if standing_index(folder) else kind_of(folder)


def open_any(folder: Path) -> Any:
    """The model in a folder, as an instance of its public class."""
    from fewword.storage.model_folder import registered_version  # `--help` must not wait for numpy.

    kind = kind_in(folder)
    if kind not in list(KINDS):
        raise InputError(f"{folder}: this fewword knows no model of the kind {kind!r}. Upgrade fewword.")
    model = resolve_name(f"{__package__}.{KINDS[kind].public_class}").open(folder)
    model.version = registered_version(folder)
    return model


def manifest_of(folder: Path) -> dict[str, Any]:
    """Of a model or an index, as it is stored."""
    from fewword.formats.atomic_output import read_json
    from fewword.search import folder as index
    from fewword.storage.digests import MANIFEST

    return read_json(folder / (index.MANIFEST if (folder / index.MANIFEST).is_file() else MANIFEST))


def card_of(folder: Path) -> str:
    """An index has none."""
    from fewword.storage.digests import CARD

    return (folder / CARD).read_text("utf-8") if (folder / CARD).is_file() else f"# fewword {kind_in(folder)}\n"
