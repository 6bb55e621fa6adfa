"""What a model says about itself: its verdict in a line or two, and its card."""

from typing import Any

from fewword.words.predictor import HICE, TUNED, Predictor

TRUSTED_HELD_OUT = 300


def held_out_rows(model: Predictor) -> list[dict[str, Any]]:
    return [
        {"method": name, "dev MRR": mrr, "used": "yes" if name == model.method else ""}
        for name, mrr in model.facts["dev_mrr"].items()
    ]


def verdict(model: Predictor) -> str:
    """Which method is in use and why, and a warning where the data was too small to tell."""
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
    choice = "Using HiCE" if model.method == HICE else f"A simple baseline did better here, so this uses {model.method}"
    warning = " The corpus is small, so these scores are rough." if words < TRUSTED_HELD_OUT else ""
    return f"{choice}: {scored}.{warning}"


def _repeatability(model: Predictor) -> str:
    reasons = []
    if model.settings.minutes or any(each["settings"]["minutes"] for each in model.facts.get("adaptations", [])):
        reasons.append("it was trained for a time, not for a number of steps")
    if model.facts["vectors"].get("workers", 1) > 1:
        reasons.append("its base vectors were trained by several workers")
    if reasons:
        return f"Training it again gives a slightly different model: {' and '.join(reasons)}."
    return "The same data, settings and seed give the same model on the same machine."


def model_card(model: Predictor) -> str:
    facts = model.facts
    vectors = model.vectors
    lines = [
        "# fewword words model",
        "",
        "Gives a new word a vector from a few sentences. Open it with `fewword.load`.",
        "",
        f"- Space `{vectors.space_id}`: {len(vectors):,} words in {vectors.dimensions} dimensions "
        f"({facts['vectors']['method']}).",
        f"- Trained for {facts['steps']:,} steps on {facts['targets']:,} words in {facts['tokens']:,} tokens.",
        f"- {verdict(model)}",
        *(f"- {adaptation['verdict']}" for adaptation in facts.get("adaptations", [])),
        f"- {_repeatability(model)}",
        "- Its vectors fit this space only, and carry whatever biases the text and the base vectors have.",
        "",
    ]
    return "\n".join(lines)
