"""The sentence encoder as a step of a scikit-learn pipeline."""

from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewword.errors import InputError
from fewword.loading import model_folder
from fewword.sentences.api import SentenceEncoder


class SentenceVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Texts in, sentence vectors out. `model` is a model folder or an MLflow URI; `fit` learns nothing.

    A pickle of it holds that name, not the weights, so name a folder or a version that will stay.
    """

    def __init__(self, model: str | PathLike[str]) -> None:
        self.model = model

    def _encoder(self) -> SentenceEncoder:
        """It is opened once, and again whenever `model` has changed."""
        if not hasattr(self, "_opened") or self.model not in self._opened:
            self._opened: dict[Any, SentenceEncoder] = {self.model: SentenceEncoder.open(model_folder(self.model))}
        return self._opened[self.model]

    def fit(self, X: Any, y: Any = None) -> Self:
        self.dimensions_ = self._encoder().dimensions
        self._n_features_out = self.dimensions_  # scikit-learn's mixin names the features from this
        return self

    def transform(self, X: Any) -> np.ndarray:
        """`X` is a list of texts, or a table or array with one column."""
        shape_of_a_row = getattr(X, "shape", ())[1:]
        if isinstance(X, str) or shape_of_a_row not in ((), (1,)):
            raise InputError("SentenceVectorizer: expected several texts, or a table with one column of them.")
        return self._encoder().encode(np.asarray(X, object).ravel() if hasattr(X, "shape") else X)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_opened"}
