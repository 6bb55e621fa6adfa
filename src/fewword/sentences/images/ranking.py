"""Image-sentence ranking (Kiros et al. 2015): a linear map for each side, and a margin over sampled negatives."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.training.devices import choose_device
from fewword.training.loop import Budget, run_training

WIDTH, MARGIN, NEGATIVES, BATCH = 1_000, 0.2, 50, 128
RECALLS = (1, 5, 10)
SCORED_IMAGES = 1_000
HELD_OUT_SHARE = 0.2


class JointSpace(nn.Module):
    def __init__(self, image_width: int, sentence_width: int) -> None:
        super().__init__()
        self.images, self.sentences = nn.Linear(image_width, WIDTH), nn.Linear(sentence_width, WIDTH)

    def forward(self, images: Tensor, sentences: Tensor) -> Tensor:
        """(images, sentences): cosines."""
        return functional.normalize(self.images(images)) @ functional.normalize(self.sentences(sentences)).T


def margin_loss(scores: Tensor, negative: Tensor) -> Tensor:
    """scores: (pairs, pairs), true pairs on the diagonal. Pair i is set against each pair in negative[i]."""
    true = scores.diagonal()[:, None]
    return (((MARGIN - true + scores).relu() + (MARGIN - true + scores.T).relu()) * negative).sum(1).mean()


def recalls(scores: np.ndarray, owners: np.ndarray) -> list[dict[str, Any]]:
    """scores: (images, captions). An image is ranked by its best own caption. A tie counts against the answer."""
    own = owners == np.arange(len(scores))[:, None]
    ranks = {
        "image to sentence": ((scores >= np.where(own, scores, -np.inf).max(axis=1, keepdims=True)) & ~own).sum(axis=1)
        + 1,
        "sentence to image": (scores >= scores[owners, np.arange(len(owners))]).sum(axis=0),
    }
    return [
        {
            "direction": name,
            **{f"recall@{k}": float((rank <= k).mean()) for k in RECALLS},
            "median_rank": float(np.median(rank)),
        }
        for name, rank in ranks.items()
    ]


def rank_images(
    images: np.ndarray, captions: np.ndarray, owners: np.ndarray, budget: Budget, seed: int
) -> list[dict[str, Any]]:
    """Caption c belongs to images[owners[c]]. A fifth of the images, up to 1,000, are held out with their captions."""
    torch.manual_seed(seed)
    device, order = choose_device(), np.random.default_rng(seed).permutation(len(images))
    held_out, train = np.split(order, [min(round(len(images) * HELD_OUT_SHARE), SCORED_IMAGES)])
    pairs = np.flatnonzero(np.isin(owners, train))
    left, right = (
        functional.normalize(torch.tensor(side - side[rows].mean(axis=0), dtype=torch.float32, device=device))
        for side, rows in ((images, train), (captions, pairs))
    )
    space = JointSpace(left.shape[1], right.shape[1]).to(device)

    @torch.no_grad()
    def scored(name: str, chosen: np.ndarray) -> list[dict[str, Any]]:
        theirs = np.flatnonzero(np.isin(owners, chosen := np.sort(chosen)))
        rows = recalls(space(left[chosen], right[theirs]).cpu().numpy(), np.searchsorted(chosen, owners[theirs]))
        return [{"images": name, "among": len(chosen), **row} for row in rows]

    def draw(step: int, _: float) -> tuple[np.ndarray, Tensor]:
        rng = np.random.default_rng([seed, step])
        chosen = rng.choice(pairs, min(BATCH, len(pairs)), replace=False)
        sampled = rng.random((len(chosen), len(chosen))) < NEGATIVES / len(chosen)
        return chosen, torch.from_numpy(sampled & (owners[chosen, None] != owners[chosen])).to(device)

    def loss_of(drawn: tuple[np.ndarray, Tensor]) -> Tensor:
        return margin_loss(space(left[owners[drawn[0]]], right[drawn[0]]).float(), drawn[1])

    before = scored("held out, before training", held_out)
    run_training(
        space, [torch.optim.Adam(space.parameters(), 1e-3, fused=True)], draw, loss_of, budget, label="ranking"
    )
    return [*scored("held out", held_out), *before, *scored("trained on", train[:SCORED_IMAGES])]
