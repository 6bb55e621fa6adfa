"""Saves and opens a tagger's folder, with its model card. It holds no code, pickle or training sentence."""

from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from fewword.devices import choose_device
from fewword.errors import InputError
from fewword.formats.atomic_output import read_json, write_json
from fewword.formats.label_columns import listed
from fewword.pretrained.token_features import TokenEncoder
from fewword.storage.digests import MANIFEST
from fewword.storage.migrations import Manifest, checked_space
from fewword.storage.model_folder import read_weights, write_manifest, write_weights
from fewword.tagger.model.correction import Correction
from fewword.tagger.model.inputs import InputReader
from fewword.tagger.predictor import TaggerPredictor
from fewword.tagger.settings import TaggerSettings
from fewword.text.languages import language_name
from fewword.text.tokeniser_v1 import stored_rules
from fewword.words.lookup import Lookup

TRUSTED_POSITIVES = 20

VOCABULARY = "vocabulary.json"
ENCODER = "encoder"


def verdict(rows: list[dict[str, Any]]) -> str:
    """Sum up the held-out scores, which have a row for each label."""
    if not rows:
        return "The data is too small to hold any rows out, so the model is untested. Label more rows."
    worse = [row["label"] for row in rows if row["accuracy"] < row["majority_accuracy"]]
    level = [row["label"] for row in rows if row["accuracy"] == row["majority_accuracy"]]
    few = [row["label"] for row in rows if min(row["positive"], row["rows"] - row["positive"]) < TRUSTED_POSITIVES]
    mean = {key: fmean(row[key] for row in rows) for key in ("f1", "accuracy", "majority_accuracy")}
    text = (
        f"On {rows[0]['rows']:,} held-out rows: sentence F1 {mean['f1']:.3f}, and accuracy {mean['accuracy']:.3f} "
        f"against {mean['majority_accuracy']:.3f} for the majority class."
    )
    for labels, how in ((worse, "less"), (level, "no more")):
        if labels:
            text += f" For {listed(labels)} it is {how} accurate than the majority class; check its highlights by eye."
    if few:
        text += f" The data is small: few held-out rows have, or lack, {listed(few)}, so these scores are rough."
    return text


def corrections_verdict(score: dict[str, Any]) -> str:
    """What the corrections did for rows that were held out of them."""
    learned = f"It learned from {score['rows']:,} corrected rows."
    if not score["marks"]:
        return f"{learned} They are too few to hold any marked words out, so the gain is untested."
    text = (
        f"{learned} On {score['held_out']:,} of them, each held out in turn, token F1 is {score['f1_before']:.3f} "
        f"before the corrections and {score['f1_after']:.3f} after."
    )
    if score["marks"] < TRUSTED_POSITIVES:
        text += " Few words are marked, so these scores are rough."
    return text


def whole_verdict(facts: dict[str, Any]) -> str:
    text = verdict(facts["held_out"])
    if facts.get("retrained"):
        text = f"Before it was retrained on corrections: {text}"
    return f"{text} {corrections_verdict(facts['corrections'])}" if "corrections" in facts else text


def model_card(model: TaggerPredictor) -> str:
    facts = model.facts
    reads = "its own vectors for the training words"
    if not model.settings.is_linear:
        reads += ", and their letters"
    if model.reader.lookup:
        reads += f"; base vectors of the space `{model.reader.space_id}`"
        if model.reader.lookup.model:
            reads += "; a words model for unknown words"
    if model.settings.encoder:
        reads += f"; the encoder {facts['encoder']}, which keeps its makers' licence"
    network = "linear heads" if model.settings.is_linear else f"an LSTM and the {model.settings.objective} objective"
    if model.settings.is_published:
        network = "the network of Rei & Søgaard (2018)"
    points = [
        f"Trained for {facts['steps']:,} steps on the sentence labels of {facts['rows']:,} rows, with {network}.",
        f"Language: {language_name(model.reader.rules.language)}.",
        f"It reads {reads}.",
        whole_verdict(facts),
        *(f"Top words for {label}: {', '.join(words)}" for label, words in facts["top_words"].items()),
        "It was trained for a time, not for a number of steps, so training it again gives a slightly different model."
        if model.settings.minutes
        else "The same data, settings and seed give the same model on the same machine.",
        "It highlights whatever predicts the label in its training rows, which may be a mere topic or a bias.",
    ]
    heading = "# fewword tagger\n\nHighlights the words that earn a text its label. Open it with `fewword.load`.\n\n"
    return heading + "".join(f"- {point}\n" for point in points)


def save_model(model: TaggerPredictor, folder: Path) -> None:
    reader = model.reader
    tensors = {"thresholds": model.thresholds, "new_vectors": reader.new_vectors}
    tensors |= {name: value.cpu().numpy() for name, value in model.members.state_dict(prefix="members.").items()}
    if model.meaning is not None:
        tensors["meaning"] = model.meaning
    for number, correction in enumerate(model.corrections):
        tensors |= {f"corrections.{number}.{name}": value for name, value in correction._asdict().items()}
    manifest = {
        "has_classes": False,
        "tokeniser": reader.rules.model_dump(),
        "labels": model.labels,
        "space_id": reader.space_id,
        "lookup": reader.lookup.part if reader.lookup else None,
        "settings": model.settings.model_dump() | {"encoder": ENCODER if reader.encoder else None},
        "averaged_layers": reader.encoder.averaged if reader.encoder else None,
        "by_sentence": reader.by_sentence,
        "negatable": model.negatable.tolist(),
        "corrections": len(model.corrections),
        "facts": model.facts,
    }
    words = {"words": reader.vocabulary, "new_words": reader.new_words, "common_words": reader.common_words}
    write_json(folder / VOCABULARY, words)
    if reader.lookup:
        reader.lookup.save(folder)
    if reader.encoder:
        reader.encoder.save(folder / ENCODER)
    write_weights(folder, tensors)
    write_manifest(folder, "tagger", manifest, model_card(model))


def read_model(folder: Path, manifest: Manifest) -> TaggerPredictor:
    tensors = read_weights(folder, manifest)
    settings = TaggerSettings.parse(manifest["settings"], str(folder / MANIFEST))
    rules = stored_rules(manifest["tokeniser"], folder / MANIFEST)
    words = read_json(folder / VOCABULARY)
    lookup = Lookup.load(folder, manifest["lookup"]) if manifest["lookup"] else None
    if words["words"] != sorted(set(words["words"])):
        raise InputError(f"{folder / VOCABULARY}: damaged; its words are out of order.")
    if lookup:
        vectors = lookup.vectors
        lookup.read_by(rules)
        vectors.space_id = checked_space(folder, manifest, lambda: vectors.space_id, f"{lookup.part}/")
    averaged = manifest["averaged_layers"]
    encoder = TokenEncoder.load(str(folder.resolve() / ENCODER), averaged) if settings.encoder else None
    reader = InputReader(words["words"], lookup, encoder, words["new_words"], tensors.pop("new_vectors"))
    reader.rules = rules
    reader.by_sentence = manifest["by_sentence"]
    reader.common_words = words["common_words"] if reader.by_sentence else []
    model = TaggerPredictor(settings, manifest["labels"], reader)
    model.facts = manifest["facts"]
    model.negatable[:] = manifest["negatable"]
    model.thresholds = tensors.pop("thresholds")
    model.meaning = tensors.pop("meaning", None)
    for number in range(manifest["corrections"]):
        parts = [tensors.pop(f"corrections.{number}.{name}") for name in Correction._fields]
        model.corrections.append(Correction(*parts))
    weights = {name.removeprefix("members."): torch.from_numpy(value) for name, value in tensors.items()}
    model.members.load_state_dict(weights)
    model.trainable.to(choose_device()).eval()
    return model
