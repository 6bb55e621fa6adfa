"""E-mail: one message in an .eml file, or many in an mbox."""

import email
import email.policy
import logging
import re
from email.utils import getaddresses
from typing import Any

from fewword.errors import Tally
from fewword.formats.documents.blocks import Block, Document
from fewword.formats.documents.markup import html_document
from fewword.formats.input_files import Source, detect_encoding
from fewword.formats.scripts import one_line

log = logging.getLogger(__name__)

NEXT_MESSAGE = re.compile(rb"^From \S+ .*\d\d:\d\d.*\n", re.M)
QUOTING = re.compile(r"^(?:> ?)++(?![=\d])", re.M)  # Before a figure, the sign may mean "greater than".


def _text_of(part: Any) -> str:
    """Many messages name no charset, or one such as `unknown-8bit`."""
    content = part.get_payload(decode=True)
    try:
        return content.decode(part.get_content_charset("utf-8"), "replace")
    except LookupError:
        return content.decode(detect_encoding(content), "replace")


def _blocks(part: Any, tally: Tally) -> list[Block]:
    """Of every part that a mail program shows. Of alternatives, the first that has any text is read."""
    kind = part.get_content_type()
    if part.is_attachment() or not (part.is_multipart() or kind in ("text/plain", "text/html")):
        tally.dropped["attachments of e-mails"] += 1
        return []
    if part.is_multipart():
        inner = [_blocks(each, tally) for each in part.get_payload()]
        shown = [blocks for blocks in inner if blocks][: 1 if kind == "multipart/alternative" else None]
        return [block for blocks in shown for block in blocks]
    if kind == "text/html":
        return html_document(_text_of(part)).blocks
    paragraphs = re.split(r"\n\s*\n", QUOTING.sub("", _text_of(part)))
    return [Block(one_line(paragraph)) for paragraph in paragraphs if paragraph.strip()]


def _message(content: bytes, tally: Tally) -> Document:
    """The sender's name ends the text, so that it can be searched for. The date is as the sender's clock showed it."""
    message = email.message_from_bytes(content, policy=email.policy.default)
    subject = one_line(message.get("subject", ""))
    name, sender = next(iter(getaddresses(message.get_all("from", []))), ("", ""))
    receivers = [address for _, address in getaddresses(message.get_all("to", [])) if address]
    sent = getattr(message["date"], "datetime", None)
    blocks = [Block(subject), *_blocks(message, tally), Block(one_line(name))]
    columns = {"from": sender, "to": receivers, "date": sent and sent.replace(tzinfo=None)}
    return Document([block for block in blocks if block.text], subject, columns)


def read_message(source: Source, tally: Tally) -> list[Document]:
    return [_message(source.content, tally)]


def read_mailbox(source: Source, tally: Tally) -> list[Document]:
    """A message that cannot be read stops no other."""
    documents = []
    for number, content in enumerate(filter(bytes.strip, NEXT_MESSAGE.split(source.content)), 1):
        try:
            documents.append(_message(content, tally))
        except Exception as error:  # Python's parser has no one error for a malformed header.
            log.warning("Left out %s, message %s: broken: %s.", source.name, number, error)
            tally.dropped["e-mails that are broken"] += 1
    return documents
