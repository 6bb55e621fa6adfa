"""The gate's items and scores for the words model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from fewword.text.store import TokenStore
from fewword.vectors.drift import in_common
from fewword.vectors.neighbours import ranks
from fewword.words import folder as words_folder
from fewword.words.data.contexts import Text
from fewword.words.data.episodes import EpisodeSettings, HeldOut, freeze_contexts, splits_of
from fewword.words.predictor import TUNED, Predictor
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.stages.data import open_training_data
from fewword.workspace.trials.trial import Trial


class WordsTrial(Trial):
    """Models with different base vectors are compared by rank among the words that both have."""

    measure, baseline = "MRR", TUNED

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        material, opened = open_training_data(workspace), [words_folder.open_model(folder) for folder in models]
        self._store, targets = material.text.store, material.targets
        self._shared = in_common(*(model.vectors for model in opened))[0]
        hashes = TokenStore.open(workspace.output("corpus")).sentence_hashes()
        unseen = ~np.isin(hashes, seen)[self._store.sentence_of(targets.occurrences.positions)]
        frozen = freeze_contexts(material.text, replace(targets, fresh=targets.fresh & unseen), params.contexts)
        usable = frozen["word"].is_in(pl.Series(self._shared.words, dtype=pl.String).implode()).to_numpy()
        for model in opened:
            splits = splits_of(frozen["stem"].to_list(), EpisodeSettings(**model.facts["episodes"]))
            usable = usable & np.isin(splits, ("gate", "test"))
        self._words = HeldOut.of(frozen.filter(usable), ["gate"], material.text)
        self.clusters = self._words.table["stem"].to_numpy()

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        hashes = TokenStore.open(workspace.output("corpus")).sentence_hashes()
        return np.unique(hashes[~np.load(workspace.output("vectors") / "fresh.npy")])

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        model: Predictor = words_folder.open_model(folder)
        words, space = (
            replace(self._words, text=Text(self._store, model.vectors)),
            in_common(self._shared, model.vectors)[1],
        )
        rows = np.array([space.index[word] for word in words.table["word"]])
        episodes = (words.episodes(k, model.window) for k in (2, 4, 6) if k in words.shots)
        guesses = (model.predict(each, method=TUNED if baseline else None) for each in episodes)
        return np.mean([1 / ranks(guess, rows, space) for guess in guesses], axis=0)
