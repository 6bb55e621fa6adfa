"""An encoder's states for texts that are scored again and again, kept on disk so that it reads each text once."""

import tempfile
from collections.abc import Sequence

import numpy as np
import torch

from fewword.tagger.model.inputs import Inputs
from fewword.tagger.predictor import Predictor
from fewword.text.spans import Tokenised
from fewword.vectors.precision import quickly

Key = tuple[str, bytes]  # a text, and where its tokens end


class KeptStates:
    """Serves every model that has the same frozen encoder. Half precision changes a score by about a thousandth."""

    def __init__(self, roughly: bool = False) -> None:
        """With `roughly`, the encoder itself runs in half precision where that is faster."""
        self._roughly = roughly
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[Key, tuple[int, int]] = {}

    def _add(self, model: Predictor, text: Tokenised, keys: Sequence[Key]) -> None:
        inputs = model.reader.read(text)
        with quickly(model.device, self._roughly):
            inputs.keep_states(model.device, torch.float16)
        for key, states in zip(keys, np.split(np.asarray(inputs.states), text.offsets[1:-1]), strict=True):
            place = self._file.seek(0, 2)
            self._file.write(states.tobytes())
            self._places[key] = (place, states.nbytes)

    def _bytes(self, key: Key) -> bytes:
        place, size = self._places[key]
        self._file.seek(place)
        return self._file.read(size)

    def inputs(self, model: Predictor, text: Tokenised) -> Inputs:
        inputs = model.reader.read(text)
        if inputs.encoder is None:
            return inputs
        ends = np.split(text.end, text.offsets[1:-1])
        keys = [(string, own_ends.tobytes()) for string, own_ends in zip(text.texts, ends, strict=True)]
        if new := {key: row for row, key in enumerate(keys) if key not in self._places}:
            self._add(model, text.select(np.array(list(new.values()))), list(new))
        states = np.frombuffer(bytearray().join(map(self._bytes, keys)), np.float16)
        inputs.states = torch.from_numpy(states.reshape(-1, inputs.encoder.width))
        return inputs

    def close(self) -> None:
        self._file.close()
