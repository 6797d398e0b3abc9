"""Parsing TREC topic files: XML, and SGML whose tags are usually unclosed."""

import html
import re
from collections.abc import Iterator

from llmrank.core.errors import InputError
from llmrank.files.sources import Record

_TOPIC_TAG_PATTERN = re.compile(r"<(top|topic)(\s[^<>]*)?>", re.IGNORECASE)
_FIELD_PATTERN = re.compile(r"<([A-Za-z][\w-]*)(?:\s[^<>]*)?>((?:[^<]|<(?![/!A-Za-z]))*+)")
_ID_ATTRIBUTE_PATTERN = re.compile(r"""\b(?:number|num|id)\s*=\s*["']?([^\s"'>]+)""", re.IGNORECASE)
_FIELD_PREFIX_PATTERN = re.compile(r"^(Number:\s*0*(?=\S)|(Topic|Description|Narrative):\s*)")
_OVERLONG_REFERENCE_PATTERN = re.compile(r"&#[0-9]{100,};?")  # html.unescape raises on them
_CDATA_PATTERN = re.compile(r"<!\[CDATA\[((?:(?!\]\]>|<!\[).)*+)\]\]>", re.DOTALL)


def parse_trec_topics(stream: Iterator[str], source_name: str) -> Iterator[Record]:
    """Yield each topic in `stream` as fields keyed by tag. `Number: 051` is 51, as in TREC qrels.

    Raises:
        InputError: There is no topic tag. The message names `source_name`.
    """
    text = _CDATA_PATTERN.sub(lambda match: html.escape(match[1]), "".join(stream))
    text = _OVERLONG_REFERENCE_PATTERN.sub("\ufffd", text)
    topic_tags, line_number, offset = list(_TOPIC_TAG_PATTERN.finditer(text)), 1, 0
    if not topic_tags:
        raise InputError(f"{source_name}, line 1: the file has tags, but no <top> or <topic>")
    for topic_tag, end in zip(
        topic_tags, [*(match.start() for match in topic_tags[1:]), len(text)], strict=True
    ):
        line_number += text.count("\n", offset, topic_tag.start())
        offset = topic_tag.start()
        fields: dict[str, str] = {}
        for tag, content in _FIELD_PATTERN.findall(text, offset, end):
            key = "text" if tag.lower() == topic_tag[1].lower() else tag.lower()
            if value := _FIELD_PREFIX_PATTERN.sub("", " ".join(html.unescape(content).split())):
                fields.setdefault(key, value)
        if id_match := _ID_ATTRIBUTE_PATTERN.search(topic_tag[2] or ""):
            fields["qid"] = id_match[1]
        yield f"{source_name}, line {line_number}", fields
