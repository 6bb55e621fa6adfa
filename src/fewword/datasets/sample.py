"""The sample: Wikipedia articles and news text that come with gensim, written out as plain text."""

import bz2
import csv
import html
import json
import re
from pathlib import Path

from fewword.formats.atomic_output import atomic_folder

_ARTICLES = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_NEWS = "lee_background.cor"
_CUES = ("may", "might", "could", "perhaps", "possibly", "probably", "likely", "suggests", "suggested", "believed")
_DOCUMENTS = 40
_PLAIN_FOR_EACH = 3  # sentences without a cue that are kept for each one with a cue
RULE = f"rule-labelled: a sentence counts as hedged when it holds one of {', '.join(_CUES)}, in lower case."


def _write_labelled(sample: Path) -> None:
    """The sentences of the sample text that the rule marks, each with its spans, and some that it does not."""
    cue = re.compile(rf"(?<![\w-])({'|'.join(_CUES)})(?![\w-])")
    plain_wanted = 0
    text = "\n".join(path.read_text("utf-8") for path in sorted((sample / "text").iterdir()))
    with (
        atomic_folder(sample / "labelled") as draft,
        (draft / "rule-labelled.csv").open("w", encoding="utf-8", newline="") as out,
    ):
        table = csv.writer(out, lineterminator="\n")
        table.writerow(["text", "hedged", "spans"])
        for sentence in re.split(r"(?<=[a-z]{3}\.) +(?=[A-Z])|\n", text):
            spans = [match.span() for match in cue.finditer(sentence)]
            if 30 < len(sentence) < 220 and (spans or plain_wanted):
                plain_wanted += _PLAIN_FOR_EACH if spans else -1
                table.writerow([sentence, "yes" if spans else "no", json.dumps(spans)])


def _write_documents(sample: Path) -> None:
    (sample / "documents").mkdir()
    stories = (sample / "domain" / "news.txt").read_text("utf-8").splitlines()
    for number, story in enumerate(stories[:_DOCUMENTS], 1):
        (sample / "documents" / f"story-{number:02}.txt").write_bytes(f"{story.strip()}\n".encode())


def write_sample(folder: Path) -> None:
    """`text/` gets an article a file, `domain/` a story a line, `labelled/` a table, `documents/` a story a file."""
    from gensim.corpora.wikicorpus import extract_pages, filter_wiki
    from gensim.test.utils import datapath

    with atomic_folder(folder) as draft, bz2.open(datapath(_ARTICLES)) as dump:
        (draft / "text").mkdir()
        (draft / "domain").mkdir()
        for _, markup, page in extract_pages(dump, ("0",)):
            lines = re.sub(r"'{2,}", "", html.unescape(filter_wiki(markup))).split("\n")
            paragraphs = [line.strip() for line in lines if len(line) > 120 and line[0].isalpha()]
            if paragraphs:
                (draft / "text" / f"wikipedia-{int(page):05}.txt").write_bytes("\n\n".join([*paragraphs, ""]).encode())
        (draft / "domain" / "news.txt").write_bytes(Path(datapath(_NEWS)).read_bytes())
        _write_labelled(draft)
        _write_documents(draft)
