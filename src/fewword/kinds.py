"""The table of the kinds of model. Reading it imports none of them."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fewword.errors import InputError
from fewword.storage.model_folder import kind_of, registered_version


@dataclass(frozen=True)
class Kind:
    public_class: str
    learns_from: tuple[str, ...]  # The folders of data/ for which the sample stands in while they are empty.
    sections: tuple[str, ...]  # The parts of params.yaml that shape the model.
    last_data_stage: str  # Its own stages can start after this one.
    stages: tuple[str, ...]  # Its own stages, in the order in which they run.
    final_stage: str  # The one whose output holds the finished model.
    gives_vectors: bool = False  # Consumers index what it gives, so they must hear of a new space.
    is_published: bool = False  # Its champion writes the published vector file, so it must stay in its space.
    has_training_loop: bool = True  # It keeps checkpoints, so other processes can train it ahead of its stage.


KINDS = {
    "words": Kind(
        public_class="fewword.words.api:WordModel",
        learns_from=("text",),
        sections=("ingest", "vectors", "episodes", "contexts", "train_words", "adapt_words"),
        last_data_stage="contexts",
        stages=("train-words", "adapt-words", "evaluate-words", "report-words", "register-words"),
        final_stage="adapt-words",
        gives_vectors=True,
        is_published=True,
    ),
    "tagger": Kind(
        public_class="fewword.tagger.api:Tagger",
        learns_from=("labelled",),
        sections=("ingest", "vectors", "train_tagger"),
        last_data_stage="vectors",
        stages=("train-tagger", "evaluate-tagger", "report-tagger", "register-tagger"),
        final_stage="train-tagger",
    ),
    "sentences": Kind(
        public_class="fewword.sentences.api:SentenceEncoder",
        learns_from=("text",),
        sections=("ingest", "vectors", "train_sentences"),
        last_data_stage="vectors",
        stages=("train-sentences", "evaluate-sentences", "report-sentences", "register-sentences"),
        final_stage="train-sentences",
        gives_vectors=True,
    ),
    "tokens": Kind(
        public_class="fewword.new_tokens.api:ExtendedEncoder",
        learns_from=("text", "domain"),
        sections=("ingest", "train_tokens"),
        last_data_stage="ingest",
        stages=("train-tokens", "evaluate-tokens", "report-tokens", "register-tokens"),
        final_stage="train-tokens",
        gives_vectors=True,
        has_training_loop=False,
    ),
}
KIND_OF_STAGE = {stage: name for name, kind in KINDS.items() for stage in kind.stages}


def open_any(folder: Path) -> Any:
    """The model in a folder, as an instance of its public class."""
    kind = kind_of(folder)
    if kind not in list(KINDS):
        raise InputError(f"{folder}: this fewword knows no model of the kind {kind!r}. Upgrade fewword.")
    model = resolve_name(KINDS[kind].public_class).open(folder)
    model.version = registered_version(folder)
    return model
