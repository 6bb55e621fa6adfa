"""The two losses: the paper's cosine loss, and a contrastive one (InfoNCE with in-batch and sampled negatives)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewword.training import data_parallel
from fewword.vectors.word_vectors import Vectors
from fewword.words.fit.batches import EpisodeBatch
from fewword.words.model.hice import MARKS, FixedTable, HiCE
from fewword.words.settings import TrainSettings


class EpisodeLoss(nn.Module):
    """The loss from contexts alone, plus the loss with spelling.

    A stop-gradient makes the second train the character CNN only. Spelling thus learns a residual, and the context
    network ends as it would have without it. The authors' network trains end to end on the second alone.
    """

    def __init__(self, network: HiCE, vectors: Vectors, settings: TrainSettings) -> None:
        super().__init__()
        self.network = network
        self.settings = settings
        targets = torch.from_numpy(vectors.directions)
        if settings.loss == "contrastive":  # a softmax ignores the shared mean, however much of a vector that is
            targets = targets - targets.mean(dim=0)
            targets = targets / targets.square().sum(dim=1).mean().sqrt().clamp(min=1e-6)
        self.targets = FixedTable(targets)

    def forward(self, batch: EpisodeBatch) -> Tensor:
        """When several processes train together, each takes its own part of the batch."""
        team = data_parallel.current()
        words = len(batch.rows)
        own_part = batch if team.count == 1 else batch.part(team.own(words))
        return self._loss(own_part) * team.share(words)

    def _loss(self, batch: EpisodeBatch) -> Tensor:
        guesses = [self.network(batch.windows, batch.seen)]
        if self.network.spelling is not None and batch.letters is not None:
            shots = torch.full_like(batch.rows, batch.seen.shape[1])
            if self.network.learns_with_spelling:
                guesses = [self.network.spelling(guesses[0], batch.letters, shots)]
            else:
                guesses.append(self.network.spelling(guesses[0].detach(), batch.letters, shots))
        guess = F.normalize(torch.stack(guesses).to(self.targets.table.dtype), dim=-1)  # (1 or 2, words, dimensions)
        if self.settings.loss == "cosine":
            return (1 - (guess * self.targets.table[batch.rows + MARKS]).sum(dim=-1)).mean(dim=1).sum()
        candidates, number = torch.cat([batch.rows, batch.negatives]).unique(return_inverse=True)
        logits = (self.settings.sharpness * guess.flatten(0, 1)) @ self.targets(candidates + MARKS).T
        return F.cross_entropy(logits, number[: len(batch.rows)].repeat(len(guess))) * len(guess)
