"""The parameters of the sentence encoder's stages. `params.yaml` explains each one."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from fewword.settings import PresetSettings, Settings

FEWEST_STEPS = 30
MOST_STEPS = 3_000
PASSES = 3
PAPER_PASSES = 5


class EncoderSettings(PresetSettings):
    PAPER: ClassVar[dict[str, Any]] = {
        "objective": "decode",
        "directions": "combine",
        "pooling": "last",
        "join_words": False,
        "word_width": 620,
        "width": 2_400,
        "softmax": "full",
        "run_length": 2,  # With these, a batch of 384 sentences is the paper's 128 triples.
        "optimiser": "adam",
        "learning_rate": 2e-4,
        "learned_share": 1.0,
    }

    objective: Literal["contrastive", "decode"] = "contrastive"
    directions: Literal["uni", "bi", "combine"] = "bi"
    pooling: Literal["max", "last"] = "max"
    join_words: bool = True
    word_width: int | None = Field(default=None, ge=1)
    width: int = Field(default=512, ge=2)
    vocabulary: int = Field(default=20_000, ge=10)
    max_tokens: int = Field(default=30, ge=2)
    expansion: bool = True
    softmax: Literal["adaptive", "full"] = "adaptive"
    sharpness: float = Field(default=12.0, gt=0)
    batch_size: int = Field(default=384, ge=2)
    run_length: int = Field(default=16, ge=1)
    optimiser: Literal["muon", "adam"] = "muon"
    learning_rate: float = Field(default=0.003, gt=0)
    learned_share: float = Field(default=0.6, gt=0, le=1)

    @model_validator(mode="after")
    def _two_directions_share_the_width(self) -> Self:
        if self.directions != "uni" and self.width % 2:
            raise ValueError(f"width ({self.width}) must be even, to be shared by two directions")
        return self

    @property
    def keeps_decoder(self) -> bool:
        """A decoder fits the encoder only as training left it."""
        return self.objective == "decode" and self.learned_share == 1

    def steps_for(self, pairs: int) -> int:
        if self.preset:
            return self.steps or max(PAPER_PASSES * pairs // self.batch_size, FEWEST_STEPS)
        return self.steps or min(max(PASSES * pairs // self.batch_size, FEWEST_STEPS), MOST_STEPS)


class EncoderParams(EncoderSettings):
    steps: int | None = Field(default=None, ge=0)  # 0 skips the stage
    words_model: str | None = None
    encoder: str | None = None

    @model_validator(mode="after")
    def _preset_has_no_encoder(self) -> Self:
        if self.preset and self.encoder:
            raise ValueError("the paper's model starts from no pretrained encoder")
        return self


class EvaluateEncoderSettings(Settings):
    split: Literal["dev", "test"] = "test"
