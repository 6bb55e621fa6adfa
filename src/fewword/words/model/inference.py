"""Builds the network that the settings name, and runs it over words with any number of contexts."""

from collections.abc import Mapping
from math import ceil

import numpy as np
import torch
from torch import Tensor

from fewword.text.arrays import splitmix64
from fewword.vectors.word_vectors import Vectors
from fewword.words.data.contexts import Episodes, spell
from fewword.words.model.hice import HiCE, LightHiCE, NarrowHiCE
from fewword.words.model.paper import PublishedHiCE
from fewword.words.settings import TrainSettings

MOST_SHOTS = 10  # the most contexts that the aggregator is trained to read together
CONTEXTS_A_CALL = 1_024


def build_network(
    settings: TrainSettings, vectors: Vectors, counts: np.ndarray, state: Mapping[str, Tensor] | None = None
) -> HiCE:
    """With `state`, a trained network; otherwise one drawn from the seed. The caller's random state is untouched."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        if settings.architecture == "paper":
            network: HiCE = LightHiCE(settings, vectors)
        elif settings.architecture == "published":
            network = PublishedHiCE(settings, vectors)
        else:
            network = NarrowHiCE(settings, vectors, counts, state["whitening"] if state else None)
    if state:
        network.load_state_dict(state)
    return network


def trimmed(windows: np.ndarray, window: int) -> np.ndarray:
    middle = windows.shape[-1] // 2
    return windows[..., middle - window : middle + window]


@torch.no_grad()
def run_network(network: HiCE, episodes: Episodes, spelling: bool) -> np.ndarray:
    """A word with more than ten contexts gets the mean over even groups of them.

    Contexts are grouped in the order of a hash of their content, so the order given does not matter.
    """
    device = network.device
    counts = episodes.counts
    owners = episodes.owners
    windows = trimmed(episodes.windows, network.window).astype(np.int64)
    content = splitmix64(windows * windows.shape[1] + np.arange(windows.shape[1])).sum(axis=1)
    order = np.lexsort((content, owners))
    groups = np.ceil(counts / MOST_SHOTS).astype(np.int64)  # for each word
    first_group = np.cumsum(groups) - groups
    place_in_word = np.arange(len(owners)) - episodes.offsets[owners]
    group = first_group[owners] + place_in_word * groups[owners] // counts[owners]  # for each context
    _, starts, sizes = np.unique(group, return_index=True, return_counts=True)
    outputs = []
    output_owners = []
    for size in np.unique(sizes):  # groups of one size are run together, so that none needs padding
        alike = starts[sizes == size]
        batch = torch.from_numpy(windows[order[alike[:, None] + np.arange(size)]]).to(device)
        outputs += [network(part) * size for part in batch.split(CONTEXTS_A_CALL // int(size))]
        output_owners.append(owners[alike])
    sums = outputs[0].new_zeros(len(episodes), outputs[0].shape[1])
    sums.index_add_(0, torch.from_numpy(np.concatenate(output_owners)).to(device), torch.cat(outputs))
    vectors = sums / torch.from_numpy(counts).to(sums)[:, None]
    alone = vectors.float().cpu().numpy()
    return add_spelling(network, alone, episodes) if spelling else alone


@torch.no_grad()
def add_spelling(network: HiCE, alone: np.ndarray, episodes: Episodes) -> np.ndarray:
    if network.spelling is None:
        return alone
    inputs = (alone, spell(episodes.words), episodes.counts)
    pieces = [torch.tensor(array, device=network.device).split(CONTEXTS_A_CALL) for array in inputs]
    return torch.cat([network.spelling(*piece) for piece in zip(*pieces, strict=True)]).cpu().numpy()


@torch.no_grad()
def attention(network: HiCE, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
    """For a single word: the network's weight for each token, (contexts, places), and for each context."""
    windows = torch.from_numpy(trimmed(episodes.windows, network.window)).to(network.device, torch.long)
    groups = [network.attention(group[None]) for group in windows.tensor_split(ceil(len(windows) / MOST_SHOTS))]
    tokens = torch.cat([group.tokens[0] for group in groups])
    contexts = torch.cat([group.contexts[0] for group in groups])
    return tokens.cpu().numpy(), contexts.cpu().numpy()
