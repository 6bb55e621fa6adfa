"""The whole command, on a million words of Wikipedia and on ten million."""

import tempfile
from pathlib import Path

from benchmarks.speed.measuring import fewword, measure, write_tables
from fewword.errors import Tally
from fewword.formats.input_files import sources
from fewword.formats.paragraphs import read_paragraphs
from fewword.workspace.layout import Workspace

SIZES = (1_000_000, 10_000_000)


def _write_first_words(corpus: Path, most: int, path: Path) -> int:
    """Whole paragraphs, until there are so many words. Gives their number."""
    paragraphs = (paragraph.text for source in sources([corpus]) for paragraph in read_paragraphs(source, Tally()))
    words = 0
    with path.open("w", encoding="utf-8") as file:
        while words < most and (text := next(paragraphs, None)) is not None:
            file.write(f"{text}\n")
            words += len(text.split())
    return words


def run(workspace: Workspace, out: Path) -> None:
    rows = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            text = Path(folder, "corpus.txt")
            words = _write_first_words(workspace.text / "wikipedia", size, text)
            cost = measure(fewword("words", "glossary", text, "--out", Path(folder, "glossary")))
        memory = f"{cost.private_bytes / 1e9:.1f} GB"
        rows.append({"words": f"{words:,}", "time": f"{cost.seconds:.0f} s", "private memory": memory})
    write_tables(out, rows)
