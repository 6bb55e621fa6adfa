"""What a model says about itself: its verdict in a line or two, and its card."""

from typing import Any

from fewword.words.predictor import HICE, TUNED, Predictor

TRUSTED_HELD_OUT = 300


def dev_rows(model: Predictor) -> list[dict[str, Any]]:
    scores = model.facts["dev_mrr"]
    return [
        {"method": name, "dev MRR": mrr, "used": "yes" if name == model.method else ""} for name, mrr in scores.items()
    ]


def verdict(model: Predictor) -> str:
    """Which method is in use and why, and a warning where the data was too small to tell."""
    words, scores = model.facts["dev_words"], model.facts["dev_mrr"]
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
    return f"{choice}: {scored}." + (
        " The corpus is small, so these scores are rough." if words < TRUSTED_HELD_OUT else ""
    )


def model_card(model: Predictor) -> str:
    facts, vectors = model.facts, model.vectors
    minutes = [model.settings.minutes, *(each["settings"]["minutes"] for each in facts.get("adaptations", []))]
    unrepeatable = [
        reason
        for reason, holds in (
            ("it was trained for a time, not for a number of steps", any(minutes)),
            ("its base vectors were trained by several workers", facts["vectors"].get("workers", 1) > 1),
        )
        if holds
    ]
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
        f"- Training it again gives a slightly different model: {' and '.join(unrepeatable)}."
        if unrepeatable
        else "- The same data, settings and seed give the same model on the same machine.",
        "- Its vectors fit this space only, and carry whatever biases the text and the base vectors have.",
        "",
    ]
    return "\n".join(lines)
