"""Each model's gate split, and its scores there. An item's side follows from its own hash, never from other data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from fewword.corpus.store import TokenStore
from fewword.formats.labels import listed
from fewword.registry.gate import FEWEST_ITEMS, Evidence
from fewword.sentences import baselines as sentence_baselines
from fewword.sentences import folder as sentences_folder
from fewword.sentences.pairs import Pairs, gate_pairs
from fewword.sentences.retrieval import reciprocal_ranks
from fewword.tagger import baselines as tagger_baselines
from fewword.tagger import folder as tagger_folder
from fewword.tagger.from_files import learnable
from fewword.tagger.labelled import GATE_SHARE
from fewword.tagger.metrics import average_precision, average_precision_gain
from fewword.training.statistics import Interval, paired_difference
from fewword.words import folder as words_folder
from fewword.words.contexts import Text
from fewword.words.drift import in_common
from fewword.words.episodes import EpisodeSettings, HeldOut, freeze_contexts, splits_of
from fewword.words.predictor import TUNED, Predictor
from fewword.words.ranking import ranks
from fewword.workspace.data_stages import open_material
from fewword.workspace.layout import Workspace
from fewword.workspace.params import Params
from fewword.workspace.tagger_stages import labelled_rows


class Trial:
    """The gate items that none of `models` has learned from. The first is the challenger.

    `seen` has the hashes of sentences to leave out besides: a document that is edited may change sides.
    """

    measure: str
    baseline: str
    clusters: np.ndarray  # for each item; those of one cluster are resampled together
    difference = ""  # what makes the models answer different questions, if anything

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        raise NotImplementedError

    @staticmethod
    def seen(workspace: Workspace) -> np.ndarray:
        """The sentences that the workspace's model has seen."""
        return np.zeros(0, np.uint64)

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        """For each item: of this model, or of its baseline."""
        raise NotImplementedError

    def overall(self, scores: np.ndarray) -> float:
        return float(scores.mean())

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return paired_difference(ours, theirs, self.clusters)

    def evidence(self, challenger: Path, rival: Path | None, name: str | None) -> Evidence:
        """With no rival, against the baseline."""
        found = Evidence(self.measure, len(self.clusters), name or self.baseline)
        if found.items < FEWEST_ITEMS:
            return found
        ours, theirs = self.scores(challenger), self.scores(rival or challenger, baseline=rival is None)
        return replace(found, score=self.overall(ours), rival_score=self.overall(theirs), gain=self.gain(ours, theirs))


class WordsTrial(Trial):
    """Models with different base vectors are compared by rank among the words that both have."""

    measure, baseline = "MRR", TUNED

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        material, opened = open_material(workspace), [words_folder.open_model(folder) for folder in models]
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


class TaggerTrial(Trial):
    """The mean over the labels that all the models have."""

    measure, baseline = "sentence average precision", tagger_baselines.FREQUENCY

    def __init__(self, workspace: Workspace, params: Params, models: Sequence[Path], seen: np.ndarray) -> None:
        self._train, held_out = learnable(labelled_rows(workspace, params))
        rows = held_out.select(held_out.draws() < GATE_SHARE)
        known = [tagger_folder.open_model(folder).labels for folder in models]
        if set(known[0]) != set(known[-1]):
            self.difference = f"Its labels are {listed(known[0])}, and the champion's {listed(known[-1])}."
        present = np.array(rows.labels)[rows.targets.any(axis=0)].tolist()
        self._rows = rows.with_labels([label for label in present if all(label in each for each in known)])
        self.clusters = self._rows.draws() if self._rows.labels else np.zeros(0)

    def scores(self, folder: Path, baseline: bool = False) -> np.ndarray:
        rows = self._rows
        if baseline:
            return tagger_baselines.relative_frequency(self._train.with_labels(rows.labels))(rows.text).texts
        model = tagger_folder.open_model(folder)
        return (
            replace(rows, labels=model.labels, targets=model.score(rows.text).texts, gold=None)
            .with_labels(rows.labels)
            .targets
        )

    def overall(self, scores: np.ndarray) -> float:
        return float(np.mean([average_precision(*pair) for pair in zip(scores.T, self._rows.targets.T, strict=True)]))

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Interval:
        return average_precision_gain(ours, theirs, self._rows.targets, self.clusters)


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


TRIALS: dict[str, type[Trial]] = {"words": WordsTrial, "tagger": TaggerTrial, "sentences": SentencesTrial}
