"""The gate's items and scores for the sentence encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewword.sentences import folder as sentences_folder
from fewword.sentences.data.pairs import Pairs, gate_pairs
from fewword.sentences.evaluate import baselines as sentence_baselines
from fewword.sentences.evaluate.next_sentence import reciprocal_ranks
from fewword.text.store import TokenStore
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.trials.trial import Trial


class SentencesTrial(Trial):
    """The baseline is one that could stand in for the encoder: TF-IDF gives no vectors of a fixed space."""

    measure, baseline = "next-sentence MRR", sentence_baselines.MEAN_VECTORS

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        store = TokenStore.open(workspace.output("corpus"))
        self._firsts = gate_pairs(store, np.concatenate([seen, self.seen(workspace)]))
        self._texts, self.clusters = store.text(np.concatenate([self._firsts, self._firsts + 1])), self._firsts // 20

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        store = TokenStore.open(workspace.output("corpus"))
        firsts = Pairs.of(store, "data/text/").train
        return np.unique(store.sentence_hashes()[np.concatenate([firsts, firsts + 1])])

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        model = sentences_folder.open_model(folder)
        encode = sentence_baselines.mean_vectors(model.reader.lookup) if baseline else model.encode
        queries, answers = np.split(encode(self._texts), 2)
        return reciprocal_ranks(queries, answers, self._firsts)
