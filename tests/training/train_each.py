"""Short trainings of each model. As a program under torchrun, it saves the gradients of their first steps."""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.optim.optimizer import register_optimizer_step_pre_hook

from fewword import devices
from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought import fit
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.tagger import fit as tagger_fit
from fewword.tagger.model import bilstm
from fewword.tagger.settings import TaggerSettings
from fewword.text.token_offsets import Tokenised
from fewword.text.token_store import TokenStore
from fewword.training import data_parallel
from fewword.vectors.files import read_vectors
from fewword.words.data.contexts import Text
from fewword.words.data.episodes import TrainingData
from fewword.words.fit import fit_model
from fewword.words.lookup import Lookup
from fewword.words.settings import TrainSettings

KINDS = ("words", "tagger", "sentences")


def train(kind, files, steps, on_metrics=None, dropout=0.5):
    """The trained weights. The batches are odd, so that two processes get unequal shares."""
    lines = (files / "corpus.txt").read_text().splitlines()
    vectors = read_vectors(files / "vectors.txt")
    store = TokenStore.of_texts(lines)
    if kind == "words":
        settings = TrainSettings(steps=steps, batch_size=33, negatives=64, hidden=32)
        return fit_model.fit_model(TrainingData.of(Text(store, vectors)), settings, {}, on_metrics)[
            0
        ].network.state_dict()
    if kind == "tagger":
        text = Tokenised.of(lines[:99])
        settings = TaggerSettings(steps=steps, batch_size=33, dropout=dropout)
        return tagger_fit.fit(
            text, np.arange(99)[:, None] % 3 == 0, ["x"], text, settings, None, on_metrics
        ).model.members.state_dict()
    settings = EncoderSettings(steps=steps, width=32, batch_size=51)
    pairs = Pairs(np.arange(3_000), np.arange(0))
    return fit.fit(store, pairs, Lookup(vectors), settings, on_metrics).network.state_dict()


def first_gradients(files):
    """In float32 and without dropout, so that nothing but the sharing of the batch could change them."""
    gradients = {}
    devices.has_bfloat16 = lambda _: False
    bilstm.WORD_DROPOUT = 0.0
    for kind in KINDS:

        def note(optimiser, *_, kind=kind):
            parameters = (each for group in optimiser.param_groups for each in group["params"] if each.grad is not None)
            gradients[f"{kind} {type(optimiser).__name__}"] = torch.cat([each.grad.flatten() for each in parameters])

        with register_optimizer_step_pre_hook(note):
            train(kind, files, steps=1, dropout=0.0)
    return {name: value.cpu() for name, value in gradients.items()}


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    with data_parallel.joined():
        save_file(first_gradients(Path(sys.argv[1])), f"{sys.argv[2]}-{data_parallel.current().rank}")
