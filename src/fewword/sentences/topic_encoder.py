"""An encoder that needs no download: the mean of a text's words, each with its topics in one collection (LSA)."""

from pathlib import Path

import numpy as np
import polars as pl

from fewword.text.terms import count_matrix, stem_topics, terms_of

UNKNOWN = "[UNK]"


def write_topic_encoder(texts: pl.Series, language: str, folder: Path) -> None:
    """As a model of sentence-transformers. It knows only these texts' words, so it serves for a trial."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize, StaticEmbedding
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    uses = terms_of(texts, language)
    counts, stems = count_matrix(uses["text"], uses["stem"], len(texts))
    words = uses.select("word", "stem").unique().sort("word")
    rows = stem_topics(counts)[stems.search_sorted(words["stem"]).to_numpy()].astype(np.float32)
    tokeniser = Tokenizer(
        models.WordLevel({word: number for number, word in enumerate([UNKNOWN, *words["word"]])}, UNKNOWN)
    )
    tokeniser.normalizer = normalizers.Lowercase()
    tokeniser.pre_tokenizer = pre_tokenizers.Whitespace()
    table = StaticEmbedding(tokeniser, np.pad(rows, ((1, 0), (0, 0))))
    SentenceTransformer(modules=[table, Normalize()], device="cpu").save(str(folder), create_model_card=False)
