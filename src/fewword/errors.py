"""The one error type for bad input, and the tally of what was left out."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

NEARLY_FULL = 10_000_000  # bytes


class InputError(ValueError):
    """Something is wrong with what the user gave. The message says where, why and what to do."""


class PassingFault(InputError):
    """A server or a remote did not answer, so the same step may succeed a little later."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, the one that it was raised from, and so on."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def lost_mlflow_request(error: BaseException) -> str | None:
    """MLflow reports a dropped connection as an internal error. Only its message tells the two apart."""
    found = re.search(r"API request to \S+ failed", str(error))
    return found[0] if found and type(error).__module__.startswith("mlflow") else None


def passing_fault(error: BaseException) -> str | None:
    """One line for a full disk or a lost server, whichever library met it. None for any other error."""
    for cause in causes(error):
        said = " ".join(str(cause).split())
        if found := re.search(r"No space left on device|disk is full|Disk quota exceeded|File too large", said):
            place = getattr(cause, "filename", None) or Path.cwd()
            return f"{place}: cannot write: {found[0].lower()}. Make room and run again; nothing is lost."
        if type(cause).__name__ == "PrefectHTTPStatusError" and said.startswith("Server error"):
            if shutil.disk_usage(Path.cwd()).free < NEARLY_FULL:  # The server keeps the cause to itself.
                return f"{Path.cwd()}: the disk is full, and Prefect cannot write. Make room and run again."
            return f"Prefect: {said.partition(' - ')[0]}. See the server's log, and run again; nothing is lost."
        if request := lost_mlflow_request(cause):
            return f"MLflow: the {request}. Run again when the server is back; nothing is lost."
    return None


@dataclass
class Tally:
    """What was kept, and what was dropped or repaired, by reason."""

    kept: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)  # the message about each file that could not be read

    def add(self, other: "Tally") -> None:
        for name, counts in vars(other).items():
            getattr(self, name).update(counts)

    def as_dict(self) -> dict[str, dict[str, int]]:
        by_reason = {"kept": self.kept, "dropped": self.dropped, "repaired": self.repaired}
        return {name: dict(sorted((+counts).items())) for name, counts in by_reason.items()}

    def __str__(self) -> str:
        return "; ".join(
            f"{name} " + ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
            for name, counts in self.as_dict().items()
            if counts
        )
