"""Word and PowerPoint files."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from fewword.errors import Tally
from fewword.formats.documents.blocks import Block, Document, Unreadable
from fewword.formats.documents.markup import html_document
from fewword.formats.input_files import Source
from fewword.formats.limits import LONGEST_MARKUP

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # Office's formats before 2007 start so, and so does a file with a password.
RUNNING_HEADS = {"DATE", "FOOTER", "HEADER", "SLIDE_NUMBER"}  # kinds of placeholder on a slide


def _package(source: Source) -> io.BytesIO:
    """The file, once it is known to unpack within the limits."""
    if source.head.startswith(COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in source.content:
            raise Unreadable(source.name, "locked", "save a copy without its password")
        raise Unreadable(source.name, "in an old format", "save it as .docx, .pptx, .eml or PDF")
    parts = zipfile.ZipFile(io.BytesIO(source.content)).infolist()
    source.expansion.add(sum(part.file_size for part in parts))
    if sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels"))) > LONGEST_MARKUP:
        raise Unreadable(source.name, "too large", f"its text unpacks to over {LONGEST_MARKUP // 10**6} MB. Split it")
    return io.BytesIO(source.content)


def refuse_format(source: Source, tally: Tally) -> list[Document]:
    raise Unreadable(source.name, "in another format", "save it as .docx, .pptx or PDF")


def read_word(source: Source, tally: Tally) -> list[Document]:
    """With its footnotes and text boxes, and with tracked changes as if they were accepted."""
    import mammoth

    styles = "p[style-name='Title'] => h1:fresh"
    html = mammoth.convert_to_html(_package(source), style_map=styles, convert_image=lambda _: []).value
    return [html_document(html)]


def _texts_of_chart(chart: Any) -> Iterator[str]:
    if chart.has_title and chart.chart_title.has_text_frame:
        yield chart.chart_title.text_frame.text
    for plot in chart.plots:
        yield ", ".join(filter(None, [*(series.name for series in plot.series), *plot.categories]))


def _texts_on(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if shape.is_placeholder and shape.placeholder_format.type.name in RUNNING_HEADS:
            continue
        if shape.has_text_frame:
            yield from (paragraph.text for paragraph in shape.text_frame.paragraphs)
        elif getattr(shape, "has_table", False):
            yield from (" ".join(cell.text for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            with suppress(ValueError, NotImplementedError):  # python-pptx lacks some kinds of plot.
                yield from _texts_of_chart(shape.chart)
        else:
            yield from _texts_on(getattr(shape, "shapes", ()))  # those of a group


def read_slides(source: Source, tally: Tally) -> list[Document]:
    """With the speaker's notes."""
    from pptx import Presentation

    blocks = []
    for page, slide in enumerate(Presentation(_package(source)).slides, 1):
        title = slide.shapes.title
        if title is not None and title.text.strip():
            blocks.append(Block(" ".join(title.text.split()), page, is_heading=True))
        texts = list(_texts_on(shape for shape in slide.shapes if shape != title))
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame:
            texts += slide.notes_slide.notes_text_frame.text.splitlines()
        blocks += [Block(" ".join(text.split()), page) for text in texts if text.strip()]
    return [Document(blocks, next((block.text for block in blocks[:1] if block.is_heading), ""))]
