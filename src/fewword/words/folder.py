"""Saves and opens a words model's folder, with its model card. It holds no code, pickle or training text."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewword.devices import choose_device
from fewword.errors import InputError
from fewword.metrics import Interval, short_of_a_gain
from fewword.pretrained.substitutes import ContextReader
from fewword.storage.digests import MANIFEST
from fewword.storage.migrations import Manifest, checked_space
from fewword.storage.model_folder import (
    read_manifest,
    read_weights,
    reporting_damage,
    write_manifest,
    write_weights,
)
from fewword.text.languages import language_name
from fewword.text.tokeniser_v1 import stored_rules
from fewword.vectors.phrases import PHRASES
from fewword.vectors.word_vectors import Vectors
from fewword.words.model.a_la_carte import Additive, Weighting
from fewword.words.model.confidence import Calibration
from fewword.words.model.encoder_evidence import EncoderEvidence
from fewword.words.model.inference import build_network
from fewword.words.model.placement import Placement
from fewword.words.predictor import ADDITIVE, HICE, TUNED, WordsPredictor
from fewword.words.settings import TrainSettings

TRUSTED_HELD_OUT = 300

ENCODER = "encoder"


def held_out_rows(model: WordsPredictor) -> list[dict[str, Any]]:
    rows = [
        {"method": name, "dev MRR": mrr, "used": "yes" if name == model.method else ""}
        for name, mrr in model.facts["dev_mrr"].items()
    ]
    encoder = model.facts.get("encoder", {})
    if "mrr" in encoder:
        used = "yes" if encoder["used"] else ""
        rows.insert(0, {"method": "with spelling and the encoder", "dev MRR": encoder["mrr"], "used": used})
    return rows


def _encoder_verdict(encoder: dict[str, Any]) -> str:
    if "gain" not in encoder:
        return f"With so little text, {encoder['name']} cannot be fitted to the vectors, so it is left out."
    gain = Interval(*encoder["gain"])
    change = f"MRR {encoder['mrr']:.3f}, a change of {gain}"
    if encoder["used"]:
        return f"{encoder['name']} reads the contexts too: with it and with spelling, {change}."
    return f"{encoder['name']} gave {short_of_a_gain(gain)} ({change}), so it is left out."


def verdict(model: WordsPredictor) -> str:
    """Which method is in use and why, and a warning where the data was too small to tell."""
    encoder = model.facts.get("encoder")
    return f"{_method_verdict(model)} {_encoder_verdict(encoder)}" if encoder else _method_verdict(model)


def _method_verdict(model: WordsPredictor) -> str:
    words = model.facts["dev_words"]
    scores = model.facts["dev_mrr"]
    if not scores:
        return (
            f"The corpus is too small to train or judge a model ({words} held-out words), so this uses a simple "
            f"baseline: {model.method}. Its confidences are rough. More text would help."
        )
    if model.facts.get("adaptations"):
        return (
            f"Using HiCE, adapted. Before that, its MRR was {scores[HICE]:.3f} against {scores[TUNED]:.3f} for {TUNED}."
        )
    rival = TUNED if model.method == HICE else HICE
    scored = f"MRR {scores[model.method]:.3f} against {scores[rival]:.3f} for {rival}, on {words:,} held-out words"
    if model.settings.preset:
        loss = " The baseline did better here." if scores[rival] > scores[model.method] else ""
        return f"Using the paper's HiCE, whatever its score: {scored}.{loss}"
    choice = "Using HiCE" if model.method == HICE else f"A simple baseline did better here, so this uses {model.method}"
    warning = " The corpus is small, so these scores are rough." if words < TRUSTED_HELD_OUT else ""
    return f"{choice}: {scored}.{warning}"


def _repeatability(model: WordsPredictor) -> str:
    reasons = []
    if model.settings.minutes or any(each["settings"]["minutes"] for each in model.facts.get("adaptations", [])):
        reasons.append("it was trained for a time, not for a number of steps")
    if model.facts["vectors"].get("workers", 1) > 1:
        reasons.append("its base vectors were trained by several workers")
    if reasons:
        return f"Training it again gives a slightly different model: {' and '.join(reasons)}."
    return "The same data, settings and seed give the same model on the same machine."


def _further_lines(model: WordsPredictor) -> list[str]:
    lines = []
    if scores := model.facts.get("dev_pair_f1"):
        way = "by its placer" if model.placement else "with some of the mean added"
        lines.append(
            f"- It writes vectors {way}. Pair F1 of held-out words: {scores['placed']:.3f} with the placer, "
            f"and {scores['mean_added']:.3f} with the mean."
        )
    if model.evidence and (revision := model.facts["encoder"]["revision"]):
        lines.append(f"- It holds a copy of {model.facts['encoder']['name']} at revision {revision}.")
    return lines


def model_card(model: WordsPredictor) -> str:
    facts = model.facts
    vectors = model.vectors
    lines = [
        "# fewword words model",
        "",
        "Gives a new word a vector from a few sentences. Open it with `fewword.load`.",
        "",
        f"- Space `{vectors.space_id}`: {len(vectors):,} words in {vectors.dimensions} dimensions "
        f"({facts['vectors']['method']}).",
        f"- Language: {language_name(vectors.rules.language)}.",
        f"- Trained for {facts['steps']:,} steps on {facts['targets']:,} words in {facts['tokens']:,} tokens.",
        f"- {verdict(model)}",
        *(f"- {adaptation['verdict']}" for adaptation in facts.get("adaptations", [])),
        *_further_lines(model),
        f"- {_repeatability(model)}",
        "- Its vectors fit this space only, and carry whatever biases the text and the base vectors have.",
        "",
    ]
    return "\n".join(lines)


def _under(part: str, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{part}.{name}": value for name, value in tensors.items()}


def _part(part: str, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(f"{part}."): value for name, value in tensors.items() if name.startswith(f"{part}.")}


def save_model(model: WordsPredictor, folder: Path) -> None:
    assert model.linear.transform is not None
    tensors = {"counts": model.linear.counts, "transform": model.linear.transform}
    tensors |= _under("calibration", vars(model.calibration))
    if model.network is not None:
        tensors |= _under("network", {name: value.cpu().numpy() for name, value in model.network.state_dict().items()})
    if model.placement is not None:
        tensors |= _under("placement", model.placement.tensors())
    if model.evidence is not None:
        tensors |= _under("evidence", model.evidence.tensors())
        model.evidence.reader.save(folder / ENCODER)
    model.vectors.save(folder)
    manifest = {
        "tokeniser": model.vectors.rules.model_dump() | {"cased": model.vectors.cased},
        "space_id": model.vectors.space_id,
        "method": model.method,
        "mean_share": model.mean_share,
        "removes_mean": model.removes_mean,
        "settings": model.settings.model_dump() | {"encoder": model.facts.get("encoder", {}).get("name")},
        "weighting": model.linear.weighting.model_dump(),
        "facts": model.facts,
    }
    write_weights(folder, tensors)
    write_manifest(folder, "words", manifest, model_card(model))


def read_model(folder: Path, manifest: Manifest) -> WordsPredictor:
    path = folder / MANIFEST
    tensors = read_weights(folder, manifest)
    vectors = Vectors.load(folder)
    vectors.space_id = checked_space(folder, manifest, lambda: vectors.space_id, "vectors.npy or words.json")
    vectors.joins_phrases = PHRASES in manifest["facts"]["vectors"]
    vectors.rules = stored_rules(manifest["tokeniser"], folder / MANIFEST)
    if (len(tensors["counts"]), len(tensors["transform"])) != vectors.matrix.shape:
        raise InputError(f"{folder}: the weights and the vectors differ in size; the folder is damaged.")
    settings = TrainSettings.parse(manifest["settings"], str(path))
    weighting = Weighting.parse(manifest["weighting"], str(path))
    linear = Additive(vectors, tensors["counts"], weighting, tensors["transform"])
    state = {name: torch.from_numpy(value) for name, value in _part("network", tensors).items()}
    calibration = Calibration(**{part.name: tensors[f"calibration.{part.name}"] for part in fields(Calibration)})
    network = build_network(settings, vectors, linear.counts, state).to(choose_device()).eval() if state else None
    method = manifest["method"]
    if method not in (TUNED, ADDITIVE) and (method != HICE or network is None):
        raise InputError(f"{path}: damaged; the model cannot use the method {method!r}.")
    model = WordsPredictor(settings, linear, network, method, manifest["mean_share"], calibration, manifest["facts"])
    model.removes_mean = manifest["removes_mean"]
    if stored := _part("placement", tensors):
        model.placement = Placement.restore(stored, vectors, linear.counts)
    if stored := _part("evidence", tensors):
        model.evidence = EncoderEvidence(ContextReader.load(str(folder / ENCODER)), vectors, **stored)
    return model


def open_model(folder: Path) -> WordsPredictor:
    manifest = read_manifest(folder, "words")
    with reporting_damage(folder):
        return read_model(folder, manifest)
