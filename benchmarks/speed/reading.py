"""Text and vector files beside gensim. Its readers use one thread, so ours get one too."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speed.measuring import job, race, versus, write_tables
from fewword.errors import Tally
from fewword.formats.documents import read_paragraphs
from fewword.formats.opening import sources
from fewword.vectors.files import write_vectors
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.layout import Workspace

WORDS, DIMENSIONS = 400_000, 300


def run(workspace: Workspace, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text, file = Path(folder, "corpus.txt"), Path(folder, "vectors.txt")
        with text.open("w", encoding="utf-8") as plain:  # a paragraph on each line, which both can read
            for source in sources([workspace.text]):
                plain.writelines(f"{paragraph.text}\n" for paragraph in read_paragraphs(source, Tally()))
        ours, theirs = race([job("our_store", text), job("gensim_dictionary", text)], rounds=3, threads=1)
        work = f"{text.stat().st_size / 1e6:.0f} MB of raw text to the token store"
        rows = [versus(work, ours, "`simple_preprocess` and `Dictionary`", theirs)]

        matrix = np.random.default_rng(0).normal(0, 0.4, (WORDS, DIMENSIONS)).round(5).astype(np.float32)  # as GloVe's
        write_vectors(file, Vectors([f"word{number}" for number in range(WORDS)], matrix))
        ours, theirs = race([job("our_vectors", file), job("gensim_vectors", file)], rounds=3, threads=1)
        rows.append(versus(f"Loading {WORDS:,} × {DIMENSIONS} text vectors", ours, "`load_word2vec_format`", theirs))
    write_tables(out, rows)
