"""Saves and opens the folder of a tagger of classes, with its model card. It holds vectors of rows, but no text."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from fewword.sentences.folder import read_pretrained, save_pretrained
from fewword.storage.digests import MANIFEST
from fewword.storage.migrations import Manifest
from fewword.storage.model_folder import read_manifest, read_weights, write_manifest, write_weights
from fewword.tagger.classes.calibration import Calibration
from fewword.tagger.classes.kernel import KernelModel
from fewword.tagger.classes.predictor import ClassPredictor, Known
from fewword.tagger.folder import ENCODER
from fewword.text.languages import language_name
from fewword.text.tokeniser import Tokeniser
from fewword.text.tokeniser_v1 import stored_rules


def verdict(facts: dict[str, Any], classes: int) -> str:
    learned = (
        f"It learned {classes:,} classes from {facts['rows']:,} labelled and {facts['unlabelled']:,} unlabelled rows."
    )
    if not facts["held_out"]:
        return f"{learned} With so few labels it is untested, and its confidence is rough. `tagger review` adds some."
    ours, rival = facts["held_out"]
    return (
        f"{learned} Cross-validated on {ours['rows']:,} rows, its accuracy is {ours['accuracy']:.3f} "
        f"[{ours['low']:.3f}, {ours['high']:.3f}], against {rival['accuracy']:.3f} for {rival['method']}."
    )


def _card(predictor: ClassPredictor) -> str:
    origin = predictor.encoder.facts["encoder"]
    revision = f" at revision {origin['revision']}" if origin["revision"] else ""
    return (
        "# fewword tagger\n\nGives a text one class or none, with its words. Open it with `fewword.load`.\n\n"
        f"- {verdict(predictor.facts, len(predictor.labels))}\n"
        f"- Language: {language_name(predictor.tokeniser.rules.language)}.\n"
        f"- It reads with {origin['name']}{revision}, which keeps its makers' licence.\n"
        "- It holds the vectors of its training rows, from which their gist can be recovered.\n"
    )


def save_classes(predictor: ClassPredictor, folder: Path) -> None:
    known = predictor.known
    tensors = vars(predictor.model) | {"vectors": known.vectors.astype(np.float16), "classes": known.classes}
    write_weights(folder, tensors | {"draws": known.draws})
    (folder / ENCODER).mkdir()
    save_pretrained(predictor.encoder, folder / ENCODER)
    manifest = {
        "has_classes": True,
        "tokeniser": predictor.tokeniser.rules.model_dump(),
        "labels": predictor.labels,
        "space_id": None,
        "settings": {"encoder": ENCODER},
        "names": known.names,
        "calibration": predictor.calibration._asdict(),
        "facts": predictor.facts,
    }
    write_manifest(folder, "tagger", manifest, _card(predictor))


def read_classes(folder: Path, manifest: Manifest) -> ClassPredictor:
    tensors = read_weights(folder, manifest)
    return ClassPredictor(
        read_pretrained(folder / ENCODER, read_manifest(folder / ENCODER, "sentences")),
        Tokeniser(stored_rules(manifest["tokeniser"], folder / MANIFEST)),
        manifest["labels"],
        KernelModel(*(tensors[part.name] for part in fields(KernelModel))),
        Calibration(**manifest["calibration"]),
        Known(tensors["vectors"].astype(np.float32), tensors["classes"], manifest["names"], tensors["draws"]),
        manifest["facts"],
    )
