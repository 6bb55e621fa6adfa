"""How often `words compare` reports a difference between shuffled groups of unequal size. It should be 5%."""

from pathlib import Path

import numpy as np

from benchmarks.common import trained_model
from fewword.compare.significance import CompareSettings, Uses, compare_groups
from fewword.formats.atomic_output import write_json
from fewword.words.data.contexts import Episodes
from fewword.words.folder import open_model
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace

TRIALS = 500
SIZES = (100, 20)


def run(workspace: Workspace, out: Path) -> None:
    """Each trial takes a held-out word's sentences in fresh text, and deals them into two groups at random."""
    model = open_model(trained_model(workspace))
    data = open_training_data(workspace)
    rng = np.random.default_rng(0)
    fresh = data.targets.occurrences.where(data.targets.fresh)
    test = data.targets.numbers("test")
    groups = np.repeat([0, 1], SIZES)
    p_values = list[float]()
    for word in rng.choice(test[fresh.counts[test] >= len(groups)], TRIALS):
        positions = rng.choice(
            fresh.positions[fresh.offsets[word] : fresh.offsets[word + 1]], len(groups), replace=False
        )
        episodes = Episodes.even([""] * len(groups), data.text.windows(positions[:, None], model.window))
        uses = Uses(model.predict(episodes, spelling=False), groups, np.arange(len(groups)))
        p_values.append(compare_groups(uses, CompareSettings(seed=len(p_values))).overall["p_value"])
    write_json(
        out / "results.json", {"trials": TRIALS, "sizes": SIZES, "share": float(np.mean(np.array(p_values) <= 0.05))}
    )
