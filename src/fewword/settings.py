"""The base of every parameter class: typed, strict and frozen."""

import difflib
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fewword.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, where: str, strict: bool = True) -> Self:
        """Validate `values`, or raise one line that names `where`, the key and the cause."""
        try:
            return cls.model_validate(values, strict=None if strict else False)
        except ValidationError as error:
            problem = error.errors()[0]
            place = [str(part) for part in problem["loc"]]
            if problem["type"] == "extra_forbidden":
                known = cls._keys_under(place[:-1])
                close = difflib.get_close_matches(place[-1], known, n=1)
                cause = "unknown key; " + (f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}")
            else:
                cause = problem["msg"].removeprefix("Value error, ")
                cause = cause[0].lower() + cause[1:]
                if not isinstance(problem["input"], dict):
                    cause += f", found {problem['input']!r:.80}"
            raise InputError(": ".join(filter(None, [where, ".".join(place), cause]))) from None

    @classmethod
    def _keys_under(cls, place: list[str]) -> list[str]:
        fields: dict[str, Any] = {field.alias or name: field.annotation for name, field in cls.model_fields.items()}
        return fields[place[0]]._keys_under(place[1:]) if place else list(fields)


class TrainingBudget(Settings):
    steps: int | None = Field(default=None, ge=1)
    minutes: float | None = Field(default=None, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**32)


class PresetSettings(TrainingBudget):
    """The settings of a model that a paper describes."""

    PAPER: ClassVar[dict[str, Any]]
    preset: Literal["paper"] | None = None

    def with_preset(self) -> Self:
        """Each setting that is at its default takes the paper's value. Call it once: a model stores the result."""
        if self.preset is None:
            return self
        fields = type(self).model_fields
        untouched = {key: value for key, value in self.PAPER.items() if getattr(self, key) == fields[key].default}
        return self.parse(self.model_dump() | untouched, "the paper's preset")
