"""Run a network over words with any number of contexts, at a cost that is linear in that number."""

import numpy as np
import torch

from fewword.text.store import mix
from fewword.words.data.contexts import Episodes
from fewword.words.data.spelling import spell
from fewword.words.model.network import HiCE

MOST_SHOTS = 10  # the most contexts that the aggregator is trained to read together
CONTEXTS_A_CALL = 1_024


def trimmed(windows: np.ndarray, window: int) -> np.ndarray:
    middle = windows.shape[-1] // 2
    return windows[..., middle - window : middle + window]


@torch.no_grad()
def run_network(network: HiCE, episodes: Episodes, spelling: bool) -> np.ndarray:
    """A word with more than ten contexts gets the mean over even groups of them.

    Contexts are grouped in the order of a hash of their content, so the order given does not matter.
    """
    device, counts, owners = next(network.parameters()).device, episodes.counts, episodes.owners
    windows = trimmed(episodes.windows, network.window).astype(np.int64)
    content = mix(windows * windows.shape[1] + np.arange(windows.shape[1])).sum(axis=1)
    order = np.lexsort((content, owners))
    groups = -(-counts // MOST_SHOTS)
    place = np.arange(len(owners)) - episodes.offsets[owners]
    group = (np.cumsum(groups) - groups)[owners] + place * groups[owners] // counts[owners]
    _, starts, sizes = np.unique(group, return_index=True, return_counts=True)
    outputs, numbers = [], []
    for size in np.unique(sizes):
        alike = starts[sizes == size]
        batch = torch.from_numpy(windows[order[alike[:, None] + np.arange(size)]]).to(device)
        outputs += [network(part) * size for part in batch.split(CONTEXTS_A_CALL // int(size))]
        numbers.append(owners[alike])
    shots = torch.from_numpy(counts).to(device, outputs[0].dtype)
    vectors = outputs[0].new_zeros(len(episodes), outputs[0].shape[1])
    vectors = (
        vectors.index_add(0, torch.from_numpy(np.concatenate(numbers)).to(device), torch.cat(outputs)) / shots[:, None]
    )
    alone = vectors.float().cpu().numpy()
    return add_spelling(network, alone, episodes) if spelling else alone


@torch.no_grad()
def add_spelling(network: HiCE, alone: np.ndarray, episodes: Episodes) -> np.ndarray:
    if network.spelling is None:
        return alone
    device = next(network.parameters()).device
    inputs = (torch.tensor(array, device=device) for array in (alone, spell(episodes.words), episodes.counts))
    parts = zip(*(tensor.split(CONTEXTS_A_CALL) for tensor in inputs), strict=True)
    return torch.cat([network.spelling(*part) for part in parts]).cpu().numpy()
