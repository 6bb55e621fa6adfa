"""Writes the made-up files that a release learns from, and that its commands are run on."""

import json
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import torch
import transformers

from tests.tiny_encoders import make_encoder

TOPIC_COUNT = 40
WORDS_A_TOPIC = 15
SYLLABLES = [consonant + vowel for consonant in "bdfgkmpt" for vowel in "aiou"]
NAMES = [f"{first}{second}k" for first in SYLLABLES for second in SYLLABLES]
TOPICS = np.random.default_rng(0).permutation(NAMES)[: TOPIC_COUNT * WORDS_A_TOPIC].reshape(TOPIC_COUNT, -1)
CUES = {"hedge": "maybe", "anger": "grrr"}
HAN = dict(zip(SYLLABLES, "山水火木金土日月风云雨雪花草鸟鱼牛羊马虎江河湖海石田米竹门车书刀", strict=True))
GERMAN = [
    "Die alten Häuser stehen vielleicht am Fluss.",
    "Der Hund schläft z. B. im Garten.",
    "Das Haus an der STRASSE hat einen großen Garten.",
    "Vielleicht gibt’s am 3. Mai Suppe in der Straße.",
]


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
    tags = {cue: f"B-{label}" for label, cue in CUES.items()}
    lines = []
    for text in labelled_rows(60, seed=2)["body"]:
        lines += [f"{token}\t{tags.get(token, 'O')}" for token in text.split()]
        lines.append("")
    write_lines(folder / "gold.conll", lines)


def topic_vectors():
    """The vectors of a topic's words lie together."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(TOPIC_COUNT, 1, 16))
    matrix = centres + 0.3 * rng.normal(size=(TOPIC_COUNT, WORDS_A_TOPIC, 16)) + 0.5
    return SimpleNamespace(words=TOPICS.ravel().tolist(), matrix=matrix.reshape(-1, 16).astype(np.float32))


def write_encoder(kind, folder):
    return make_encoder(kind, folder, SimpleNamespace(vectors=topic_vectors()))


def _write_knowing_encoder(folder):
    """Its state is the mean of a sentence's rows, so it expects words of the same topic, and a words model keeps it."""
    model = transformers.BertForMaskedLM.from_pretrained(write_encoder("WordPiece", folder))
    attention = model.bert.encoder.layer[0].attention
    with torch.no_grad():
        attention.self.query.weight.zero_()
        attention.self.value.weight.copy_(3 * torch.eye(16))
        attention.output.dense.weight.copy_(3 * torch.eye(16))
        model.cls.predictions.transform.dense.weight.copy_(0.3 * torch.eye(16))
        model.bert.embeddings.position_embeddings.weight.zero_()
        model.bert.embeddings.token_type_embeddings.weight.zero_()
    model.save_pretrained(folder)


def _in_chinese(text):
    """Two characters for each word, and no spaces."""
    text = re.sub("zorblat|Zorblat", "螃蟹", text).replace("quux", "渔业")
    text = re.sub(r"\b([a-z]{2})([a-z]{2})k\b", lambda word: HAN[word[1]] + HAN[word[2]], text)
    return text.replace(" ", "").replace(".", "。")


def _write_tickets(path):
    """Each is about two topics, which no pretrained model could know to belong together. The first is long."""
    rows = []
    for number in range(600):
        topics = [number % 20, number % 20 + 20] * (2 if number else 50)
        title, *text = [sentences(topic, 1, seed=number * 100 + at)[0].capitalize() for at, topic in enumerate(topics)]
        columns = {"site": ["Leeds", "York", "Köln"][number % 3], "year": 2020 + number % 2}
        rows.append({"id": f"T-{number}", "title": title, "text": " ".join(text), **columns})
    pl.DataFrame(rows).write_csv(path)
    pl.DataFrame(rows[:40]).write_csv(path.with_stem("some-tickets"))


def write_sources(folder, inputs):
    """What only the training of the later models reads, and the further inputs that those are asked about."""
    folder.mkdir()
    corpus = [line for topic in range(TOPIC_COUNT) for line in sentences(topic, 60)]
    corpus = np.random.default_rng(0).permutation(corpus).tolist()
    vectors = topic_vectors()
    numbers = [" ".join(f"{number:.3f}" for number in row) for row in vectors.matrix]
    for suffix, spell in {"": str, "-zh": _in_chinese}.items():
        write_lines(folder / f"corpus{suffix}.txt", map(spell, corpus))
        write_lines(folder / f"vectors{suffix}.txt", map("{} {}".format, map(spell, vectors.words), numbers))
    for name in ("new.txt", "queries.jsonl"):
        lines = (inputs / name).read_text().splitlines()
        write_lines(inputs / name.replace(".", "-zh."), map(_in_chinese, lines))
    write_lines(inputs / "texts-de.txt", GERMAN)
    german = [f"{GERMAN[number % 4]} {line}" for number, line in enumerate(corpus[:200])]
    labels = ["vielleicht" in text.lower() for text in german]
    pl.DataFrame({"text": german, "Zweifel": labels}).write_csv(folder / "labelled-de.csv")
    write_lines(folder / "jargon.txt", [*corpus[:800], *sentences(3, 400, "zorblat")])
    write_lines(folder / "glossary.txt", ["zorblat", "heart attack"])
    to_review = [*sentences(0, 12, "perhaps"), *sentences(1, 4, "grrr"), *sentences(2, 4), "😀 “Café”, perhaps grrr!"]
    write_lines(folder / "to-review.txt", to_review)
    _write_tickets(folder / "tickets.csv")
    _write_knowing_encoder(folder / "knowing")
    write_encoder("sentence-transformers", folder / "sentence-bert")
    write_encoder("byte-level BPE", folder / "roberta")


def write_inputs(folder):
    folder.mkdir()
    _write_word_inputs(folder)
    _write_tagger_inputs(folder)
    write_encoder("WordPiece", folder / "bert")
