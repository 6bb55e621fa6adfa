"""What every reader of documents gives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fewword.errors import InputError


class Unreadable(InputError):
    """One file cannot be read. Its `fault` is a word or two for the tally."""

    def __init__(self, name: str, fault: str, detail: str) -> None:
        super().__init__(f"{name}: {fault}: {detail}.")
        self.fault = fault


class Block(NamedTuple):
    """A paragraph, a heading, an item of a list or a row of a table."""

    text: str
    page: int | None = None  # or slide, from 1
    is_heading: bool = False


@dataclass
class Document:
    blocks: list[Block]
    title: str = ""
    columns: dict[str, Any] = field(default_factory=dict)  # such as an e-mail's sender

    def sections(self) -> list[dict[str, Any]]:
        """Runs of blocks on one `page` and under one `heading`, each as a `text`. A heading stays with what follows."""
        sections: list[dict[str, Any]] = []
        heading = None
        follows_heading = False
        for block in self.blocks:
            is_new_page = not sections or block.page != sections[-1]["page"]
            if block.is_heading:
                heading = block.text
            elif is_new_page and block.page:
                heading = None
            if is_new_page or (block.is_heading and not follows_heading):
                sections.append({"lines": [], "page": block.page})
            sections[-1]["lines"].append(block.text)
            sections[-1]["heading"] = heading
            follows_heading = block.is_heading
        return [{"text": "\n".join(each.pop("lines")), **each} for each in sections]
