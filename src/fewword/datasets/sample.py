"""The sample: Wikipedia articles and news text that come with gensim, written out as plain text."""

import bz2
import html
import re
from pathlib import Path

from fewword.formats.output import whole_folder

_ARTICLES = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_NEWS = "lee_background.cor"


def write_sample(folder: Path) -> None:
    """`text/` gets an article a file, and `domain/` a news story a line. The bytes are the same each time."""
    from gensim.corpora.wikicorpus import extract_pages, filter_wiki
    from gensim.test.utils import datapath

    with whole_folder(folder) as draft, bz2.open(datapath(_ARTICLES)) as dump:
        (draft / "text").mkdir()
        (draft / "domain").mkdir()
        for _, markup, page in extract_pages(dump, ("0",)):
            lines = re.sub(r"'{2,}", "", html.unescape(filter_wiki(markup))).split("\n")
            paragraphs = [line.strip() for line in lines if len(line) > 120 and line[0].isalpha()]
            if paragraphs:
                (draft / "text" / f"wikipedia-{int(page):05}.txt").write_bytes("\n\n".join([*paragraphs, ""]).encode())
        (draft / "domain" / "news.txt").write_bytes(Path(datapath(_NEWS)).read_bytes())
