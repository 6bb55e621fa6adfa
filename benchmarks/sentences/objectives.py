"""The two objectives at equal time, on the suite's dev splits. This is how the default was chosen."""

from pathlib import Path
from typing import Any

from benchmarks.common import markdown
from fewword.report.tables import suite_table
from fewword.sentences.evaluate.senteval import run_suite
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.fit import fit
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.text.token_store import TokenStore
from fewword.vectors.word_vectors import Vectors
from fewword.words.lookup import Lookup
from fewword.workspace.layout import Workspace

MINUTES = 1.0
VARIANTS: dict[str, dict[str, Any]] = {"contrastive": {}, "decode": {"objective": "decode", "batch_size": 128}}


def run(workspace: Workspace, out: Path) -> None:
    store = TokenStore.open(workspace.output("corpus"))
    lookup = Lookup(Vectors.load(workspace.output("vectors")))
    pairs = Pairs.of(store, "the corpus")
    pairs.held_out = pairs.held_out[:0]
    models = {
        name: fit(store, pairs, lookup, EncoderSettings(minutes=MINUTES, learned_share=1.0, **changes))
        for name, changes in VARIANTS.items()
    }
    methods = {
        f"{name}, {model.facts['steps'] * model.settings.batch_size:,} sentences": model.encode
        for name, model in models.items()
    }
    suite = run_suite(workspace.data / "benchmarks", methods.items(), "dev")
    (out / "tables.md").write_text(markdown(suite_table(suite)) + "\n", "utf-8")
