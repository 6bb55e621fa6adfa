"""The words model folder, written and read here alone. It holds no code, no pickle and no training text."""

from dataclasses import fields
from pathlib import Path

import torch

from fewword.errors import InputError
from fewword.storage.model_folder import (
    CARD,
    MANIFEST,
    WEIGHTS,
    checked_space,
    read_parts,
    reporting_damage,
    write_parts,
)
from fewword.text.tokens import TOKENISER
from fewword.training.devices import choose_device
from fewword.vectors.phrases import PHRASES
from fewword.vectors.word_vectors import Vectors
from fewword.words.card import model_card
from fewword.words.model.confidence import Calibration
from fewword.words.model.linear import Additive, Weighting
from fewword.words.model.network import build_network
from fewword.words.predictor import ADDITIVE, HICE, TUNED, Predictor
from fewword.words.settings import TrainSettings

FORMAT = 1
FILES = (MANIFEST, WEIGHTS, "words.json", "vectors.npy", CARD)


def save_model(model: Predictor, folder: Path) -> None:
    assert model.linear.transform is not None
    tensors = {"counts": model.linear.counts, "transform": model.linear.transform}
    tensors |= {f"calibration.{name}": value for name, value in vars(model.calibration).items()}
    if model.network is not None:
        tensors |= {f"network.{name}": value.cpu().numpy() for name, value in model.network.state_dict().items()}
    model.vectors.save(folder)
    manifest = {
        "kind": "words",
        "format": FORMAT,
        "tokeniser": {"rules": TOKENISER, "cased": model.vectors.cased},
        "space_id": model.vectors.space_id,
        "method": model.method,
        "mean_share": model.mean_share,
        "settings": model.settings.model_dump(),
        "weighting": model.linear.weighting.model_dump(),
        "facts": model.facts,
    }
    write_parts(folder, manifest, tensors, model_card(model))


def open_model(folder: Path) -> Predictor:
    path = folder / MANIFEST
    manifest, tensors = read_parts(folder, "words", FORMAT, TOKENISER)
    with reporting_damage(folder):
        vectors = Vectors.load(folder)
        vectors.space_id = checked_space(folder, manifest, lambda: vectors.space_id, "vectors.npy or words.json")
        vectors.joins_phrases = PHRASES in manifest["facts"]["vectors"]
        if (len(tensors["counts"]), len(tensors["transform"])) != vectors.matrix.shape:
            raise InputError(f"{folder}: the weights and the vectors differ in size; the folder is damaged.")
        settings = TrainSettings.parse(manifest["settings"], str(path))
        weighting = Weighting.parse(manifest["weighting"], str(path))
        linear = Additive(vectors, tensors["counts"], weighting, tensors["transform"])
        state = {
            name.removeprefix("network."): torch.from_numpy(value)
            for name, value in tensors.items()
            if name.startswith("network.")
        }
        calibration = Calibration(**{part.name: tensors[f"calibration.{part.name}"] for part in fields(Calibration)})
        network = build_network(settings, vectors, linear.counts, state).to(choose_device()).eval() if state else None
        method = manifest["method"]
        if method not in (TUNED, ADDITIVE) and (method != HICE or network is None):
            raise InputError(f"{path}: damaged; the model cannot use the method {method!r}.")
        return Predictor(settings, linear, network, method, manifest["mean_share"], calibration, manifest["facts"])
