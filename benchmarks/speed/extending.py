"""`words extend --model` on the biomedical text, beside training fastText on it. Both write a text vector file.

Also the time that `words infer` takes with the default model, once that is downloaded.
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.common import trained_model
from benchmarks.speed.measuring import fewword, job, race, versus, write_tables
from fewword.formats.input_files import sources
from fewword.pretrained.load import FOR_ENGLISH, pretrained_folder
from fewword.vectors.word_vectors import Vectors
from fewword.workspace.layout import Workspace


def run(workspace: Workspace, out: Path) -> None:
    model = trained_model(workspace)
    width = str(Vectors.load(model).dimensions)
    with tempfile.TemporaryDirectory() as folder:
        text, written = Path(folder, "text.txt"), Path(folder, "vectors.txt")
        with text.open("wb") as plain:
            for source in sources([workspace.data / "domain/biomedical"]):
                shutil.copyfileobj(source.stream, plain)
        extend = fewword("words", "extend", text, "--model", model, "--out", written)
        ours, theirs = race([extend, job("gensim_fasttext", text, width, "0", written)], rounds=3)
    extending = versus("`words extend --model`, biomedical text", ours, f"`FastText`, CBOW, {width} wide", theirs)
    pretrained_folder(FOR_ENGLISH.reader)
    (seconds,) = race([fewword("words", "infer", "zorblat", "She tuned the zorblat before the concert.")], rounds=3)
    write_tables(out, [extending], [{"work": "`words infer` with the default model", "fewword": f"{seconds:.1f} s"}])
