"""Image-sentence ranking (Kiros et al. 2015): a linear map for each side, and a margin over sampled negatives."""

import logging
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.training.devices import choose_device
from fewword.training.loop import Budget, run_training

log = logging.getLogger(__name__)

WIDTH = 1_000
MARGIN = 0.2
NEGATIVES = 50
BATCH = 128
PASSES = 15
RECALLS = (1, 5, 10)
SCORED_IMAGES = 1_000
HELD_OUT_SHARE = 0.2


class JointSpace(nn.Module):
    def __init__(self, image_width: int, sentence_width: int) -> None:
        super().__init__()
        self.images = nn.Linear(image_width, WIDTH)
        self.sentences = nn.Linear(sentence_width, WIDTH)

    def forward(self, images: Tensor, sentences: Tensor) -> Tensor:
        """(images, sentences): cosines."""
        return functional.normalize(self.images(images)) @ functional.normalize(self.sentences(sentences)).T


def margin_loss(scores: Tensor, negative: Tensor) -> Tensor:
    """scores: (pairs, pairs), true pairs on the diagonal. Pair i is set against each pair in negative[i]."""
    true = scores.diagonal()[:, None]
    shortfalls = (MARGIN - true + scores).relu() + (MARGIN - true + scores.T).relu()
    return (shortfalls * negative).sum(1).mean()


def _summary(direction: str, ranks: np.ndarray) -> dict[str, Any]:
    shares = {f"recall@{top}": float((ranks <= top).mean()) for top in RECALLS}
    return {"direction": direction, **shares, "median_rank": float(np.median(ranks))}


def recalls(scores: np.ndarray, owners: np.ndarray) -> list[dict[str, Any]]:
    """scores: (images, captions). An image is ranked by its best own caption. A tie counts against the answer."""
    is_own = owners == np.arange(len(scores))[:, None]
    best_own = np.where(is_own, scores, -np.inf).max(axis=1, keepdims=True)
    caption_ranks = ((scores >= best_own) & ~is_own).sum(axis=1) + 1
    image_ranks = (scores >= scores[owners, np.arange(len(owners))]).sum(axis=0)
    return [_summary("image to sentence", caption_ranks), _summary("sentence to image", image_ranks)]


def _centred(features: np.ndarray, training_rows: np.ndarray, device: torch.device) -> Tensor:
    centred = features - features[training_rows].mean(axis=0)
    return functional.normalize(torch.tensor(centred, dtype=torch.float32, device=device))


def rank_images(
    images: np.ndarray, captions: np.ndarray, owners: np.ndarray, steps: int | None, minutes: float | None, seed: int
) -> list[dict[str, Any]]:
    """Caption c belongs to images[owners[c]]. A fifth of the images, up to 1,000, are held out with their captions."""
    torch.manual_seed(seed)
    device = choose_device()
    order = np.random.default_rng(seed).permutation(len(images))
    held_out, train = np.split(order, [min(round(len(images) * HELD_OUT_SHARE), SCORED_IMAGES)])
    train_captions = np.flatnonzero(np.isin(owners, train))
    image_rows = _centred(images, train, device)
    caption_rows = _centred(captions, train_captions, device)
    space = JointSpace(images.shape[1], captions.shape[1]).to(device)

    @torch.no_grad()
    def score(name: str, chosen: np.ndarray) -> list[dict[str, Any]]:
        chosen = np.sort(chosen)
        their_captions = np.flatnonzero(np.isin(owners, chosen))
        scores = space(image_rows[chosen], caption_rows[their_captions]).cpu().numpy()
        rows = recalls(scores, np.searchsorted(chosen, owners[their_captions]))
        return [{"images": name, "among": len(chosen), **row} for row in rows]

    def draw(step: int, _: float) -> np.random.Generator:
        return np.random.default_rng([seed, step])

    def loss_of(rng: np.random.Generator) -> Tensor:
        chosen = rng.choice(train_captions, min(BATCH, len(train_captions)), replace=False)
        sampled = rng.random((len(chosen), len(chosen))) < NEGATIVES / len(chosen)
        negative = torch.from_numpy(sampled & (owners[chosen, None] != owners[chosen])).to(device)
        return margin_loss(space(image_rows[owners[chosen]], caption_rows[chosen]).float(), negative)

    before = score("held out, before training", held_out)
    optimiser = torch.optim.Adam(space.parameters(), 1e-3, fused=True)
    budget = Budget(steps or max(PASSES * len(captions) // BATCH, 100), minutes)
    run_training(space, [optimiser], draw, loss_of, budget, label="ranking")
    if len(held_out) < SCORED_IMAGES:
        log.warning(
            f"Only {len(held_out)} images are held out. That shows whether it learns, but is too small for a score: "
            "published figures rank among 1,000."
        )
    return [*score("held out", held_out), *before, *score("trained on", train[:SCORED_IMAGES])]
