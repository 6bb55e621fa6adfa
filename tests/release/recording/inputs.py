"""Writes the made-up files that the release learns from, and that its commands are run on."""

import json
import string

import numpy as np
import polars as pl
import torch
import transformers
from PIL import Image

TOPIC_COUNT = 40
WORDS_A_TOPIC = 15
SYLLABLES = [consonant + vowel for consonant in "bdfgkmpt" for vowel in "aiou"]
NAMES = [f"{first}{second}k" for first in SYLLABLES for second in SYLLABLES]
TOPICS = np.random.default_rng(0).permutation(NAMES)[: TOPIC_COUNT * WORDS_A_TOPIC].reshape(TOPIC_COUNT, -1)
CUES = {"hedge": "maybe", "anger": "grrr"}


def sentences(topic, count, word=None, seed=0):
    """Sentences of six words of one topic, with `word` in the middle."""
    rows = np.random.default_rng([seed, topic]).choice(TOPICS[topic], (count, 6)).astype(object)
    if word:
        rows[:, 3] = word
    return [" ".join(row) + "." for row in rows]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_books(folder, numbers):
    """A book keeps to one topic for four sentences."""
    folder.mkdir(exist_ok=True)
    for number in numbers:
        rng = np.random.default_rng(number)
        topics = rng.integers(TOPIC_COUNT, size=25).repeat(4)
        write_lines(folder / f"{number}.txt", [" ".join(rng.choice(TOPICS[topic], 6)) + " ." for topic in topics])


def labelled_rows(count, seed):
    """A planted word decides each label. The text is a second time in `note`, reversed, so a column must be named."""
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        labels = [label for label in CUES if rng.random() < 0.3]
        words = [*rng.choice(TOPICS[:3].ravel(), 5), *(CUES[label] for label in labels)]
        text = " ".join(rng.permutation(words))
        rows.append({"body": text, "note": text[::-1], "mood": "; ".join(labels) or "none"})
    return pl.DataFrame(rows)


def write_workspace_data(data):
    write_books(data / "text", range(60))
    labelled_rows(500, seed=0).select(text="body", label="mood").write_csv(data / "labelled/rows.csv")
    write_lines(data / "domain/first.txt", sentences(3, 6, "zorblat"))


def _write_word_inputs(folder):
    new = [
        *sentences(3, 6, "Zorblat"),
        *sentences(9, 4, "quux"),
        *sentences(7, 3, "heart attack"),
        *sentences(5, 1, "once"),
        "Lonely.",
        "Lonely!",
    ]
    write_lines(folder / "new.txt", new)
    pl.DataFrame({"text": "Nothing here.", "body": new}).write_csv(folder / "new.csv")
    write_lines(folder / "wanted.txt", ["once", "heart attack", "absent"])
    write_lines(folder / "arrival.txt", [*sentences(9, 6, "quux"), *sentences(20, 6, "zorblat", seed=1)])
    queries = [
        {"word": "zorblat", "contexts": sentences(3, 3, "zorblat")},
        {"word": "quux", "contexts": sentences(9, 1, "___")},
        {"word": "blip", "contexts": ["no"]},
    ]
    write_lines(folder / "queries.jsonl", map(json.dumps, queries))
    speeches = [
        {"text": "Nothing here.", "body": line, "party": party, "speaker": f"{party} {number % 6}"}
        for topic, party in enumerate(["left", "centre", "right"])
        for number, line in enumerate(sentences(topic, 12, "freedom") + sentences(4, 12, "trade", seed=topic))
    ]
    pl.DataFrame(speeches).write_csv(folder / "speeches.csv")


def _write_tagger_inputs(folder):
    labelled_rows(200, seed=1).write_csv(folder / "labelled.csv")
    texts = [
        f"Maybe {sentences(1, 1)[0]}",
        f"{sentences(2, 1, 'grrr')[0]} {sentences(30, 1, 'zorblat')[0]}",
        f"“Café” isn't {TOPICS[0, 0]}-{TOPICS[0, 1]}, maybe 3.5 grrr!",
    ]
    write_lines(folder / "texts.txt", texts)
    pl.DataFrame({"id": [7, 8, 9], "text": "Nothing here.", "body": texts}).write_csv(folder / "texts.csv")
    tags = {cue: f"B-{label}" for label, cue in CUES.items()}
    lines = []
    for text in labelled_rows(60, seed=2)["body"]:
        lines += [f"{token}\t{tags.get(token, 'O')}" for token in text.split()]
        lines.append("")
    write_lines(folder / "gold.conll", lines)


def _write_sentence_inputs(folder):
    rows = [
        {"text": "Nothing here.", "body": line, "subject": f"topic {topic}"}
        for topic in range(3)
        for line in sentences(topic, 12)
    ]
    pl.DataFrame(rows).write_csv(folder / "subjects.csv")
    documents = [" ".join(sentences(topic, 20)).title() for topic in range(TOPIC_COUNT)]
    pl.DataFrame({"text": "Nothing here.", "body": documents}).write_csv(folder / "documents.csv")


def _write_image_inputs(folder):
    rng = np.random.default_rng(0)
    (folder / "photos").mkdir()
    captions = []
    for number in range(10):
        colour = tuple(rng.integers(256, size=3).tolist())
        Image.new("RGB", (20, 30), colour).save(folder / f"photos/{number}.png")
        captions += [{"photo": f"{number}.png", "body": line} for line in sentences(number, 2)]
    pl.DataFrame(captions).write_csv(folder / "captions.csv")
    np.save(folder / "features.npy", rng.normal(size=(10, 8)))


def _write_random_networks(folder):
    """A tiny BERT that spells every word out in letters, and a tiny ResNet. Neither has been trained."""
    torch.manual_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder / "bert")
    transformers.BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(folder / "bert")
    resnet = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    transformers.ResNetModel(resnet).save_pretrained(folder / "resnet")
    processor = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 16}}
    (folder / "resnet/preprocessor_config.json").write_text(json.dumps(processor))


def write_inputs(folder):
    folder.mkdir()
    write_books(folder / "books", range(15))
    _write_word_inputs(folder)
    _write_tagger_inputs(folder)
    _write_sentence_inputs(folder)
    _write_image_inputs(folder)
    _write_random_networks(folder)
