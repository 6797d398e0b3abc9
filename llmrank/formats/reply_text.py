"""What both lenient parsers need: a reply's conclusion, and whether it states an answer as its own.

No error message here or in a parser quotes the reply, which may quote a private passage.
"""

import re
import unicodedata
from collections.abc import Sequence

from llmrank.core.errors import ResponseParseError
from llmrank.core.operations import Reply

_MAX_ANSWER_CHARACTERS = 100_000  # after any reasoning block
_MAX_LEAD_IN_CHARACTERS = 80
_PUNCTUATION_TABLE = str.maketrans("【】〔〕“”«»‘’–—", '[][]""""\'\'--', "*`")

_REASONING_TAG = (
    r"(?:\w{1,9}:)?(?:think(?:ing)?|thoughts?|reasoning|analysis|scratchpad|reflection)"
)
_REASONING_END_PATTERN = re.compile(
    rf"""(?<! ["'])(?:[<\[◁]/{_REASONING_TAG}[>\]▷]|<\|end_?(?:of_)?{_REASONING_TAG}\|>"""
    r"|<channel\|>|assistantfinal|<\|channel\|>final.{0,40}?<\|message\|>)",
    re.IGNORECASE,
)
_REASONING_START_PATTERN = re.compile(
    rf"[<\[◁]{_REASONING_TAG}[>\]▷]|<\|(?:begin|start)_?(?:of_)?{_REASONING_TAG}\|>|<\|channel\|?>"
    r"|\A\s*(?-i:analysis[A-Z\[])",
    re.IGNORECASE,
)
_CONTROL_TOKEN_PATTERN = re.compile(r"<\|\w+\|>")
_MARKUP_PATTERN = re.compile(r"```(?:json\w?|(?!yes|no)[a-z]+$)|^[ \t]*[-•] ", re.MULTILINE)
# A JSON property whose string starts with a letter, or any string of several words
_QUOTATION_PATTERN = re.compile(
    r'(?:"[a-z_]+" ?: ?"(?=[^\W\d])|(?:"[a-z_]+" ?: ?|(?<![^\s:(\[{,]))"(?=[^"\n]*[^\W\d]:? ))'
    r'(?:[^"\\\n]|\\.)*+",?'
)

# The stems of the words that name an answer
VERDICT_WORD = r"\b(?:answer|rank|order|grade|scor|rat[ei]|verdict|label|judg|relevan|best|give)"
# A conclusion discards all that precedes it, so it must open a sentence that no colon introduces.
_CONCLUSION_PATTERN = re.compile(
    r"(?:(?<!:\n)^|(?<=[.!?] ))[# ]*"
    rf"(?:(?:my |the )?final {VERDICT_WORD}\w*(?: is)?:|on second thought:|<answer>)",
    re.IGNORECASE | re.MULTILINE,
)
_ANSWER_TAG_PATTERN = re.compile(
    rf"\s?(?:</?(?:final|output|{VERDICT_WORD}\w*)>|\[rank(?:start|end)\])\s?", re.IGNORECASE
)
# What may directly precede an answer: the start of a clause, a caption, or "the answer is".
_LEAD_IN_PATTERN = re.compile(
    r"(?:(?<![,;])\n|[.!?] |。|(?<![0-9\]]), |[:=] ?|\b(?:so|I (?:give|choose|pick)) "
    rf"""|{VERDICT_WORD}[^:.,\n]*? (?:is|are|be|as|of|an?|them) )["'(\[{{#]*\Z""",
    re.IGNORECASE,
)
_OPENING_PATTERN = re.compile(
    rf"\n\W{{0,3}}(?:(?:the )?{VERDICT_WORD}\w*(?: \w+){{0,2}}\W{{1,4}})?", re.IGNORECASE
)
# What marks the answer that follows as someone else's, a draft, or the opposite of a choice.
_DISCLAIMER_PATTERN = re.compile(
    r"(?:\n> |\be\.g\.,?|\b(?:says|said|reads|states|contains|includes|quot\w+|draft|example"
    r"|(?:a|one) passage|format|error|(?<!to )(?:least|worst)|irrelevant|unrelated|not relevant)\b)"
    r"[^.,\n]*(?::\n\W*)?\Z",
    re.IGNORECASE,
)
_RETRACTION_PATTERN = re.compile(r"\b(?:wait|actually|correction)[,:]", re.IGNORECASE)
REFUSAL_PATTERN = re.compile(
    r"""(?<!["'])\bI(?:['’]m| am| must)? """
    r"(?:can ?not|can['’]t|won['’]t|will not|(?:unable|not able|refuse|decline) to)"
    r" (?:help|assist|comply|rank|order|grade|judge|rate|evaluate|assess|do th)",
    re.IGNORECASE,
)
_SCALE_PATTERN = re.compile(
    r"(?:(?:scale|grade|score)\w?(?: of| from)?:? |\()[01] ?(?:-|to) ?([0-9]++)(?! [a-z])"
    r"|\b[01] ?(?:-|to) ?([0-9]++) scale"
    r'|(?:out of|(?:scale|max)\w{0,6}":) ?([0-9]++)(?! ?[\w-])',
    re.IGNORECASE,
)


class RefusalError(ResponseParseError):
    """The model refused to answer, in its own words."""


def check_refusal(reply: Reply) -> None:
    """Raise `ResponseParseError` if the provider withheld `reply`, with its code if it gave one."""
    if reply.refusal:
        is_code = re.fullmatch(r"[a-z]+(?:_[a-z]+)+", reply.refusal)
        raise ResponseParseError("the model refused" + (f": {reply.refusal}" if is_code else ""))


def strip_reasoning(reply: str) -> str:
    """Return what follows the reasoning block of `reply`, in any model family's markup.

    Raises:
        ResponseParseError: The reasoning block is not closed.
    """
    text = _REASONING_END_PATTERN.split(reply)[-1]
    if _REASONING_START_PATTERN.search(text):
        raise ResponseParseError("the reply ends inside its reasoning block")
    return _CONTROL_TOKEN_PATTERN.sub("", text)


def extract_conclusion(reply: str) -> str:
    """Return the conclusion of `reply`, with normalized characters and whitespace, and no markup.

    Raises:
        RefusalError: The reply is a refusal.
        ResponseParseError: The reply is empty or too long, or its reasoning block is not closed.
    """
    text = strip_reasoning(reply)
    if len(text) > _MAX_ANSWER_CHARACTERS:
        raise ResponseParseError(f"the reply is longer than {_MAX_ANSWER_CHARACTERS:,} characters")
    if REFUSAL_PATTERN.search(text):
        raise RefusalError("the model refused")
    text = unicodedata.normalize("NFKC", _MARKUP_PATTERN.sub("", text))
    lines = text.translate(_PUNCTUATION_TABLE).splitlines()
    text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
    if not (text := _ANSWER_TAG_PATTERN.sub("\n", _CONCLUSION_PATTERN.split(text)[-1]).strip()):
        raise ResponseParseError("the reply is empty")
    return text


def remove_quotations(text: str) -> str:
    """Return `text` without its quoted prose: quotations, and reasons in JSON strings."""
    return _QUOTATION_PATTERN.sub("", text)


def has_lead_in(text: str, start: int) -> bool:
    """Return whether an answer may begin at the index `start` of `text`: not in mid-sentence."""
    return _LEAD_IN_PATTERN.search(get_lead_in(text, start)) is not None


def is_own_statement(text: str, start: int) -> bool:
    """Return whether what begins at the index `start` of `text` is the model's own answer."""
    return has_lead_in(text, start) and not _DISCLAIMER_PATTERN.search(get_lead_in(text, start))


def check_is_final(
    text: str, statements: Sequence[re.Match[str]], answer_pattern: str, truncated: bool
) -> None:
    """Raise `ResponseParseError` if the reply may conclude with another answer than it has stated.

    Args:
        text: The reply.
        statements: The matches in `text` that state the answer, in order.
        answer_pattern: Matches a part of any answer.
        truncated: Whether the reply reached the output token limit.
    """
    if truncated and not _OPENING_PATTERN.fullmatch(get_lead_in(text, statements[0].start())):
        raise ResponseParseError("its answer may be a draft")
    retraction = _RETRACTION_PATTERN.search(text, statements[-1].end())
    if retraction and (truncated or re.search(answer_pattern, text[retraction.end() :])):
        raise ResponseParseError("the reply retracts its answer")


def get_lead_in(text: str, start: int) -> str:
    """Return the end of `text` before the index `start`. A line break stands for its beginning."""
    if start > _MAX_LEAD_IN_CHARACTERS:
        return text[start - _MAX_LEAD_IN_CHARACTERS : start]
    return f"\n{text[:start]}"


def check_scale(text: str, max_grade: str) -> None:
    """Raise `ResponseParseError` if `text` names a scale that does not end at `max_grade`."""
    if any("".join(groups) != max_grade for groups in _SCALE_PATTERN.findall(text)):
        raise ResponseParseError(f"the reply uses a scale that does not end at {max_grade}")
