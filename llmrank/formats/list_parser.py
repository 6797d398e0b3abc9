"""The parser of a reply that lists passages, in order or with grades.

A reply in a requested syntax is parsed strictly. Any other is rewritten into one spelling, and is
accepted only if all its possible answers agree, the model states one as its own, and no entry is
left over. The parser never chooses among answers.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from llmrank.core.errors import ResponseParseError
from llmrank.core.operations import Reply
from llmrank.formats.echo import EchoError, is_echo, parse_integers
from llmrank.formats.reply_text import (
    check_is_final,
    check_scale,
    extract_conclusion,
    has_lead_in,
    is_own_statement,
    remove_quotations,
)
from llmrank.strategies.base import MAX_GRADE


class Listing(NamedTuple):
    """What a reply lists.

    Attributes:
        ids: The passage ids, as written.
        grades: The grade of each id, or None if the reply is an order.
        is_structured: Whether it is the schema's array, best first. No schema can forbid a
            repeated id there, so the first entry for an id counts.
    """

    ids: tuple[int, ...]
    grades: tuple[float, ...] | None = None
    is_structured: bool = False


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern`, in which `~` is optional whitespace and `#` is an integer."""
    source = pattern.replace("~", r"\s*+").replace("#", r"[0-9]{1,18}+(?![0-9])")
    return re.compile(source, re.IGNORECASE | re.MULTILINE)


_STRICT_GRADES_PATTERN = _compile_pattern(
    r'\{(?:~"#"~:~[0-9]~,?)*+~\}'
    r'|\{~"grades"~:~\[(?:~\{~"id"~:~#~,~"grade"~:~[0-9]~\}~,?)*+~\]~\}'
)
_STRICT_ORDER_PATTERN = _compile_pattern(
    r'\[#\](?:~>~\[#\])*+|\[#(?:,~#)++\]|\{~"ranking"~:~\[(?:~#~,?)++~\]~\}|\{~"answer"~:~"#"~\}'
)

_NOUN = r"(?:passage|document|doc)"
_ID = r"(?:\[#\]|(?<![\w.-])#(?![\w%]|\.[0-9]))"
_GRADE = r"-?#(?:\.#)?"
_ID_FIELD = rf"""["']?(?:id|number|index|{_NOUN}(?:_?(?:id|number))?)["']?~:~({_ID})"""
_GRADE_FIELD = rf"""["']?(?:grade|score|relevance)["']?~:~({_GRADE})"""
_ENTRY = rf"~{_ID}~:~{_GRADE}~"
_MASK = "\0"  # replaces an answer that has been read

_LETTER_PATTERN = re.compile(
    r"""[\[("]([A-Z])[\])"]|\A([A-Z])(?:\]|(?=[.)]?$))|(?<=assage )([A-Z])\b""", re.MULTILINE
)
_ID_REWRITES = (  # `"Passage 2"` becomes `[2]`, and `"9"` becomes `9`
    (_compile_pattern(rf"(?:\b{_NOUN} ?)?\[ ?(?:{_NOUN}[ _]?)?(#) ?\]"), r"[\1]"),
    (_compile_pattern(rf"\b{_NOUN}[ _]?\N{{NUMBER SIGN}}?(#)\b"), r"[\1]"),
    (_compile_pattern(rf"""["'](\[#\]|{_GRADE})["']"""), r"\1"),
)
_ENTRY_REWRITES = (  # a record becomes `{2:9}`, and `[4] 2. [7]` becomes `[4] > [7]`
    (_compile_pattern(rf"\{{~{_ID_FIELD}~,~{_GRADE_FIELD}"), r"{\1:\2"),
    (_compile_pattern(rf"\{{~{_GRADE_FIELD}~,~{_ID_FIELD}"), r"{\2:\1"),
    (_compile_pattern(r"(?<=\]) (?:> )?#[.)] (?=\[)|(?<=[0-9\]]) ?(?:->|[≥≫→]|>>+) ?"), " > "),
)
_NUMBERED_ITEM = r"(#)[.)] (?:\[(#)\](?! ?[>,] ?\[)(.*)|(#)$)"
_NUMBERED_ITEM_PATTERN = _compile_pattern(_NUMBERED_ITEM)
_NUMBERED_LIST_PATTERN = _compile_pattern(  # up to three lines of comments may follow an item
    rf"(?<![\w.]){_NUMBERED_ITEM}(?:(?:\n.*){{0,3}}?\n{_NUMBERED_ITEM})*"
)
_LIST_PATTERN = _compile_pattern(
    # Grades: objects of one entry, one object, an empty array, or lines
    rf"(?P<grades>\{{{_ENTRY},?~\}}(?:~,?~\{{{_ENTRY},?~\}})++|\{{(?:{_ENTRY},?)*+~\}}"
    rf'|(?<="grades":) ?\[~\]|\A\[~\]\Z|(?:^{_ID} ?[:=] ?{_GRADE},?$\n?)++)'
    # An order: a JSON list, a chain, or ids that end a line or fill three
    rf"|\[~{_ID}(?:~,~{_ID})++~,?~\]"
    rf"|{_ID}\]?(?:~[>=]~\[#\])++|{_ID}(?:~>~{_ID})++"
    rf"|(?:^(?<![,;]\n)|(?<=[:=] )|(?<= is )){_ID}"
    rf"(?:(?:[,;]~{_ID})+|(?: ?{_ID})+|(?:\n{_ID}){{2,}})[.\]]?$"
)
# One id that the reply chooses
_PICK_PATTERN = _compile_pattern(
    r"\[#\](?= (?P<preference>is (?:the )?(?:best|most relevant)|answers the \w+ best)\b)"
    rf"|{_ID}(?=[.\]]?$|\]?~\}}|\. |,? (?:because|since)\b)"
    r"|\[#\](?= is (?:the )?(?:better|more relevant)\b|(?P<comment> (?-i:[A-Z(-])))"
)
_SENTENCE_CONTINUATION_PATTERN = re.compile(r"[\]}]* (?!(?:because|since|as|based|in|with) )[a-z]")
# In what no answer has claimed: an entry, a part of a chain or a list, or a reversed order
_LOST_ENTRY_PATTERN = _compile_pattern(
    rf'(?:[{{,]~#|\{{~\[#\]|"id"|"grade")~:|\[#\] ?[:=] ?#(?! ?\w)'
    rf"|(?:[<>]|{_MASK},)~(?:\[#\]|{_MASK})|{_MASK}\n#[.)] \["
    r"|\b(?:(?:worst|least(?: relevant)?) (?:first|to)|ascending)\b"
)
# Around grades: a line that is no `id: grade`, and a grade in a sentence
_LOST_LINE_PATTERN = _compile_pattern(rf"^{_ID}|{_ID} ?[:=]")
_STRAY_GRADE_PATTERN = _compile_pattern(r"\[#\][^.\n]{0,40}? [0-9]\b(?! \w)")
_NAMED_ID_PATTERN = _compile_pattern(r"\[#\]")
_NUMBER_PATTERN = _compile_pattern(_GRADE)


def parse_listing(reply: Reply, labels: Sequence[str], keep_count: int, prompt: str) -> Listing:
    """Return the one answer that `reply` gives. Its ids may be repeated or out of range.

    Args:
        reply: The model's reply.
        labels: The labels of the passages in the prompt.
        keep_count: The number of passages that the prompt asked for.
        prompt: The prompt. An answer that occurs in it may be an echo or a quotation.

    Raises:
        EchoError: The answer occurs in `prompt`, and is unlikely to do so by chance.
        ResponseParseError: `reply` has no answer, or several, or a part of it would be lost.
    """
    text = reply.text.strip()
    if _STRICT_GRADES_PATTERN.fullmatch(text):
        listing = _parse_grades(text, is_structured="[" in text)
    elif _STRICT_ORDER_PATTERN.fullmatch(text):
        listing = Listing(parse_integers(text))
        _check_bare_numbers(text, listing.ids, len(labels), caption=text[:10])
    else:
        listing = _parse_leniently(reply, labels, keep_count)
    if is_echo(listing.ids, listing.grades, text, len(labels), prompt):
        raise EchoError("the reply repeats the prompt's example, or text from a passage")
    return listing


def _parse_leniently(reply: Reply, labels: Sequence[str], keep_count: int) -> Listing:
    text = _normalize_reply(reply, labels)
    lists = list(_LIST_PATTERN.finditer(text))
    masked_text = _LIST_PATTERN.sub(lambda match: _MASK * len(match[0]), text)
    if _LOST_ENTRY_PATTERN.search(masked_text):
        raise ResponseParseError("the reply has an entry that does not parse")
    # Beside a list, a single id is a comment, unless the reply calls that passage the best.
    picks = [
        pick
        for pick in _PICK_PATTERN.finditer(masked_text)
        if pick["preference"] or (not lists and has_lead_in(text, pick.start()))
    ]
    listings = set(map(_parse_match, lists))
    if len(listings) > 1 or len({_parse_match(match).ids[:1] for match in lists + picks}) > 1:
        raise ResponseParseError("the reply holds several different answers")
    if lists:
        matches = [
            match for match in lists if not _SENTENCE_CONTINUATION_PATTERN.match(text, match.end())
        ]
    else:  # in a truncated reply, "[1] It is about" may begin a review of every passage
        matches = [pick for pick in picks if not (reply.truncated and pick["comment"])]
    statements = [match for match in matches if is_own_statement(text, match.start())]
    if not statements:
        raise ResponseParseError("no ranking in the reply")
    check_is_final(text, statements, "[0-9]", reply.truncated)
    statement, listing = statements[-1], _parse_match(statements[-1])
    prefix, suffix = masked_text[: statement.start()], masked_text[statement.end() :]
    if listing.grades is not None:
        _check_grades(statement[0], prefix, suffix, reply.truncated)
        return listing
    _check_bare_numbers(statement[0], listing.ids, len(labels), caption=prefix[-20:].lower())
    earlier_ids = parse_integers(" ".join(_NAMED_ID_PATTERN.findall(prefix)))
    if len(listing.ids) < keep_count and not set(earlier_ids) <= set(listing.ids):
        raise ResponseParseError("no ranking in the reply, which only compares some passages")
    return listing


def _normalize_reply(reply: Reply, labels: Sequence[str]) -> str:
    """Return the conclusion of `reply`, with one spelling of ids, records and numbered lists."""
    text = extract_conclusion(reply.text).replace(_MASK, " ")
    if reply.truncated:
        text = text.rstrip("0123456789")
    if labels[0] == "A":
        text = _LETTER_PATTERN.sub(
            lambda match: f"[{ord(match[1] or match[2] or match[3]) - ord('A') + 1}]", text
        )
    for pattern, replacement in _ID_REWRITES:
        text = pattern.sub(replacement, text)
    text = remove_quotations(text)
    for pattern, replacement in _ENTRY_REWRITES:
        text = pattern.sub(replacement, text)
    return _NUMBERED_LIST_PATTERN.sub(_convert_numbered_list, text)


def _convert_numbered_list(match: re.Match[str]) -> str:
    """Return the list as a chain, or "" if it only comments on the passages in turn."""
    items = _NUMBERED_ITEM_PATTERN.findall(match[0])
    if len(items) == 1:
        return match[0]
    numbers = [int(number) for number, *_ in items]
    ids = [int(named_id or bare_id) for _, named_id, _, bare_id in items]
    if numbers != list(range(1, len(items) + 1)):
        raise ResponseParseError("the reply's list is not numbered consecutively")
    if ids == numbers and any(len(comment) > 1 for _, _, comment, _ in items):
        return ""
    return " > ".join(f"[{passage_id}]" for passage_id in ids)


def _check_grades(answer_text: str, prefix: str, suffix: str, truncated: bool) -> None:
    """Raise `ResponseParseError` if the text around `answer_text` may alter its grades."""
    remainder = f"{prefix}\n{suffix}"
    check_scale(remainder, str(MAX_GRADE))
    if (
        any(remainder.count(left) != remainder.count(right) for left, right in ("{}", "[]"))
        or (truncated and len(suffix.split()) < 2)
        or _STRAY_GRADE_PATTERN.search(suffix)
        or ("{" not in answer_text and _LOST_LINE_PATTERN.search(remainder))
    ):
        raise ResponseParseError("the reply has an entry that does not parse")


def _check_bare_numbers(
    answer_text: str, ids: tuple[int, ...], passage_count: int, caption: str
) -> None:
    """Raise `ResponseParseError` if `answer_text` may be a list of grades instead of `ids`."""
    is_bare = ">" not in answer_text and not _NAMED_ID_PATTERN.search(answer_text)
    if not is_bare or len(ids) == 1 or max(ids) > MAX_GRADE + 1:
        return
    is_permutation = len({*ids}.intersection(range(1, passage_count + 1))) == len(ids)
    if "grade" in caption or "score" in caption or not (is_permutation or "rank" in caption):
        raise ResponseParseError("the reply's numbers may be grades instead of passage ids")


def _parse_match(match: re.Match[str]) -> Listing:
    is_grades = match.lastgroup == "grades"
    return _parse_grades(match[0]) if is_grades else Listing(parse_integers(match[0]))


def _parse_grades(text: str, is_structured: bool = False) -> Listing:
    numbers = _NUMBER_PATTERN.findall(text)
    grades = tuple(map(float, numbers[1::2]))
    is_fractional = "." in text and max(grades) <= 1
    if is_fractional or not all(0 <= grade <= MAX_GRADE for grade in grades):
        raise ResponseParseError(f"the reply's grades are not on the scale from 0 to {MAX_GRADE}")
    return Listing(tuple(map(int, numbers[::2])), grades, is_structured)
