"""Raw text to the token store, beside gensim. Its reader uses one thread, so ours gets one too."""

import tempfile
from pathlib import Path

from benchmarks.speed.measuring import job, race, versus, write_tables
from fewword.errors import Tally
from fewword.formats.input_files import sources
from fewword.formats.paragraphs import read_paragraphs
from fewword.workspace.layout import Workspace


def write_plain_text(corpus: Path, out: Path) -> None:
    """A paragraph on each line, which both fewword and gensim can read."""
    with out.open("w", encoding="utf-8") as plain:
        for source in sources([corpus]):
            plain.writelines(f"{paragraph.text}\n" for paragraph in read_paragraphs(source, Tally()))


def run(workspace: Workspace, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "corpus.txt")
        write_plain_text(workspace.text, text)
        ours, theirs = race([job("our_store", text), job("gensim_dictionary", text)], rounds=3, threads=1)
        work = f"{text.stat().st_size / 1e6:.0f} MB of raw text to the token store"
    write_tables(out, [versus(work, ours, "`simple_preprocess` and `Dictionary`", theirs)])
