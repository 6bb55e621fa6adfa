"""Encodes texts with a pretrained encoder: in ONNX Runtime where it can be converted, and otherwise in torch."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from tokenizers import Tokenizer

from fewword.formats.atomic_output import read_json
from fewword.pretrained.graph import BULK, EXACT, HAS_RUNTIME, INT8, Graphs
from fewword.pretrained.load import card_prompts, encoder_files
from fewword.pretrained.windows import ROLES, Role, windows_of
from fewword.storage.digests import file_digest

if TYPE_CHECKING:  # With its graphs in the cache, an encoder does without torch, which takes seconds to import.
    from fewword.pretrained.encoder import PretrainedEncoder

TOKENISER = "tokenizer.json"
READING = "reading.json"  # for each role, its prompt and the room that this leaves


class ConvertedEncoder:
    def __init__(self, graphs: Graphs) -> None:
        self.graphs = graphs
        self._tokeniser = Tokenizer.from_file(str(graphs.folder / TOKENISER))
        self._reading = dict(zip(ROLES, read_json(graphs.folder / READING), strict=True))

    def encode(self, graph: str, texts: Sequence[str], role: Role) -> np.ndarray:
        prompt, room, limit = self._reading[role]
        windows = windows_of(texts, self._tokeniser, room)
        encoded = self._tokeniser.encode_batch_fast([prompt + text for text in windows.texts])
        ids = [each.ids if len(each) <= limit else each.ids[: limit - 1] + each.ids[-1:] for each in encoded]
        return windows.unit_mean(np.stack(self.graphs.run(graph, [each or [0] for each in ids])))


def _convert(model: "PretrainedEncoder", digest: str) -> Graphs | None:
    """The graphs must give what sentence-transformers gives, with each role's prompt."""
    from fewword.pretrained.conversion import PROBES, converted, is_worth_converting

    if model.is_static or model.has_router or not is_worth_converting(model.model):
        return None
    roles = list({model.prompt(role): role for role in ROLES}.values())
    texts = {role: model.windows(PROBES, role).texts for role in roles}
    probes = [model.tokeniser.encode(model.prompt(role) + text).ids for role in roles for text in texts[role]]
    reading = [(model.prompt(role), model.room(role), model.limit(role)) for role in ROLES]
    files = {TOKENISER: model.tokeniser.to_str(), READING: json.dumps(reading)}

    def expected() -> list[np.ndarray]:
        return [vector for role in roles for vector in model.encode(texts[role], role)]

    return converted(model.from_ids(), digest, probes, expected, files)


class TextEncoder:
    def __init__(self, folder: Path, without_last: int = 0) -> None:
        """That many of the folder's last modules are left out."""
        self.folder = folder
        self.without_last = without_last

    @cached_property
    def model(self) -> "PretrainedEncoder":
        from fewword.pretrained.encoder import open_encoder

        return open_encoder(self.folder, self.without_last)

    @cached_property
    def _digest(self) -> str:
        files = [file_digest(self.folder / name) for name in encoder_files(self.folder)]
        return xxhash.xxh3_128_hexdigest(repr((files, self.without_last, card_prompts(self.folder))).encode())

    @cached_property
    def _cached(self) -> Graphs | None:
        return Graphs.cached(self._digest) if HAS_RUNTIME else None

    @cached_property
    def _converted(self) -> ConvertedEncoder | None:
        graphs = self._cached or _convert(self.model, self._digest)
        return ConvertedEncoder(graphs) if graphs and graphs.has(EXACT) else None

    @cached_property
    def dimensions(self) -> int:
        return self.encode(["a"], "document").shape[1] if self._cached else self.model.dimensions

    def encode(self, texts: Sequence[str], role: Role = None) -> np.ndarray:
        """Unit vectors. A few texts that are for no search do not repay a conversion."""
        graph = INT8 if len(texts) >= BULK else EXACT
        is_for_runtime = len(texts) > 0 and (not _has_gpu() if graph == INT8 else role is not None)
        if is_for_runtime and self._converted and self._converted.graphs.has(graph):
            return self._converted.encode(graph, texts, role)
        return self.model.encode(texts, role)


def _has_gpu() -> bool:
    from fewword.devices import choose_device

    return choose_device().type != "cpu"
