"""What a sentence encoder says about itself: its verdict in a line or two, and its card."""

from fewword.sentences.predictor import Predictor

ENOUGH_PAIRS = 100_000


def verdict(model: Predictor) -> str:
    if not model.facts["held_out"]:
        return "The corpus is too small to hold any text out, so the model is untested. Give it more running text."
    ours, *others = model.facts["held_out"]
    best = max(others, key=lambda row: row["mrr"])
    text = (
        f"Finding the next sentence among {ours['pairs']:,} held-out ones: MRR {ours['mrr']:.3f}, "
        f"against {best['mrr']:.3f} for {best['method']}."
    )
    if best["lead"][1] <= 0:
        text += " That is no clear gain."
    if model.facts["pairs"] < ENOUGH_PAIRS:
        text += f" The corpus is small ({model.facts['pairs']:,} pairs): a pretrained encoder will probably do better."
    return text


def model_card(model: Predictor) -> str:
    facts, settings, lookup = model.facts, model.settings, model.reader.lookup
    others = (
        f"Other words enter from {len(lookup.vectors):,} base vectors" if settings.expansion else "Others are unknown"
    )
    lines = [
        "# fewword sentence encoder",
        "",
        f"Gives a sentence a vector of {model.dimensions} numbers, at length one. Open it with `fewword.load`.",
        "",
        f"- Trained for {facts['steps']:,} steps on {facts['pairs']:,} pairs of neighbouring sentences, with the "
        f"{settings.objective} objective.",
        f"- It has vectors of its own for {len(model.reader.vocabulary):,} words. {others}"
        + (", or from a words model." if lookup.model and settings.expansion else "."),
        f"- {verdict(model)}",
        "- It was trained for a time, not for a number of steps, so training it again gives a slightly different model."
        if settings.minutes
        else "- The same data, base vectors, settings and seed give the same model on the same machine.",
        "- Its vectors can be compared with each other only: every training makes a new space.",
        "",
    ]
    return "\n".join(lines)
