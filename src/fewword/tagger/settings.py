"""The parameters of the tagger's stages. `params.yaml` explains each one."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from fewword.settings import PresetSettings, Settings
from fewword.text.sentence_splitting import IngestSettings

LINEAR_STEPS = 500
PAPER_EPOCHS = 200  # at most; its stopping rule ends training far sooner
NO_ENCODER = "none"


class Columns(IngestSettings):
    """How to read labelled files. What is left out is found from the files."""

    label_columns: list[str] = Field(default_factory=list)
    positive: list[str] = Field(default_factory=list)

    @field_validator("label_columns", "positive", mode="before")
    @classmethod
    def _as_names(cls, value: Any) -> list[str]:
        """Take one name or several. `1` and `true` are names too."""
        if isinstance(value, list | tuple):
            return [str(each) for each in value]
        return [] if value is None else [str(value)]


class TaggerSettings(PresetSettings):
    PAPER: ClassVar[dict[str, Any]] = {
        "objective": "attention",
        "head": "published",
        "word_width": 300,
        "letter_width": 100,
        "lstm_width": 300,
        "hidden": 200,
        "batch_size": 32,
        "learning_rate": 1.0,
    }

    objective: Literal["noisy-or", "attention", "tokens"] = "noisy-or"
    token_loss_weight: float = Field(default=0.01, ge=0)
    attention_power: float = Field(default=1.0, gt=0)
    members: int = Field(default=1, ge=1)
    encoder: str | None = None
    tune_encoder: bool = False
    head: Literal["linear", "lstm", "published"] = "linear"
    word_width: int = Field(default=32, ge=1)
    letter_width: int = Field(default=48, ge=1)
    lstm_width: int = Field(default=64, ge=1)
    hidden: int = Field(default=128, ge=2)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    batch_size: int | None = Field(default=None, ge=1)
    learning_rate: float = Field(default=0.002, gt=0)

    @field_validator("encoder")
    @classmethod
    def _none_is_no_encoder(cls, name: str | None) -> str | None:
        return None if name == NO_ENCODER else name

    @model_validator(mode="after")
    def _published_has_its_own_parts(self) -> Self:
        if self.encoder and (self.preset or self.is_published):
            raise ValueError("the paper's model has no encoder; give it vectors instead")
        if self.is_published and self.objective != "attention":
            raise ValueError("the head `published` needs the objective `attention`")
        return self

    @property
    def is_published(self) -> bool:
        return self.head == "published"

    @property
    def is_linear(self) -> bool:
        """The linear heads need an encoder, and have no other objective."""
        return bool(self.encoder) and self.head == "linear" and self.objective == "noisy-or"

    def batch_size_and_steps(self, rows: int) -> tuple[int, int]:
        """Unless they are set, training makes about seven passes over the rows. The LSTM makes fewer beyond 20,000."""
        if self.is_linear:
            size = self.batch_size or 128
            return size, self.steps or max(round(7 * rows / size), LINEAR_STEPS)
        size = self.batch_size or (32 if rows < 4_000 else 64)
        passes = PAPER_EPOCHS if self.is_published else min(max(140_000 / rows, 2), 7)
        return size, self.steps or max(round(passes * rows / size), 100)


class TaggerParams(TaggerSettings):
    objective: Literal["noisy-or", "attention"] = "noisy-or"
    columns: Columns = Field(default_factory=Columns)
    words_model: str | None = None


class EvaluateTaggerSettings(Settings):
    trained_baselines: bool = True
