"""The one error type for bad input, and the tally of what was left out."""

from collections import Counter
from dataclasses import dataclass, field


class InputError(ValueError):
    """Something is wrong with what the user gave. The message says where, why and what to do."""


@dataclass
class Tally:
    """What was kept, and what was dropped or repaired, by reason."""

    kept: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)

    def as_dict(self) -> dict[str, dict[str, int]]:
        return {name: dict(sorted((+counts).items())) for name, counts in vars(self).items()}

    def __str__(self) -> str:
        return "; ".join(
            f"{name} " + ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
            for name, counts in self.as_dict().items()
            if counts
        )
