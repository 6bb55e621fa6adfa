"""The timed jobs that are no fewword command. Each imports what it needs, in a process of its own."""

import os
import sys
from pathlib import Path


def our_store(text: str) -> None:
    from fewword.text.corpus import read_corpus
    from fewword.text.sentence_splitting import IngestSettings
    from fewword.text.tokeniser import Tokeniser

    with read_corpus([Path(text)], IngestSettings(), Tokeniser.new()):
        pass


def gensim_dictionary(text: str) -> None:
    """One pass, which keeps no token: less than the store does."""
    from gensim.corpora import Dictionary
    from gensim.utils import simple_preprocess

    with Path(text).open(encoding="utf-8") as lines:
        Dictionary(map(simple_preprocess, lines))


def our_vectors(file: str) -> None:
    from fewword.vectors.files import read_vectors

    read_vectors(Path(file))


def gensim_vectors(file: str) -> None:
    from gensim.models import KeyedVectors

    KeyedVectors.load_word2vec_format(file)


def gensim_fasttext(text: str, dimensions: str, skip_gram: str, out: str) -> None:
    """gensim's defaults, but for the width and `extend`'s least count. The text is tokenised already."""
    from gensim.models import FastText

    options = {"vector_size": int(dimensions), "sg": int(skip_gram), "min_count": 2}
    FastText(corpus_file=text, workers=os.cpu_count(), **options).wv.save_word2vec_format(out)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
