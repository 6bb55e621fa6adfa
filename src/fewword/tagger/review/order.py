"""How much a row's correction would teach."""

import numpy as np

from fewword.text.spans import Tokenised

LENGTH_POWER = 0.9  # With less, long rows come first, and teach that marks are rarer than they are.


def worth_of_rows(text: Tokenised, token_scores: np.ndarray) -> np.ndarray:
    """High for a row with many words near the line between marked and unmarked. Length alone earns it little."""
    doubt = (4 * token_scores * (1 - token_scores)) ** 2
    by_row = np.bincount(text.owners, doubt.sum(axis=1), minlength=len(text))
    return by_row / text.lengths.clip(1) ** LENGTH_POWER
