"""A fitted tagger in memory: tokens in, a score for each text and token out."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from fewword.tagger.model.inputs import Inputs, Reader
from fewword.tagger.model.network import NETWORKS, Network
from fewword.tagger.settings import TaggerSettings
from fewword.text.spans import Tokenised
from fewword.text.store import ranges

THRESHOLD = 0.5
CUE = 0.5  # a token with this chance of the label has its neighbours tested
REACH = 10  # tokens on each side of it that the test reads


class Scores(NamedTuple):
    texts: np.ndarray  # (texts, labels)
    tokens: np.ndarray  # (tokens, labels)


def recentred(chances: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """The odds scaled so that `threshold` becomes one half. The order stays."""
    above = chances * (1 - threshold)
    return above / (above + threshold * (1 - chances))


@dataclass
class Predictor:
    settings: TaggerSettings
    labels: list[str]
    reader: Reader
    members: nn.ModuleList = field(init=False)
    thresholds: np.ndarray = field(
        init=False
    )  # (2, labels): the chances, of a text and of a token, that score one half
    facts: dict[str, Any] = field(default_factory=dict)  # how it was made and how it scored, for the card

    def __post_init__(self) -> None:
        reader, kind = self.reader, NETWORKS[self.settings.objective]
        sizes = (
            len(reader.vocabulary),
            reader.dimensions,
            reader.encoder.width if reader.encoder else 0,
            len(self.labels),
        )
        self.members = nn.ModuleList(kind(self.settings, *sizes) for _ in range(self.settings.members))
        self.thresholds = np.full((2, len(self.labels)), THRESHOLD)

    @property
    def networks(self) -> list[Network]:
        return [member for member in self.members if isinstance(member, Network)]

    @property
    def trainable(self) -> nn.Module:
        return nn.ModuleList([self.members, *([self.reader.encoder] if self.reader.encoder else [])])

    @property
    def device(self) -> torch.device:
        return next(self.members.parameters()).device

    @torch.no_grad()
    def chances(self, inputs: Inputs, owners: np.ndarray, texts: int) -> tuple[Scores, np.ndarray]:
        """The mean over the members. Also each token's chance from its context, before its word alone has a say."""
        tokens, in_context = np.zeros((2, len(owners), len(self.labels)), np.float32)
        sums = None
        for at, batch in inputs.batches(self.device):
            readings = [network(batch) for network in self.networks]
            scores = [network.token_scores(reading) for network, reading in zip(self.networks, readings, strict=True)]
            tokens[at] = torch.stack(scores).mean(0).cpu().numpy()
            in_context[at] = torch.stack([reading.in_context.sigmoid() for reading in readings]).mean(0).cpu().numpy()
            shares = torch.stack([reading.shares for reading in readings], dim=1)  # (tokens, members, labels, k)
            sums = shares.new_zeros(texts, *shares.shape[1:]) if sums is None else sums
            sums.index_add_(0, torch.from_numpy(owners[at]).to(self.device), shares)
        whole = np.zeros((texts, len(self.labels)), np.float32)
        if sums is not None:
            each = [network.text_scores(sums[:, member]) for member, network in enumerate(self.networks)]
            whole = torch.stack(each).mean(0).cpu().numpy() * (np.bincount(owners, minlength=texts) > 0)[:, None]
        return Scores(whole, tokens), in_context

    def _with_support(self, inputs: Inputs, tokens: np.ndarray) -> np.ndarray:
        """A cue may be two words, as in "indicate that": a neighbour shares its score as far as the cue needs it.

        The need is the share of the cue's chance that is lost when the neighbour is left out.
        """
        cues = np.flatnonzero(tokens.max(axis=1) > CUE)
        piece = np.searchsorted(inputs.pieces, cues, side="right")
        first, end = (
            np.maximum(cues - REACH, inputs.pieces[piece - 1]),
            np.minimum(cues + REACH + 1, inputs.pieces[piece]),
        )

        def chance_without(which: np.ndarray, side: int) -> np.ndarray:
            lengths, cue = (end - first)[which], cues[which]
            at, centre = ranges(first[which], lengths), np.repeat(cue, lengths)
            kept = (at != centre + side) | (side == 0)
            windows = inputs.recut(at[kept], lengths - abs(side))
            return self.chances(windows, np.zeros(kept.sum(), np.int64), 1)[1][(at == centre)[kept]]

        intact, result = chance_without(np.ones(len(cues), bool), 0), tokens.copy()
        for side in (-1, 1):
            has = (first <= cues + side) & (cues + side < end)
            need = np.clip(1 - chance_without(has, side) / (intact[has] + 1e-9), 0, 1)
            cue = tokens[cues[has]]
            result[cues[has] + side] = np.maximum(result[cues[has] + side], cue * (cue > CUE) * need**2)
        return result

    def score(self, text: Tokenised, inputs: Inputs | None = None) -> Scores:
        """Above one half means yes. A text's scores do not depend on the other texts."""
        inputs = inputs or self.reader.read(text)
        inputs.keep_states(self.device)
        whole, tokens = self.chances(inputs, text.owners, len(text))[0]
        if self.settings.objective == "noisy-or":
            tokens = self._with_support(inputs, tokens)
        return Scores(recentred(whole, self.thresholds[0]), recentred(tokens, self.thresholds[1]))
