"""Saves and opens a GRU encoder's folder, with its model card. It holds no code, pickle or training text."""

from pathlib import Path

import torch

from fewword.devices import choose_device
from fewword.formats.atomic_output import read_json, write_json
from fewword.metrics import Interval, short_of_a_gain
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.inputs import SentenceReader
from fewword.sentences.skip_thought.predictor import GRUPredictor
from fewword.storage.digests import MANIFEST
from fewword.storage.migrations import Manifest, checked_space
from fewword.storage.model_folder import WEIGHTS, read_weights, write_manifest, write_weights
from fewword.text.languages import language_name
from fewword.text.tokeniser_v1 import stored_rules
from fewword.words.lookup import Lookup

ENOUGH_PAIRS = 100_000

DECODER = "decoder."  # The names of its weights start so.
VOCABULARY = "own-words.json"


def gru_verdict(model: GRUPredictor) -> str:
    if not model.facts["held_out"]:
        return "The corpus is too small to hold any text out, so the model is untested. Give it more running text."
    ours, *others = model.facts["held_out"]
    best = max(others, key=lambda row: row["mrr"])
    text = (
        f"Finding the next sentence among {ours['pairs']:,} held-out ones: MRR {ours['mrr']:.3f}, "
        f"against {best['mrr']:.3f} for {best['method']}."
    )
    lead = Interval(*best["lead"])
    if lead.low <= 0:
        text += f" That is {short_of_a_gain(lead)}: {lead}."
    if model.decoder and (curve := model.facts["curve"]):
        text += f" Its decoder writes them with a perplexity of {curve[-1]['perplexity']:,.0f}."
    if model.facts["pairs"] < ENOUGH_PAIRS:
        text += f" The corpus is small ({model.facts['pairs']:,} pairs): a pretrained encoder will probably do better."
    return text


def _gru_card(model: GRUPredictor) -> str:
    lookup = model.reader.lookup
    if not model.settings.expansion:
        other_words = "Others are unknown."
    elif lookup.model:
        other_words = f"Other words enter from {len(lookup.vectors):,} base vectors, or from a words model."
    else:
        other_words = f"Other words enter from {len(lookup.vectors):,} base vectors."
    if model.settings.minutes:
        repeating = "It was trained for a time, not for a number of steps, so a second run would differ slightly."
    else:
        repeating = "The same data, base vectors, settings and seed give the same model on the same machine."
    return (
        "# fewword sentence encoder\n\n"
        f"Gives a sentence a vector of {model.dimensions} numbers, at length one. Open it with `fewword.load`.\n\n"
        f"- Language: {language_name(model.reader.rules.language)}.\n"
        f"- Trained for {model.facts['steps']:,} steps on {model.facts['pairs']:,} pairs of neighbouring sentences, "
        f"with the {model.settings.objective} objective.\n"
        f"- It has vectors of its own for {len(model.reader.vocabulary):,} words. {other_words}\n"
        f"- {gru_verdict(model)}\n"
        f"- {repeating}\n"
        "- Its vectors can be compared with each other only: every training makes a new space.\n"
    )


def save_gru(model: GRUPredictor, folder: Path) -> None:
    tensors = {name: value.cpu().numpy() for name, value in model.network.state_dict().items()}
    if model.decoder:
        tensors |= {name: value.cpu().numpy() for name, value in model.decoder.state_dict(prefix=DECODER).items()}
    manifest = {
        "architecture": "gru",
        "tokeniser": model.reader.rules.model_dump(),
        "space_id": model.space_id,
        "dimensions": model.dimensions,
        "lookup": model.reader.lookup.part,
        "settings": model.settings.model_dump(),
        "facts": model.facts,
    }
    write_json(folder / VOCABULARY, model.reader.vocabulary)
    model.reader.lookup.save(folder)
    write_weights(folder, tensors)
    write_manifest(folder, "sentences", manifest, _gru_card(model))


def read_gru(folder: Path, manifest: Manifest) -> GRUPredictor:
    tensors = read_weights(folder, manifest)
    settings = EncoderSettings.parse(manifest["settings"], str(folder / MANIFEST))
    rules = stored_rules(manifest["tokeniser"], folder / MANIFEST)
    reader = SentenceReader(read_json(folder / VOCABULARY), Lookup.load(folder, manifest["lookup"]), rules)
    model = GRUPredictor(settings, reader, manifest["facts"])
    weights = {name: torch.from_numpy(value) for name, value in tensors.items()}
    if of_decoder := [name for name in weights if name.startswith(DECODER)]:
        model.decoder = model.new_decoders(model.encoders[0], sides=1).to(choose_device()).eval()
        model.decoder.load_state_dict({name.removeprefix(DECODER): weights.pop(name) for name in of_decoder})
    model.network.load_state_dict(weights)
    model.space_id = checked_space(folder, manifest, lambda: model.space_id, f"{WEIGHTS} or {reader.lookup.part}/")
    model.network.to(choose_device()).eval()
    return model
