"""The gate's items and scores for the sentence encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewword.sentences.api import SentenceEncoder
from fewword.sentences.data.pairs import Pairs, gate_pairs
from fewword.sentences.evaluate.baselines import MEAN_VECTORS, OURS, UNADAPTED
from fewword.sentences.evaluate.next_sentence import SENTENCES_A_CLUSTER, reciprocal_ranks
from fewword.sentences.evaluation import methods_of
from fewword.text.store import TokenStore
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stages.sentences import store_for
from fewword.workspace.trials.trial import Trial


class SentencesTrial(Trial):
    """The baseline is one that could stand in for the encoder: TF-IDF gives no vectors of a fixed space."""

    measure = "next-sentence MRR"
    baseline = MEAN_VECTORS

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        store = store_for(workspace, params)
        if SentenceEncoder.open(models[0]).is_pretrained:
            self.baseline = UNADAPTED
        self._firsts = gate_pairs(store, np.concatenate([seen, self.seen(workspace)]))
        self._texts = store.as_written(np.concatenate([self._firsts, self._firsts + 1]))
        self.clusters = self._firsts // SENTENCES_A_CLUSTER

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        store = TokenStore.open(workspace.output("corpus"))
        firsts = Pairs.of(store, "data/text/").train
        return np.unique(store.sentence_hashes()[np.concatenate([firsts, firsts + 1])])

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        encode = methods_of(SentenceEncoder.open(folder))[self.baseline if baseline else OURS]
        queries, answers = np.split(encode(self._texts), 2)
        return reciprocal_ranks(queries, answers, self._firsts)
