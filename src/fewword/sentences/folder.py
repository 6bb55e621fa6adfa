"""Saves and opens a pretrained encoder's folder, with its model card."""

import shutil
from pathlib import Path

from fewword.metrics import Interval, short_of_a_gain
from fewword.pretrained.load import encoder_files
from fewword.sentences.pretrained import PretrainedPredictor
from fewword.storage.migrations import Manifest
from fewword.storage.model_folder import write_manifest
from fewword.text.languages import language_name


def pretrained_verdict(model: PretrainedPredictor) -> str:
    facts = model.facts
    name = facts["encoder"]["name"]
    if "passages" not in facts:
        return f"This is {name} as it came."
    if not facts["held_out"]:
        return f"The corpus is too small to show a gain, so the original weights of {name} are kept."
    ours, original = facts["held_out"]
    lead = Interval(*original["lead"])
    scores = (
        f"Finding the passage of each of {ours['queries']:,} held-out sentences: MRR {ours['mrr']:.3f} when adapted, "
        f"against {original['mrr']:.3f} for {name}; {lead}."
    )
    if facts["added_modules"]:
        return scores
    return f"{scores} That is {short_of_a_gain(lead)}, so the original weights are kept."


def _pretrained_card(model: PretrainedPredictor) -> str:
    origin = model.facts["encoder"]
    revision = f" at revision {origin['revision']}" if origin["revision"] else ""
    language = f"Language: {language_name(model.facts['language'])}. " if "language" in model.facts else ""
    return (
        "# fewword sentence encoder\n\n"
        "Open it with `fewword.load`, or with sentence-transformers.\n\n"
        f"- It comes from {origin['name']}{revision}, and keeps that model's licence.\n"
        f"- {language}{pretrained_verdict(model)}\n"
        "- Its vectors can be compared with those of a model with the same space id only.\n"
    )


def save_pretrained(model: PretrainedPredictor, folder: Path) -> None:
    for name in encoder_files(model.folder):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model.folder / name, folder / name)
    manifest = {"architecture": "pretrained", "space_id": model.space_id, "facts": model.facts}
    write_manifest(folder, "sentences", manifest, _pretrained_card(model))


def read_pretrained(folder: Path, manifest: Manifest) -> PretrainedPredictor:
    model = PretrainedPredictor(folder.resolve(), manifest["facts"])
    if not model.has_role_rules:  # Otherwise, the recorded id may stand for another way of reading the same files.
        model.space_id = manifest["space_id"]
    return model
