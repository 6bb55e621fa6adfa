"""Trains only the new embeddings, by distillation. The target blends a word's subword encoding with its initial one."""

import math
import time
from collections.abc import Sequence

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
SIDE_PIECES = 6
WORDS_A_BATCH = 256
RATE = 0.2  # the learning rate, relative to the root mean square of a row's entries

Snippet = tuple[list[int], list[int]]  # The ids before a word, and those after it.


def _snippets(use: WordUses, encoder: PretrainedEncoder) -> list[Snippet]:
    """The first is the word alone."""
    contexts = use.contexts or [["", ""]]
    sides = [side.rstrip() for number in range(SNIPPETS) for side in contexts[number % len(contexts)][:2]]
    ids = [side.ids for side in encoder.tokeniser.encode_batch_fast(sides, add_special_tokens=False)]
    around = [(before[-SIDE_PIECES:], after[:SIDE_PIECES]) for before, after in zip(ids[0::2], ids[1::2], strict=True)]
    return [([], []), *around]


def _texts(snippets: Sequence[list[Snippet]], which: int, middles: Sequence[list[int]]) -> list[list[int]]:
    return [own[which][0] + middle + own[which][1] for own, middle in zip(snippets, middles, strict=True)]


def _fit_some(
    uses: Sequence[WordUses], guessed: Tensor, kept: Tensor, encoder: PretrainedEncoder, budget: Budget
) -> Tensor:
    snippets = [_snippets(use, encoder) for use in uses]
    pieces = pieces_of([use.word for use in uses], encoder.tokeniser)
    tokens = [[len(encoder.table) + number] for number in range(len(uses))]
    kept = kept[:, None]

    @torch.no_grad()
    def target(which: int) -> Tensor:
        from_pieces = encoder.embed(_texts(snippets, which, pieces))
        from_contexts = encoder.embed(_texts(snippets, which, tokens), guessed)
        return F.normalize(kept * from_pieces + (1 - kept) * from_contexts, dim=1)

    targets = [target(which) for which in range(SNIPPETS + 1)]
    spelt = F.normalize(torch.stack([encoder.table[ids].sum(dim=0) for ids in pieces]), dim=1)
    lengths = guessed.norm(dim=1, keepdim=True)
    rows = nn.Parameter(F.normalize(kept * spelt * lengths + (1 - kept) * guessed, dim=1) * lengths)
    rate = RATE * float(lengths.mean()) / rows.shape[1] ** 0.5
    optimiser = torch.optim.Adam([rows], rate)
    started = time.perf_counter()
    step = 0
    while (spent := budget.spent(step, time.perf_counter() - started)) < 1:
        optimiser.param_groups[0]["lr"] = rate * (1 - spent)
        optimiser.zero_grad()
        for which, weight in ((0, 1.0), (1 + step % SNIPPETS, 5.0)):  # 5, since a row moves a snippet's vector less.
            vectors = encoder.embed(_texts(snippets, which, tokens), rows)
            (-weight * (vectors * targets[which]).sum()).backward()
        optimiser.step()
        step += 1
    return rows.detach()


def fit_rows(
    uses: Sequence[WordUses], guessed: Tensor, kept: np.ndarray, encoder: PretrainedEncoder, budget: Budget
) -> Tensor:
    """`kept` is the weight of each word's subword encoding in its target. Its `guessed` row has the rest."""
    rows = guessed.to(encoder.table.device, copy=True)
    shares = torch.tensor(kept).to(rows)
    batches = np.array_split(np.arange(len(uses)), math.ceil(len(uses) / WORDS_A_BATCH))
    each = Budget(budget.steps, budget.minutes and budget.minutes / len(batches))
    for some in tqdm(batches, desc="training the new rows", unit="batch", delay=5, leave=False):
        rows[some] = _fit_some([uses[number] for number in some], rows[some], shares[some], encoder, each)
    return rows
