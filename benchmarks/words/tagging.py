"""The fixed downstream tagger: a BiLSTM over frozen word features."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fewword.metrics import f1_of_counts

STEPS = 600
CHECK_EVERY = 150
BATCH = 32
HIDDEN = 64


@dataclass
class Split:
    """Sentences as word and tag numbers."""

    words: list[list[int]]
    tags: list[list[int]]

    def batches(self, size: int) -> list[tuple[list[int], Tensor, Tensor]]:
        """Sentences of one length go together, so there is no padding."""
        by_length = defaultdict(list)
        for number, words in enumerate(self.words):
            by_length[len(words)].append(number)
        groups = [alike[at : at + size] for alike in by_length.values() for at in range(0, len(alike), size)]
        words_of = self.words.__getitem__
        tags_of = self.tags.__getitem__
        return [
            (group, torch.tensor([*map(words_of, group)]), torch.tensor([*map(tags_of, group)])) for group in groups
        ]


def units(tags: Sequence[str], spans: bool) -> set[tuple[int, int, str]]:
    """What is scored, as (start, end, label): the BIO spans, or else every token."""
    if not spans:
        return {(at, at + 1, tag) for at, tag in enumerate(tags)}
    found: list[tuple[int, int, str]] = []
    for at, tag in enumerate(tags):
        if tag.startswith("I") and found and found[-1][1:] == (at, tag[2:]):
            found[-1] = (found[-1][0], at + 1, tag[2:])
        elif tag != "O":
            found.append((at, at + 1, tag[2:]))
    return set(found)


class DownstreamTagger(nn.Module):
    def __init__(self, features: Tensor, tags: int) -> None:
        super().__init__()
        self.features = features
        self.lstm = nn.LSTM(features.shape[1], HIDDEN, batch_first=True, bidirectional=True)
        self.out = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * HIDDEN, tags))

    def forward(self, words: Tensor) -> Tensor:
        return self.out(self.lstm(self.features[words])[0])


@dataclass
class TaggingTask:
    words: list[str]
    tags: list[str]
    train: Split
    dev: Split
    test: Split
    spans: bool

    @torch.no_grad()
    def count(self, tagger: DownstreamTagger, split: Split, unknown: np.ndarray) -> np.ndarray:
        """(sentences, 2, 3): right, predicted and gold units; of all, and of those that hold an unknown word."""
        counts = np.zeros((len(split.words), 2, 3))
        for numbers, words, gold in split.batches(512):
            guessed = tagger.eval()(words).argmax(dim=-1)
            for number, new, *both in zip(
                numbers, unknown[words.numpy()].tolist(), guessed.tolist(), gold.tolist(), strict=True
            ):
                ours, true = (units([self.tags[tag] for tag in side], self.spans) for side in both)
                for column, found in enumerate((ours & true, ours, true)):
                    counts[number, :, column] = len(found), sum(any(new[start:end]) for start, end, _ in found)
        return counts

    def train_and_count(self, features: Tensor, unknown: np.ndarray, seed: int) -> np.ndarray:
        """The test counts of the tagger at its best check on the dev split."""
        torch.manual_seed(seed)
        tagger = DownstreamTagger(features, len(self.tags))
        batches = self.train.batches(BATCH)
        checks = []
        optimiser = torch.optim.Adam(tagger.parameters(), 0.005, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.05, STEPS)
        order = torch.cat([torch.randperm(len(batches)) for _ in range(-(-STEPS // len(batches)))])[:STEPS]
        for step, number in enumerate(order.tolist(), 1):
            _, words, tags = batches[number]
            optimiser.zero_grad()
            nn.functional.cross_entropy(tagger.train()(words).flatten(0, 1), tags.flatten(), reduction="sum").backward()
            optimiser.step()
            schedule.step()
            if step % CHECK_EVERY == 0:
                checks.append(
                    (f1_of_counts(self.count(tagger, self.dev, unknown).sum(axis=0))[0], deepcopy(tagger.state_dict()))
                )
        tagger.load_state_dict(max(checks, key=lambda check: check[0])[1])
        return self.count(tagger, self.test, unknown)
