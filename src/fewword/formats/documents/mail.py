"""E-mail: one message in an .eml file, or many in an mbox."""

import email
import email.policy
import re
from datetime import UTC

from fewword.errors import Tally
from fewword.formats.documents.blocks import Block, Document
from fewword.formats.documents.markup import html_document
from fewword.formats.input_files import Source

NEXT_MESSAGE = re.compile(rb"^From \S+ .*\d\d:\d\d.*\n", re.M)


def _message(content: bytes, tally: Tally) -> Document:
    message = email.message_from_bytes(content, policy=email.policy.default)
    subject = " ".join(message.get("subject", "").split())
    blocks = [Block(subject)] if subject else []
    if body := message.get_body(("plain", "html")):
        text = body.get_content() if body.get_content_charset() else body.get_content(errors="surrogateescape")
        text = text.encode("utf-8", "surrogateescape").decode(
            "utf-8", "replace"
        )  # Many name no charset, and mean this.
        if body.get_content_subtype() == "html":
            blocks += html_document(text).blocks
        else:
            blocks += [Block(" ".join(part.split())) for part in re.split(r"\n\s*\n", text) if part.strip()]
    tally.dropped["attachments of e-mails"] += sum(part.is_attachment() for part in message.walk())
    sent = getattr(message["date"], "datetime", None)
    if sent and sent.tzinfo:
        sent = sent.astimezone(UTC).replace(tzinfo=None)
    return Document(blocks, subject, {name: str(message.get(name, "")) for name in ("from", "to")} | {"date": sent})


def read_message(source: Source, tally: Tally) -> list[Document]:
    return [_message(source.content, tally)]


def read_mailbox(source: Source, tally: Tally) -> list[Document]:
    return [_message(content, tally) for content in NEXT_MESSAGE.split(source.content) if content.strip()]
