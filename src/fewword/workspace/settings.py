"""The parameters of the gate, the registry, retraining and the machines. `params.yaml` explains each one."""

from typing import Literal

from pydantic import Field

from fewword.settings import Settings


class GateSettings(Settings):
    promote: Literal["auto", "manual"] = "auto"
    seed_noise: float | None = Field(default=None, ge=0)
    noise_seeds: int = Field(default=2, ge=1)


class EncoderGateSettings(GateSettings):
    promote: Literal["auto", "manual"] = "manual"


class RegistrySettings(Settings):
    prefix: str = Field(default="", pattern=r"^[A-Za-z0-9_.-]*$")


class RetrainSettings(Settings):
    settle_seconds: float = Field(default=30.0, ge=0)
    patience_minutes: float = Field(default=60.0, gt=0)
    publish_to: str = Field(default="published", min_length=1)
    keep_published: bool = True
    push: bool = True


class ComputeSettings(Settings):
    checkpoint_seconds: float = Field(default=60.0, ge=0)
    engine: Literal["local", "ray"] = "local"
    ray_address: str | None = None
    ray_workers: int = Field(default=2, ge=1)
    processes: int = Field(default=1, ge=1)
    torchrun_options: list[str] = Field(default_factory=list)
