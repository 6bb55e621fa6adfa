"""`params.yaml`, validated whole before any work, and what the other YAML files of a workspace say."""

import os
from copy import deepcopy
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator
from ruamel.yaml import YAML, YAMLError

from fewword.environment import DEVICE
from fewword.errors import InputError
from fewword.kinds import KINDS
from fewword.sentences.settings import EncoderParams, EvaluateEncoderSettings
from fewword.settings import Settings
from fewword.storage.migrations import current_params
from fewword.tagger.settings import EvaluateTaggerSettings, TaggerParams
from fewword.text.languages import Language
from fewword.text.sentence_splitting import IngestSettings
from fewword.vectors.skipgram import VectorSettings
from fewword.words.data.episodes import ContextSettings, EpisodeSettings
from fewword.words.settings import AdaptSettings, EvaluateSettings, ExtendSettings, TokenSettings, TrainSettings
from fewword.workspace.layout import Workspace

TEMPLATE = Path(str(resources.files(__package__))) / "template"


class GateSettings(Settings):
    promote: Literal["auto", "manual"] = "auto"
    seed_noise: float | None = Field(default=None, ge=0)
    noise_seeds: int = Field(default=2, ge=1)


class EncoderGateSettings(GateSettings):
    promote: Literal["auto", "manual"] = "manual"


class FreshGateSettings(Settings):
    promote: Literal["auto", "manual"] = "auto"


class IndexGateSettings(FreshGateSettings):
    most_removed: float = Field(default=0.2, ge=0, le=1)


class DocumentSettings(Settings):
    language: Language | None = None
    id_column: str | None = None
    text_columns: list[str] = Field(default_factory=list)
    encoding: str | None = None
    sheet: str | None = None

    @property
    def reading(self) -> IngestSettings:
        return IngestSettings(language=self.language, encoding=self.encoding, sheet=self.sheet)


class GlossarySettings(Settings):
    pretrained: bool | None = None
    other_words: int = Field(default=2_000_000, ge=0)


class IndexSettings(Settings):
    encoder: str | None = None


class RegistrySettings(Settings):
    prefix: str = Field(default="", pattern=r"^[A-Za-z0-9_.-]*$")


class RetrainSettings(Settings):
    settle_seconds: float = Field(default=30.0, ge=0)
    patience_minutes: float = Field(default=60.0, gt=0)
    publish_to: str = Field(default="published", min_length=1)
    keep_published: bool = True
    push: bool = True
    notify: str | None = Field(default=None, pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")


class ComputeSettings(Settings):
    checkpoint_seconds: float = Field(default=60.0, ge=0)
    device: str | None = Field(default=None, pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    engine: Literal["local", "ray"] = "local"
    ray_address: str | None = None
    ray_workers: int = Field(default=2, ge=1)
    processes: int = Field(default=1, ge=1)
    torchrun_options: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _ray_chooses_the_gpu(self) -> Self:
        if self.engine == "ray" and ":" in (self.device or ""):
            raise ValueError("Ray gives each task a GPU of its own choice; set device to cuda")
        return self


class Params(Settings):
    """A section for each stage that has parameters, under the stage's name; and three that belong to no stage."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    ingest: IngestSettings = Field(default_factory=IngestSettings)
    vectors: VectorSettings = Field(default_factory=VectorSettings)
    episodes: EpisodeSettings = Field(default_factory=EpisodeSettings)
    contexts: ContextSettings = Field(default_factory=ContextSettings)
    train_words: TrainSettings = Field(default_factory=TrainSettings)
    adapt_words: AdaptSettings = Field(default_factory=AdaptSettings)
    evaluate_words: EvaluateSettings = Field(default_factory=EvaluateSettings)
    extend: ExtendSettings = Field(default_factory=ExtendSettings)
    train_tagger: TaggerParams = Field(default_factory=TaggerParams)
    evaluate_tagger: EvaluateTaggerSettings = Field(default_factory=EvaluateTaggerSettings)
    train_sentences: EncoderParams = Field(default_factory=EncoderParams)
    evaluate_sentences: EvaluateEncoderSettings = Field(default_factory=EvaluateEncoderSettings)
    train_tokens: TokenSettings = Field(default_factory=TokenSettings)
    documents: DocumentSettings = Field(default_factory=DocumentSettings)
    train_glossary: GlossarySettings = Field(default_factory=GlossarySettings)
    train_index: IndexSettings = Field(default_factory=IndexSettings)
    register_words: GateSettings = Field(default_factory=GateSettings)
    register_tagger: GateSettings = Field(default_factory=GateSettings)
    register_sentences: EncoderGateSettings = Field(default_factory=EncoderGateSettings)
    register_tokens: GateSettings = Field(default_factory=GateSettings)
    register_glossary: FreshGateSettings = Field(default_factory=FreshGateSettings)
    register_index: IndexGateSettings = Field(default_factory=IndexGateSettings)
    registry: RegistrySettings = Field(default_factory=RegistrySettings)
    retrain: RetrainSettings = Field(default_factory=RetrainSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)

    def gate(self, kind: str) -> GateSettings:
        return getattr(self, f"register_{kind}")

    def training(self, kind: str) -> TrainSettings | TaggerParams | EncoderParams | TokenSettings:
        return getattr(self, f"train_{kind}")

    def is_switched_off(self, kind: str) -> bool:
        """A workspace downloads no encoder unless one is named."""
        return KINDS[kind].needs_encoder and self.training(kind).encoder is None

    def name_of(self, kind: str) -> str:
        """The name under which a model is registered."""
        return self.registry.prefix + kind


@lru_cache(16)
def _parsed(content: bytes) -> Any:
    """A run reads the same few files many times."""
    return YAML(typ="safe", pure=True).load(content)


def read_yaml(path: Path) -> Any:
    """YAML 1.2, as DVC reads it: `1e-5` is a number."""
    try:
        return deepcopy(_parsed(path.read_bytes()))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. `fewword init {path.parent}` restores it.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{place}: not valid YAML ({getattr(error, 'problem', 'not text')}).") from None


def stages_in(workspace: Workspace) -> dict[str, Any]:
    return read_yaml(workspace.root / "dvc.yaml")["stages"]


def dependencies(workspace: Workspace, stage: str) -> list[Path]:
    return [workspace.root / path for path in stages_in(workspace).get(stage, {}).get("deps", [])]


def publish_folder(workspace: Workspace, params: Params) -> Path:
    folder = (workspace.root / Path(params.retrain.publish_to).expanduser()).resolve()
    if folder == workspace.root or any(folder.is_relative_to(workspace.root / name) for name in ("data", "outputs")):
        place = f"{workspace.root / 'params.yaml'}: retrain.publish_to"
        raise InputError(f"{place}: choose a folder of its own, outside data/ and outputs/.")
    return folder


def outdated_stages(workspace: Workspace) -> list[str]:
    """The stages that this version has changed or added. Those of a later version are refused."""
    path = workspace.root / "revisions.yaml"
    theirs = read_yaml(path)
    ours = read_yaml(TEMPLATE / "revisions.yaml")
    if not isinstance(theirs, dict) or not all(isinstance(number, int) for number in theirs.values()):
        raise InputError(f"{path}: damaged. Run `fewword init {workspace.root} --upgrade`.")
    if any(number > ours.get(stage, -1) for stage, number in theirs.items()):
        raise InputError(f"{path}: these stages are from a later version of fewword. Upgrade fewword.")
    return [stage for stage, number in ours.items() if theirs.get(stage, 0) < number]


def load_params(workspace: Workspace) -> Params:
    outdated_stages(workspace)
    path = workspace.root / "params.yaml"
    return Params.parse(current_params(read_yaml(path)), str(path))


def open_workspace() -> tuple[Workspace, Params]:
    """The workspace around the current folder, ready for work. Call this before importing MLflow or Prefect."""
    workspace = Workspace.at(Path.cwd())
    params = load_params(workspace)
    workspace.activate()
    if params.compute.device:
        os.environ[DEVICE] = params.compute.device
    return workspace, params
