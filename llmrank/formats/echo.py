"""Detection of an answer that a model copied from its prompt: the example, or a passage's text."""

import re
from collections.abc import Sequence

from llmrank.core.errors import ResponseParseError

# Each starts with a literal character, which makes scanning a whole prompt fast.
_GRADES_PATTERN = re.compile(r"""\{(?:\},\s*\{|[\s"':,0-9]|id|grade|score)++\}""")
_ORDER_PATTERN = re.compile(r"\[[0-9]++(?:(?:\]\s*>\s*\[|,\s*)[0-9]++)++")


class EchoError(ResponseParseError):
    """The answer also occurs in the prompt, as its example or inside a passage."""


def is_echo(
    ids: tuple[int, ...],
    grades: Sequence[float] | None,
    reply_text: str,
    passage_count: int,
    prompt: str,
) -> bool:
    """Return whether an answer occurs in `prompt`, and is unlikely to do so by chance.

    Args:
        ids: The passage ids that the reply lists.
        grades: Their grades, or None if the reply is an order.
        reply_text: The whole reply.
        passage_count: The number of passages in `prompt`.
        prompt: The prompt.
    """
    if not ids or passage_count == 1:
        return False
    if grades is not None:
        entries = set(zip(ids, grades, strict=True))
        examples = map(parse_integers, _GRADES_PATTERN.findall(prompt))
        return reply_text in prompt or any(
            entries == set(zip(numbers[::2], numbers[1::2], strict=False)) for numbers in examples
        )
    if len(ids) == 1:  # every label occurs in the prompt, but only an echo adds its passage
        return len(reply_text.split()) > 3 and reply_text in prompt
    if len(ids) >= passage_count - 1:  # the whole order of a small window often equals the example
        return False
    return reply_text in prompt or ids in map(parse_integers, _ORDER_PATTERN.findall(prompt))


def parse_integers(text: str) -> tuple[int, ...]:
    """Return the integers in `text`. One of over 18 digits is split."""
    return tuple(map(int, re.findall("[0-9]{1,18}", text)))
