"""`words extend --model` on two corpora, beside training fastText on each. Both write a text vector file.

Also the time that `words infer` takes with the default model, once that is downloaded.
"""

import tempfile
from pathlib import Path

from benchmarks.common import trained_model
from benchmarks.speed.measuring import fewword, job, race, versus, write_tables
from benchmarks.speed.store import write_plain_text
from fewword.pretrained.load import FOR_ENGLISH, pretrained_folder
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.layout import Workspace


def _extending(model: Path, corpus: Path, name: str, rounds: int) -> dict[str, str]:
    width = str(Vectors.load(model).dimensions)
    with tempfile.TemporaryDirectory() as folder:
        text, written = Path(folder, "text.txt"), Path(folder, "vectors.txt")
        write_plain_text(corpus, text)
        extend = fewword("words", "extend", text, "--model", model, "--out", written)
        ours, theirs = race([extend, job("gensim_fasttext", text, width, "0", written)], rounds)
    return versus(f"`words extend --model`, {name}", ours, f"`FastText`, CBOW, {width} wide", theirs)


def run(workspace: Workspace, out: Path) -> None:
    model = trained_model(workspace)
    extending = [
        _extending(model, workspace.data / "domain/biomedical", "biomedical text", rounds=3),
        _extending(model, workspace.text, "reference corpus, one run", rounds=1),
    ]
    pretrained_folder(FOR_ENGLISH.reader)
    (seconds,) = race([fewword("words", "infer", "zorblat", "She tuned the zorblat before the concert.")], rounds=3)
    write_tables(out, extending, [{"work": "`words infer` with the default model", "fewword": f"{seconds:.1f} s"}])
