"""What a tagger says about itself: its verdict in a line or two, and its card."""

from statistics import fmean
from typing import Any

from fewword.formats.labels import listed
from fewword.tagger.predictor import Predictor

TRUSTED_POSITIVES = 20


def verdict(rows: list[dict[str, Any]]) -> str:
    """Sum up the held-out scores, which have a row for each label."""
    if not rows:
        return "The data is too small to hold any rows out, so the model is untested. Label more rows."
    weak = [row["label"] for row in rows if row["accuracy"] <= row["majority_accuracy"]]
    few = [row["label"] for row in rows if min(row["positive"], row["rows"] - row["positive"]) < TRUSTED_POSITIVES]
    mean = {key: fmean(row[key] for row in rows) for key in ("f1", "accuracy", "majority_accuracy")}
    text = (
        f"On {rows[0]['rows']:,} held-out rows: sentence F1 {mean['f1']:.3f}, and accuracy {mean['accuracy']:.3f} "
        f"against {mean['majority_accuracy']:.3f} for the majority class."
    )
    if weak:
        text += f" For {listed(weak)} it is no more accurate than the majority class; check those highlights by eye."
    if few:
        text += f" The data is small: few held-out rows have, or lack, {listed(few)}, so these scores are rough."
    return text


def model_card(model: Predictor) -> str:
    facts = model.facts
    reads = "its own vectors for the training words, and their letters"
    if model.reader.lookup:
        reads += f"; base vectors of the space `{model.reader.space_id}`"
        if model.reader.lookup.model:
            reads += "; a words model for unknown words"
    if model.settings.encoder:
        reads += f"; the encoder {facts['encoder']}, which keeps its makers' licence"
    points = [
        f"Trained for {facts['steps']:,} steps on the sentence labels of {facts['rows']:,} rows, with the "
        f"{model.settings.objective} objective.",
        f"It reads {reads}.",
        verdict(facts["held_out"]),
        *(f"Top words for {label}: {', '.join(words)}" for label, words in facts["top_words"].items()),
        "It was trained for a time, not for a number of steps, so training it again gives a slightly different model."
        if model.settings.minutes
        else "The same data, settings and seed give the same model on the same machine.",
        "It highlights whatever predicts the label in its training rows, which may be a mere topic or a bias.",
    ]
    heading = "# fewword tagger\n\nHighlights the words that earn a text its label. Open it with `fewword.load`.\n\n"
    return heading + "".join(f"- {point}\n" for point in points)
