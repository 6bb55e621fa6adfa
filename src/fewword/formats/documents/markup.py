"""HTML and Markdown: the text that a reader would see."""

import re
from html import escape
from typing import Any

from fewword.errors import Tally
from fewword.formats.documents.blocks import Block, Document
from fewword.formats.input_files import Source
from fewword.formats.scripts import one_line

UNSEEN = "head, script, style, noscript, template, svg, iframe, nav, select, button, rt, [hidden], [role=navigation]"
HEADINGS = "h1, h2, h3, h4, h5, h6"
BLOCKS = (
    "address, article, aside, blockquote, caption, dd, details, div, dt, figcaption, footer, form, header, hr, li, "
    "main, p, pre, section, summary, table, tr"
)
FOLDED = "[role=tabpanel], [role=region][aria-labelledby], [hidden=until-found]"  # A click shows these.
NEEDS_NO_END = re.compile(r"<[!/?]|<(br|hr|img|input|source|wbr)\b|.*/>$", re.I | re.S)
# These two mark the text while it is still a tree. Both count as white space.
BREAK = "\x1e"
HEADING = "\x1d"


def _unfold(tree: Any) -> None:
    """Opens tabs and accordions. An accordion's question is a heading that holds only a button."""
    for button in tree.css(f":is({HEADINGS}, dt) > button"):
        if button.text().strip() == button.parent.text().strip():
            button.parent.attrs["data-question"] = ""
            button.unwrap()
    for node in tree.css(f"{FOLDED}, [data-question] + *"):
        for attribute in {"hidden", "style"} & set(node.attributes):
            del node.attrs[attribute]


def html_document(html: str) -> Document:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(html.replace(BREAK, " ").replace(HEADING, " "))
    title = tree.css_first("head title")
    name = " ".join(title.text().split()) if title else ""
    _unfold(tree)
    for node in reversed(tree.css(UNSEEN + ', [style*="display:none"], [style*="display: none"]')):
        node.decompose()
    for node in tree.css("td > p:only-child, th > p:only-child"):  # Word wraps each cell so. A row stays one block.
        node.unwrap()
    for selector, before, after in (
        (BLOCKS, BREAK, BREAK),
        (HEADINGS, BREAK + HEADING, BREAK),
        ("td, th, br", " ", ""),
    ):
        for node in tree.css(selector):
            node.insert_before(before)
            node.insert_after(after)
    parts = tree.body.text().split(BREAK) if tree.body else []
    blocks = [Block(one_line(part), is_heading=part.startswith(HEADING)) for part in parts if part.strip()]
    return Document(blocks, name or next((block.text for block in blocks[:1] if block.is_heading), ""))


def read_html(source: Source, tally: Tally) -> list[Document]:
    return [html_document(source.text(tally, long_lines=True).read())]


def _inline_html(_renderer: Any, tokens: list[Any], place: int, *_: Any) -> str:
    """A tag that its paragraph never closes is text, as that of `List<Widget>` is."""
    tag = tokens[place].content
    end = "</" + re.split(r"[\s>]", tag[1:])[0].lower()
    is_closed = any(later.content.lower().startswith(end) for later in tokens[place:])
    return tag if is_closed or NEEDS_NO_END.match(tag) else escape(tag)


def read_markdown(source: Source, tally: Tally) -> list[Document]:
    """Front matter is read as a paragraph, not as the heading that its last rule would make it."""
    from markdown_it import MarkdownIt

    text = source.text(tally, long_lines=True).read()
    if text.startswith("---\n"):
        text = text.removeprefix("---\n").replace("\n---\n", "\n\n", 1)
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    markdown.add_render_rule("html_inline", _inline_html)
    return [html_document(markdown.render(text))]
