"""The authors' HiCE, trained for an hour. That is several times as long as the default model takes."""

from pathlib import Path

from fewword.formats.atomic_output import read_json
from fewword.words.fit.fit_model import fit_model
from fewword.words.folder import save_model
from fewword.words.settings import TrainSettings
from fewword.workspace.data_stages import open_training_data
from fewword.workspace.layout import Workspace

MINUTES = 60.0


def run(workspace: Workspace, out: Path) -> None:
    settings = TrainSettings(preset="paper", minutes=MINUTES).with_preset()
    origin = read_json(workspace.output("vectors") / "origin.json")
    model, _ = fit_model(open_training_data(workspace), settings, origin)
    (out / "model").mkdir()
    save_model(model, out / "model")
