"""What a tagger says about itself: its verdict in a line or two, and its card."""

from fewword.formats.labels import listed
from fewword.tagger.predictor import Predictor

TRUSTED_POSITIVES = 20


def verdict(model: Predictor) -> str:
    rows = model.facts["held_out"]
    if not rows:
        return "The data is too small to hold any rows out, so the model is untested. Label more rows."
    weak = [row["label"] for row in rows if row["accuracy"] <= row["majority_accuracy"]]
    few = [row["label"] for row in rows if min(row["positive"], row["rows"] - row["positive"]) < TRUSTED_POSITIVES]
    f1, accuracy, majority = (
        sum(row[key] for row in rows) / len(rows) for key in ("f1", "accuracy", "majority_accuracy")
    )
    text = (
        f"On {rows[0]['rows']:,} held-out rows: sentence F1 {f1:.3f}, and accuracy {accuracy:.3f} "
        f"against {majority:.3f} for the majority class."
    )
    if weak:
        text += f" For {listed(weak)} it is no more accurate than the majority class; check those highlights by eye."
    if few:
        text += f" The data is small: few held-out rows have, or lack, {listed(few)}, so these scores are rough."
    return text


def model_card(model: Predictor) -> str:
    facts, settings, lookup = model.facts, model.settings, model.reader.lookup
    reads = [
        "its own vectors for the training words, and their letters",
        *([f"base vectors of the space `{lookup.vectors.space_id}`"] if lookup else []),
        *(["a words model for unknown words"] if lookup and lookup.model else []),
        *([f"the encoder {facts['encoder']}, which keeps its makers' licence"] if settings.encoder else []),
    ]
    lines = [
        "# fewword tagger",
        "",
        "Highlights the words that earn a text its label. Open it with `fewword.load`.",
        "",
        f"- Trained for {facts['steps']:,} steps on the sentence labels of {facts['rows']:,} rows, with the "
        f"{settings.objective} objective.",
        f"- It reads {'; '.join(reads)}.",
        f"- {verdict(model)}",
        *(f"- Top words for {label}: {', '.join(words)}" for label, words in facts["top_words"].items()),
        "- It was trained for a time, not for a number of steps, so training it again gives a slightly different model."
        if settings.minutes
        else "- The same data, settings and seed give the same model on the same machine.",
        "- It highlights whatever predicts the label in its training rows, which may be a mere topic or a bias.",
        "",
    ]
    return "\n".join(lines)
