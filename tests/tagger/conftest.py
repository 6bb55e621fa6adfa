"""Sentences of the made-up language in which a planted word decides the label."""

import numpy as np
import polars as pl
import pytest

import fewword
from tests.tagger.desk import open_page  # noqa: F401

CUES = {"hedge": ["maybe", "perhaps"], "anger": ["grrr", "argh"]}


@pytest.fixture(scope="session")
def rows(language):
    """A quarter of the rows hedge, a quarter are angry, and some are both."""
    rng = np.random.default_rng(0)
    made = []
    for _ in range(400):
        tokens = rng.choice(language.topics[:4].ravel(), rng.integers(3, 9)).tolist()
        labels = []
        for label, cues in CUES.items():
            if rng.random() < 0.25:
                tokens.insert(rng.integers(len(tokens) + 1), str(rng.choice(cues)))
                labels.append(label)
        made.append({"text": " ".join(tokens) + " .", "labels": labels})
    return made


@pytest.fixture(scope="session")
def sheet(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("tagger") / "sheet.csv"
    pl.DataFrame({"text": row["text"], "label": "; ".join(row["labels"]) or "none"} for row in rows).write_csv(path)
    return path


@pytest.fixture(scope="session")
def tagger_folder(sheet, files):
    fewword.tagger.train(sheet, sheet.parent / "model", vectors=files / "vectors.txt", steps=200)
    return sheet.parent / "model"


@pytest.fixture(scope="session")
def tagger(tagger_folder):
    return fewword.load(tagger_folder)


@pytest.fixture
def conll(rows):
    """Writes the rows with their hedges tagged. `shuffle` moves the tags about within each sentence."""

    def write(path, shuffle=False):
        rng = np.random.default_rng(1)
        lines = []
        for row in rows:
            tokens = row["text"].split()
            tags = ["B-hedge" if token in CUES["hedge"] else "O" for token in tokens]
            if shuffle and "B-hedge" in tags:
                tags = rng.permutation(["B-hedge", *rng.choice(["O", "I-hedge"], len(tags) - 1)])
            lines += [*(f"{token}\t{tag}" for token, tag in zip(tokens, tags, strict=True)), ""]
        path.write_text("\n".join(lines))
        return path

    return write
