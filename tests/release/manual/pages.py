"""Reads the manual: its pages, their examples, and the names that their prose gives."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
IN_BACKTICKS = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class Block:
    language: str
    code: str

    def commands(self):
        """The words of each line of a shell block."""
        lines = self.code.replace("\\\n", " ").splitlines()
        return [shlex.split(line, comments=True) for line in lines]


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def name(self):
        return self.path.name

    @property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def prose(self):
        return FENCED.sub("", self.text)

    def blocks(self, *languages):
        """Those in the given languages, or else all."""
        blocks = [Block(language, code) for language, code in FENCED.findall(self.text)]
        return [block for block in blocks if block.language in languages or not languages]

    def names(self):
        """Everything that the prose puts in backticks."""
        return IN_BACKTICKS.findall(" ".join(self.prose.split()))

    def names_after(self, phrase):
        """The names in backticks from `phrase` to the end of its sentence or table row."""
        words = r"\s+".join(map(re.escape, phrase.split()))
        (rest,) = re.findall(words + r"(.*?)(?:\.\s|\|\n)", self.prose, re.DOTALL)
        names = set(IN_BACKTICKS.findall(rest))
        assert names, f"{self.name} names nothing after {phrase!r}"
        return names


PAGES = {path.name: Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
