"""What the three public model classes have in common."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import Generic, Self, TypeVar

Predictor = TypeVar("Predictor")


class Model(ABC, Generic[Predictor]):
    """Code outside a model's own package reaches the model through its subclass of this, never through a predictor."""

    version: str | None = None  # in the registry, if it came from there

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @classmethod
    @abstractmethod
    def open(cls, folder: Path) -> Self:
        """Read a model folder of this kind."""

    @abstractmethod
    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model as the folder `folder`, which appears whole or not at all."""

    @property
    @abstractmethod
    def space_id(self) -> str | None:
        """Equal for two models whose vectors can be compared."""

    @property
    def requirements(self) -> list[str]:
        """The packages that must be installed to open this model and use it."""
        return ["numpy", "polars", "pydantic", "pystemmer", "safetensors", "scipy", "sentencex", "torch", "tqdm"]
