"""The parameters of the tokens stages. `params.yaml` explains each one."""

from pydantic import Field

from fewword.words.settings import WordFilters


class TokenSettings(WordFilters):
    encoder: str | None = Field(default=None, min_length=1)
    reader: str | None = Field(default=None, min_length=1)
    steps: int = Field(default=16, ge=1)
    minutes: float | None = Field(default=None, gt=0)
