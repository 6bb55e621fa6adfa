"""Skip-Thought's decoders with no sentence to go on: a plain language model of the same size, trained alike."""

import numpy as np
import torch
from torch import Tensor, nn

from fewword.sentences.settings import EncoderSettings
from fewword.sentences.skip_thought.fit import PAPER_CLIP, new_model, optimisers_of, perplexity, starting_decoders
from fewword.sentences.skip_thought.inputs import PackedBatch, SentenceInputs, SentenceReader
from fewword.sentences.skip_thought.pairs import Pairs
from fewword.training.loop import Budget, run_training


def unconditioned(
    reader: SentenceReader, inputs: SentenceInputs, pairs: Pairs, settings: EncoderSettings
) -> tuple[float, int]:
    """Its held-out perplexity, and its steps. It runs no encoder, so it takes more of them in the same time."""
    model = new_model(settings, reader)
    encoder = model.encoders[0]
    decoders = starting_decoders(model, encoder).to(model.device)

    def draw(step: int, _: float) -> tuple[PackedBatch, Tensor]:
        rng = np.random.default_rng([settings.seed, step])
        sentences, places = pairs.draw(rng, settings.batch_size, settings.run_length)
        batch = inputs.batch(sentences, model.device, settings.max_tokens)
        return batch, batch.places[torch.from_numpy(places).to(model.device)]

    def loss_of(drawn: tuple[PackedBatch, Tensor]) -> Tensor:
        batch, places = drawn
        nothing = torch.zeros(len(batch.places), encoder.width, device=model.device)
        return decoders(nothing, places, batch, encoder.embed(batch))

    objectives = nn.ModuleList([decoders])
    history = run_training(
        nn.ModuleList([model.network, objectives]),
        optimisers_of(model, objectives),
        draw,
        loss_of,
        Budget(settings.steps_for(len(pairs.train)), settings.minutes),
        label="language model",
        clip=PAPER_CLIP,
    )
    return perplexity(model, decoders, inputs, pairs.held_out, torch.zeros_like), history.steps
