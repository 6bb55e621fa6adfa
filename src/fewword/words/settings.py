"""The parameters of the words and tokens stages. `params.yaml` explains each one."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from fewword.settings import PresetSettings, Settings


class TrainSettings(PresetSettings):
    PAPER: ClassVar[dict[str, Any]] = {
        "architecture": "published",
        "layers": 2,
        "heads": 10,
        "loss": "cosine",
        "frequency_power": 0.0,
        "batch_size": 128,
        "learning_rate": 1e-3,
        "weight_decay": 0.0,
        "placement": False,
    }

    architecture: Literal["narrow", "published", "paper"] = "narrow"
    window: int = Field(default=12, ge=3, le=100)
    width: int = Field(default=48, ge=2)
    layers: int = Field(default=0, ge=0)
    heads: int = Field(default=3, ge=1)
    hidden: int = Field(default=384, ge=1)
    spelling: bool = True
    encoder: str | None = Field(default=None, min_length=1)
    placement: bool = True
    loss: Literal["contrastive", "cosine"] = "contrastive"
    negatives: int = Field(default=2_048, ge=1)
    sharpness: float = Field(default=27.0, gt=0)
    frequency_power: float = Field(default=0.5, ge=0, le=1)
    fresh_finish: float = Field(default=0.15, ge=0, le=1)
    batch_size: int = Field(default=512, ge=2)
    learning_rate: float = Field(default=0.003, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.architecture == "narrow" and self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


class AdaptSettings(Settings):
    method: Literal["maml", "fine-tune"] = "fine-tune"
    steps: int = Field(default=300, ge=0)
    minutes: float | None = Field(default=None, gt=0)
    meta_batches: int = Field(default=16, ge=1)
    adam_steps: int = Field(default=4, ge=1)
    adam_rate: float = Field(default=5e-4, gt=0)
    inner_steps: int = Field(default=1, ge=1)
    inner_rate: float = Field(default=0.01, gt=0)
    learning_rate: float = Field(default=0.001, gt=0)
    second_order: bool = False
    batch_size: int = Field(default=128, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="before")
    @classmethod
    def _second_order_means_maml(cls, values: Any) -> Any:
        is_second_order = isinstance(values, dict) and values.get("second_order")
        return {"method": "maml"} | values if is_second_order else values


class EvaluateSettings(Settings):
    split: Literal["dev", "test"] = "test"


class WordFilters(Settings):
    min_count: int = Field(default=2, ge=1)
    exclude: str | None = None
    max_words: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @field_validator("exclude")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        return pattern


class ExtendSettings(WordFilters):
    max_contexts: int = Field(default=1_000, ge=1)
    min_confidence: float = Field(default=0.0, ge=0, le=1)


class TokenSettings(WordFilters):
    encoder: str | None = Field(default=None, min_length=1)
    reader: str | None = Field(default=None, min_length=1)
    steps: int = Field(default=12, ge=1)
    minutes: float | None = Field(default=None, gt=0)
