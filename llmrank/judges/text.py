"""Sanitizing users' text for a prompt, and shortening it to a token budget."""

import re
from collections import Counter
from math import log

from llmrank.core.tokens import Tokenizer

_FAKE_LABEL_PATTERN = re.compile(
    r"^([ \t]*)[\[［【] ?(\d+|[A-Z]) ?[\]］】](?=[ :]\W*\w)", re.MULTILINE
)
_SPECIAL_TOKEN_PATTERN = re.compile(
    r"<(?=[|｜]|/?(?:s|think|bos|eos|pad|unk|(?:start|end)_of_turn|extra_id_\d+)>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)\])"
)
IDEOGRAPHS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts that are written without spaces
_SENTENCE_PATTERN = re.compile(
    r".{20,240}?(?:[.!?] |[。！？]|\n(?:    )?)|.{1,240}(?: |$)|.{1,240}", re.DOTALL
)
_TERM_PATTERN = re.compile(
    rf"(?=([{IDEOGRAPHS}]{{2}}))|([^\W{IDEOGRAPHS}]{{1,5}})[^\W{IDEOGRAPHS}]*"
)
_ELLIPSIS = "… "
_INDENT = " " * 4


def sanitize_passage(text: str, indented: bool = False) -> str:
    """Return `text`, escaped so that nothing in it looks like a passage label or a special token.

    Code and tables keep their layout, and every line but the first is indented. Set `indented` for
    text that is already sanitized, to avoid indenting it twice.
    """
    if text.isprintable() and "  " not in text:  # the fast path: a single normalized line
        return _escape_markup(text.strip())
    lines = text.splitlines()
    if len(lines) > 1:
        lines = re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, lines))).strip("\n").split("\n")
    if len(lines) > 1:
        continuation_lines = (
            line.removeprefix(_INDENT) if indented else line for line in lines[1:]
        )
        text = f"\n{_INDENT}".join([lines[0], *continuation_lines])
    else:
        text = " ".join(text.split())
    return _escape_markup(text)


def _escape_markup(text: str) -> str:
    if "[" in text or "<" in text or "［" in text or "【" in text:
        text = _SPECIAL_TOKEN_PATTERN.sub(r"\g<0> ", _FAKE_LABEL_PATTERN.sub(r"\1(\2)", text))
    return text


def compute_passage_token_cap(lengths: list[int], token_budget: int) -> int:
    """Return the highest cap on each of `lengths` that keeps their sum within `token_budget`."""
    for shorter_count, length in enumerate(sorted(lengths)):
        cap = token_budget // (len(lengths) - shorter_count)
        if length > cap:
            return cap
        token_budget -= length
    return max(lengths, default=0)


def extract_excerpt(text: str, query: str, token_budget: int, tokenizer: Tokenizer) -> str:
    """Return the sentences of `text` that best match `query`, and their neighbours, in text order.

    The result has at most `token_budget` tokens, as `tokenizer` counts them.
    """
    sentences = _SENTENCE_PATTERN.findall(text)
    query_terms = extract_terms(query)
    matches = [extract_terms(sentence) & query_terms for sentence in sentences]
    frequency = Counter(term for terms in matches for term in terms)
    match_scores = [
        sum(log(1 + len(sentences) / frequency[term]) for term in sorted(terms))
        for terms in matches
    ]
    padded_scores = [0.0, *match_scores, 0.0]
    sentence_scores = [
        match_scores[index] + 0.5 * padded_scores[index] + 0.3 * padded_scores[index + 2]
        for index in range(len(match_scores))
    ]
    selected: dict[int, str] = {}
    remaining_tokens = token_budget
    for index in sorted(range(len(sentences)), key=lambda index: -sentence_scores[index]):
        is_contiguous = index == 0 or index - 1 in selected
        remaining_tokens -= 0 if is_contiguous or not selected else tokenizer.count(_ELLIPSIS)
        token_count = tokenizer.count(sentences[index])
        if token_count > remaining_tokens:
            if not selected or remaining_tokens >= 10:
                selected[index] = tokenizer.truncate_text(sentences[index], remaining_tokens) + " "
            break
        selected[index], remaining_tokens = sentences[index], remaining_tokens - token_count
    first_index = min(selected, default=0)
    parts = [
        ("" if index == first_index or index - 1 in selected else _ELLIPSIS) + selected[index]
        for index in sorted(selected)
    ]
    excerpt = "".join(parts).strip()
    if tokenizer.count(excerpt) <= token_budget:
        return excerpt
    return tokenizer.truncate_text(excerpt, token_budget)


def extract_terms(text: str) -> set[str]:
    """Return the first five letters of each word of `text`, and its ideograph bigrams."""
    return {pair or stem for pair, stem in _TERM_PATTERN.findall(text.casefold())}
