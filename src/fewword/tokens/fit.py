"""Trains only the new embeddings, by distillation: a text with the token must get the vector of a teacher's text."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from fewword.pretrained.encoder import PretrainedEncoder
from fewword.pretrained.vocabulary import pieces_of
from fewword.tokens.candidates import WordUses
from fewword.training.loop import Budget

SNIPPETS = 6  # A word is trained alone, and in this many of its contexts in turn.
SIDE_PIECES = 7
WORDS_A_BATCH = 256
IN_CONTEXT = 5.0  # the weight of a snippet beside the word alone, since a row moves a snippet's vector less
# These two learning rates are relative to the root mean square of a row's entries.
GUESS_RATE = 0.2
MEANING_RATE = 0.5
# One token weighs less in a mean than the several that it stands for. So its texts also lean towards its two forms.
LONG_FORM_PULL = 0.5
SHORT_FORM_PULL = 0.2

Snippet = tuple[list[int], list[int]]  # The ids before a word, and those after it.
ALONE = 0  # the number of the snippet that has nothing around the word


def _snippets(use: WordUses, encoder: PretrainedEncoder) -> list[Snippet]:
    contexts = use.contexts or [["", ""]]
    sides = [side.rstrip() for number in range(SNIPPETS) for side in contexts[number % len(contexts)][:2]]
    ids = [side.ids for side in encoder.tokeniser.encode_batch_fast(sides, add_special_tokens=False)]
    around = [(before[-SIDE_PIECES:], after[:SIDE_PIECES]) for before, after in zip(ids[0::2], ids[1::2], strict=True)]
    return [([], []), *around]


@dataclass
class Batch:
    """Some words, each in its snippets."""

    encoder: PretrainedEncoder
    snippets: list[list[Snippet]]

    def with_pieces(self, which: int, pieces: Sequence[list[int]], rows: Tensor | None = None) -> Tensor:
        texts = [own[which][0] + middle + own[which][1] for own, middle in zip(self.snippets, pieces, strict=True)]
        return self.encoder.embed(texts, rows)

    def with_rows(self, which: int, rows: Tensor) -> Tensor:
        return self.with_pieces(which, [[len(self.encoder.table) + number] for number in range(len(rows))], rows)

    def fitted(self, start: Tensor, teacher: Callable[[int], Tensor], rate: float, budget: Budget) -> Tensor:
        target = cache(torch.no_grad()(lambda which: F.normalize(teacher(which), dim=1)))
        rows = nn.Parameter(start.clone())
        rate *= float(start.norm(dim=1).mean()) / rows.shape[1] ** 0.5
        optimiser = torch.optim.Adam([rows], rate, betas=(0.7, 0.99))
        started = time.perf_counter()
        step = 0
        while (spent := budget.spent(step, time.perf_counter() - started)) < 1:
            optimiser.param_groups[0]["lr"] = rate * (1 - spent)
            optimiser.zero_grad()
            for which, weight in ((ALONE, 1.0), (1 + step % SNIPPETS, IN_CONTEXT)):
                (-weight * (self.with_rows(which, rows) * target(which)).sum()).backward()
            optimiser.step()
            step += 1
        return rows.detach()


def _in_batches(
    uses: Sequence[WordUses],
    encoder: PretrainedEncoder,
    budget: Budget,
    fit: Callable[[Batch, np.ndarray, Budget], Tensor],
) -> Tensor:
    batches = np.array_split(np.arange(len(uses)), math.ceil(len(uses) / WORDS_A_BATCH))
    each = Budget(budget.steps, budget.minutes and budget.minutes / len(batches))
    rows = []
    for some in tqdm(batches, desc="training the new rows", unit="batch", delay=5, leave=False):
        rows.append(fit(Batch(encoder, [_snippets(uses[number], encoder) for number in some]), some, each))
    return torch.cat(rows).cpu()


def _sums_of(pieces: Sequence[list[int]], encoder: PretrainedEncoder) -> Tensor:
    return torch.stack([encoder.table[ids].sum(dim=0) for ids in pieces])


def fit_to_guesses(
    uses: Sequence[WordUses], guessed: Tensor, kept: np.ndarray, encoder: PretrainedEncoder, budget: Budget
) -> Tensor:
    """`kept` is the weight of each word's subword encoding in its target. Its `guessed` row has the rest."""

    def fit(batch: Batch, some: np.ndarray, budget: Budget) -> Tensor:
        rows = guessed[some].to(encoder.table.device)
        shares = torch.tensor(kept[some]).to(rows)[:, None]
        pieces = pieces_of([uses[number].word for number in some], encoder.tokeniser)
        lengths = rows.norm(dim=1, keepdim=True)
        spelt = F.normalize(_sums_of(pieces, encoder), dim=1) * lengths
        start = F.normalize(shares * spelt + (1 - shares) * rows, dim=1) * lengths

        def teacher(which: int) -> Tensor:
            return shares * batch.with_pieces(which, pieces) + (1 - shares) * batch.with_rows(which, rows)

        return batch.fitted(start, teacher, GUESS_RATE, budget)

    return _in_batches(uses, encoder, budget, fit)


def _with_borrowed(uses: Sequence[WordUses]) -> list[WordUses]:
    """Without the places that define a word, and filled up with the other words' contexts."""
    plain = [[parts for parts in use.contexts if not parts[0].rstrip().endswith(("(", "["))] for use in uses]
    spare = [parts for own in plain for parts in own] or [["", ""]]
    drawn = np.random.default_rng(0).integers(len(spare), size=(len(uses), SNIPPETS))
    return [
        WordUses(use.word, own + [spare[at] for at in ats]) for use, own, ats in zip(uses, plain, drawn, strict=True)
    ]


def fit_to_meanings(
    uses: Sequence[WordUses], meanings: Sequence[str], encoder: PretrainedEncoder, budget: Budget
) -> Tensor:
    """The teacher is the same text with the word's meaning in its place."""

    def fit(batch: Batch, some: np.ndarray, budget: Budget) -> Tensor:
        long = pieces_of([meanings[number] for number in some], encoder.tokeniser)
        short = pieces_of([uses[number].word for number in some], encoder.tokeniser)
        with torch.no_grad():
            pull = LONG_FORM_PULL * batch.with_pieces(ALONE, long) + SHORT_FORM_PULL * batch.with_pieces(ALONE, short)
        # A meaning of one piece needs no pull: its own row is already right.
        pull *= torch.tensor([len(ids) > 1 for ids in long]).to(pull)[:, None]
        return batch.fitted(
            _sums_of(long, encoder), lambda which: batch.with_pieces(which, long) + pull, MEANING_RATE, budget
        )

    return _in_batches(_with_borrowed(uses), encoder, budget, fit)
