"""Tiny made-up files, under the names that the manual's examples use."""

import gzip
import json

import numpy as np
import polars as pl
import torch
import transformers
from PIL import Image

# The examples' own sentences need a few words that have vectors.
ENGLISH = ["the", "a", "is", "she", "tuned", "concert", "cello", "viola", "army", "republic", "pump", "leaks"]
CHINESE = ["渔业", "和", "螃蟹", "是", "重要", "的", "经济", "我们", "研究", "历史", "城市", "发展"]
TOPICS = 24
WIDTH = 16


def _write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _vector_lines(words, matrix):
    return [f"{word} {' '.join(f'{value:.4f}' for value in row)}" for word, row in zip(words, matrix, strict=True)]


def _write_books(folder, language, seed):
    """A book keeps to one topic for five sentences, and so gives pairs of neighbours."""
    for book in range(12):
        runs = [language.sentences(topic, 5, seed=seed + book) for topic in range(TOPICS)]
        _write(folder / f"{book}.txt", [" ".join(run).title() for run in runs])


def _write_for_words(folder, language):
    words = language.vectors.words[: language.topics[:TOPICS].size]
    english = np.random.default_rng(0).normal(size=(len(ENGLISH), WIDTH))
    matrix = np.vstack([language.vectors.matrix[: len(words)], english])
    _write(folder / "glove.txt", _vector_lines([*words, *ENGLISH], matrix))
    _write_books(folder / "text", language, seed=0)
    _write_books(folder / "biomedical", language, seed=100)
    new_text = [line for topic in range(TOPICS) for line in language.sentences(topic, 6)]
    _write(folder / "new-text/new.txt", new_text + language.sentences(3, 6, "zorblat"))
    _write(folder / "next-month/new.txt", language.sentences(9, 6, "quux"))
    _write(folder / "tickets/new.txt", new_text + language.sentences(3, 6, "zorblat"))
    _write(folder / "glossary.txt", ["zorblat"])
    _write(folder / "words.jsonl", [json.dumps({"word": "quux", "contexts": language.sentences(9, 2, "quux")})])


def _write_for_glossary(folder):
    _write(folder / "notes/pumps.txt", ["The mean time between failures (MTBF) is long.", "The MTBF fell."])
    _write(folder / "decided.csv", ["term,decision", "zorblat,a cello"])


def _write_speeches(folder, language):
    rows = []
    for topic, party in enumerate(["left", "right"]):
        texts = language.sentences(topic, 24, "freedom") + language.sentences(4, 18, "free trade", seed=topic)
        for number, text in enumerate(texts):
            speaker = f"{party} {number % 6}"
            chamber = "upper" if number % 2 else "lower"
            rows.append(
                {"text": text, "party": party, "speaker": speaker, "year": 2020 + number % 3, "chamber": chamber}
            )
    pl.DataFrame(rows).write_csv(folder / "speeches.csv")


def _labelled(language, label, other):
    """The word "cold" earns the label."""
    with_label = language.sentences(0, 40, "cold")
    without = language.sentences(0, 40, seed=1)
    return pl.DataFrame({"text": with_label + without, "label": [label] * 40 + [other] * 40})


def _write_for_tagger(folder, language):
    reviews = _labelled(language, "complaint", "praise")
    reviews.write_csv(folder / "reviews.csv")
    reviews.write_excel(folder / "reviews.xlsx")
    reviews.select("text").write_excel(folder / "new-reviews.xlsx")
    _labelled(language, "Fehler", "richtig").write_csv(folder / "aufsaetze.csv")

    names = ["billing", "delivery", "returns"]
    intents = [(text, name) for topic, name in enumerate(names) for text in language.sentences(topic, 5)]
    pl.DataFrame(intents, ["text", "label"], orient="row").write_csv(folder / "intents.csv")
    _write(folder / "classes.txt", [f"{name}: {language.sentences(topic, 1)[0]}" for topic, name in enumerate(names)])

    corrections = []
    for text in language.sentences(1, 10, "cold"):
        start = text.index("cold")
        span = {"start": start, "end": start + len("cold"), "label": "complaint"}
        corrections.append(json.dumps({"text": text, "spans": [span]}))
    _write(folder / "fixed.jsonl", corrections)

    gold = []
    for text in reviews["text"]:
        gold += [f"{token}\t{'B-complaint' if token == 'cold' else 'O'}" for token in text.split()]
        gold.append("")
    _write(folder / "gold.conll", gold)


def _write_for_sentences(folder, language):
    _write_books(folder / "reports", language, seed=200)
    texts = language.sentences(0, 15, "pump") + language.sentences(1, 15, "leaks")
    texts[-16] += " The pump leaks."
    ids = [f"T-{number}" for number in range(len(texts))]
    pl.DataFrame({"id": ids, "text": texts, "site": ["Leeds"] * 15 + ["York"] * 15}).write_csv(folder / "tickets.csv")
    for topic in (2, 3):
        _write(folder / f"manuals/{topic}.txt", language.sentences(topic, 3))
    _write(folder / "queries.jsonl", [json.dumps({"id": f"Q-{number}", "text": texts[number]}) for number in range(5)])
    _write(folder / "qrels.tsv", ["query-id\tcorpus-id\tscore", *(f"Q-{number}\tT-{number}\t1" for number in range(5))])


def _write_images(folder, language):
    rng = np.random.default_rng(0)
    names = [f"{number}.png" for number in range(10)]
    captions = [language.sentences(number, 1)[0] for number in range(10)]
    (folder / "photos").mkdir()
    for name in names:
        Image.fromarray(rng.integers(256, size=(20, 20, 3), dtype=np.uint8)).save(folder / "photos" / name)
    np.save(folder / "images.npy", rng.normal(size=(10, 8)))
    pl.DataFrame({"image": names, "caption": captions}).write_csv(folder / "captions.csv")
    coco = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [{"image_id": number, "caption": caption} for number, caption in enumerate(captions)],
    }
    _write(folder / "captions.json", [json.dumps(coco)])


def _write_chinese(folder):
    """The vectors lack the word for "ocean"."""
    rng = np.random.default_rng(0)
    _write(folder / "百科.txt", ["".join(rng.choice([*CHINESE, "海洋"], 8)) + "。" for _ in range(200)])
    lines = [f"{len(CHINESE)} {WIDTH}", *_vector_lines(CHINESE, rng.normal(size=(len(CHINESE), WIDTH))), ""]
    (folder / "cc.zh.300.vec.gz").write_bytes(gzip.compress("\n".join(lines).encode()))


def _write_sample(folder, language):
    _write(folder / "data/sample/domain/news.txt", [*language.sentences(3, 6, "zorblat"), "A fire near the city."])
    (folder / "data/sample/labelled").mkdir()
    _labelled(language, "yes", "no").write_csv(folder / "data/sample/labelled/rule-labelled.csv")


def write_vision_model(folder):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    transformers.ResNetModel(config).save_pretrained(folder)
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 16}}
    _write(folder / "preprocessor_config.json", [json.dumps(processor)])


def write_inputs(folder, language):
    _write_for_words(folder, language)
    _write_for_glossary(folder)
    _write_speeches(folder, language)
    _write_for_tagger(folder, language)
    _write_for_sentences(folder, language)
    _write_images(folder, language)
    _write_chinese(folder)
    _write_sample(folder, language)
