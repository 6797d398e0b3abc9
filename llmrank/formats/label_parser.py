"""The parser of one label from a fixed set, such as Yes or No, or a grade from 0 to 3."""

import re
from collections.abc import Mapping, Sequence
from math import exp, isfinite, isnan

from llmrank.core.errors import JudgementError, ResponseParseError
from llmrank.formats.reply_text import (
    VERDICT_WORD,
    check_is_final,
    check_scale,
    extract_conclusion,
    get_lead_in,
    is_own_statement,
    remove_quotations,
)

_STRICT_LABEL_PATTERN = re.compile(r'(?:\{\s*"answer"\s*:\s*)?"?([^"]*+)(?:"\s*\}?)?')
_LABEL_SUFFIX = r"(?=$|[^\w\s/%?-](?![0-9])| [-(](?! ?[0-9])| (?:because|since|it|the|this)\b)"
_LIST_NUMBER_PATTERN = re.compile(r"^[0-9]+[.)] (?=\S)", re.MULTILINE)
# A caption that names no verdict, such as a rubric's "Coverage:"
_ASPECT_PATTERN = re.compile(
    rf"""[\n.,](?![^\n.,]*(?:{VERDICT_WORD}|overall))[^\n.,]*[:=] ?["'(\[]?\Z"""
)
_BOOLEAN_ALIASES = {"true": "yes", "false": "no", "yes": "true", "no": "false"}


def parse_label(reply: str, labels: Sequence[str], truncated: bool = False) -> int:
    """Parse the label that a reply concludes with.

    Args:
        reply: The reply's text.
        labels: The possible answers.
        truncated: Whether the reply reached the output token limit.

    Returns:
        An index into `labels`.

    Raises:
        ResponseParseError: `reply` states no label, or several.
    """
    if (match := _STRICT_LABEL_PATTERN.fullmatch(reply.strip())) and match[1] in labels:
        return labels.index(match[1])
    indices = {label.lower(): index for index, label in enumerate(labels)}
    aliases = {alias: indices[word] for alias, word in _BOOLEAN_ALIASES.items() if word in indices}
    indices = aliases | indices
    any_label = "|".join(map(re.escape, sorted(indices, key=len, reverse=True)))
    text = remove_quotations(re.sub(f'"({any_label})"', r"\1", extract_conclusion(reply).lower()))
    if labels[-1].isdecimal():
        check_scale(text, labels[-1])
    list_number_count = len(_LIST_NUMBER_PATTERN.findall(text))
    if list_number_count > 1 or (text[:3] == "1. " and (truncated or "\n" in text)):
        text = _LIST_NUMBER_PATTERN.sub("- ", text)  # list numbers are not grades
    scale = rf"(?:\.0+)?(?: ?(?:/|out of) ?{re.escape(labels[-1].lower())})?"
    matches = re.finditer(rf"(?<!\w)({any_label}){scale}{_LABEL_SUFFIX}", text, re.MULTILINE)
    statements = [match for match in matches if is_own_statement(text, match.start())]
    verdicts = [
        match
        for match in statements
        if not _ASPECT_PATTERN.search(get_lead_in(text, match.start()))
    ] or statements
    stated_indices = {indices[match[1]] for match in verdicts}
    if len(stated_indices) != 1:
        cause = "states more than one" if stated_indices else "is none"
        raise ResponseParseError(f"the reply {cause} of {', '.join(labels)}")
    check_is_final(text, verdicts, rf"\b(?:{any_label})\b", truncated)
    return stated_indices.pop()


def normalize_label_probabilities(
    labels: Sequence[str], logprobs: Mapping[str, float]
) -> list[float]:
    """Return a probability for each of `labels`, summing to 1.

    The labels that `logprobs` omits share the remaining probability mass.

    Raises:
        ResponseParseError: `logprobs` has none of `labels`.
        JudgementError: A log-probability is NaN, or none is finite.
    """
    reported = {label: logprobs[label] for label in labels if label in logprobs}
    if not reported:
        raise ResponseParseError(f"the reply is none of {', '.join(labels)}")
    if any(map(isnan, reported.values())) or not isfinite(max(reported.values())):
        raise JudgementError("the model's probabilities are NaN")
    mass = {label: exp(min(max(logprob, -700.0), 0.0)) for label, logprob in reported.items()}
    remaining_mass = min(max(1 - sum(mass.values()), 0.0), min(mass.values()) / 2)
    weights = [
        mass.get(label, remaining_mass / max(len(labels) - len(mass), 1)) for label in labels
    ]
    return [weight / sum(weights) for weight in weights]
