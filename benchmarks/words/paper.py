"""Paper-size HiCE, given as long to train as the default model takes on this machine."""

from pathlib import Path

from fewword.formats.output import write_json
from fewword.training.devices import choose_device
from fewword.training.loop import Budget, run_training
from fewword.training.optimisers import make_optimisers
from fewword.words.fit.batches import SHOT_CYCLE, SPELLING_EVERY, EpisodeSampler
from fewword.words.fit.fitting import fit_model
from fewword.words.fit.losses import EpisodeLoss
from fewword.words.folder import open_model, save_model
from fewword.words.settings import PAPER_SIZE
from fewword.workspace.layout import Workspace
from fewword.workspace.stages.data import open_training_data
from fewword.workspace.stages.words import trained_model


def run(workspace: Workspace, out: Path) -> None:
    default = open_model(trained_model(workspace))
    data = open_training_data(workspace)
    network = default.network
    settings = default.settings
    assert network is not None
    optimisers = make_optimisers(
        network.matrices(), network.parameters(), settings.learning_rate, settings.weight_decay
    )
    draw = EpisodeSampler(data, settings).draw
    loss = EpisodeLoss(network, default.vectors, settings).to(choose_device())
    cycle = len(SHOT_CYCLE["narrow"]) * SPELLING_EVERY["narrow"]
    timed = run_training(network, optimisers, draw, loss, Budget(2 * cycle), label="timing the default")
    minutes = timed.seconds / timed.steps * default.facts["steps"] / 60
    model, history = fit_model(data, PAPER_SIZE.model_copy(update={"minutes": minutes}), default.facts["vectors"])
    (out / "model").mkdir()
    save_model(model, out / "model")
    rows = [
        {
            "model": name,
            "minutes": f"{minutes:.1f}",
            "steps": f"{steps:,}",
            "batch building": f"{run.batch_seconds / run.seconds:.1%}",
        }
        for name, steps, run in (
            ("default", default.facts["steps"], timed),
            ("paper-size", history.steps, history),
        )
    ]
    write_json(out / "training.json", rows)
