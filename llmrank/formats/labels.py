"""Formats whose reply is one label of a fixed set: "pick", "yes-no", "grade" and "decisions"."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from string import ascii_uppercase

from llmrank.core.errors import InputError, ResponseParseError
from llmrank.core.operations import Reply, Request
from llmrank.formats.base import (
    BASE_REPLY_TOKENS,
    AnswerFormat,
    FormatOptions,
    ParsedAnswer,
    build_graded_answer,
)
from llmrank.formats.label_parser import normalize_label_probabilities, parse_label
from llmrank.formats.list_parser import parse_listing
from llmrank.formats.lists import rank_listed_items
from llmrank.formats.schemas import JsonSchema
from llmrank.strategies.base import Answer, Question


class _LabelFormat(AnswerFormat):
    """A local model needs no grammar for these: its logits for the labels are read directly."""

    def build_json_schema(self, request: Request, question: Question) -> JsonSchema:
        """Return the schema of a string that is one of the labels."""
        return {"type": "string", "enum": list(request.labels)}

    def create_synthetic_reply(self, request: Request, rng: Random) -> Reply:
        """Return random log-probabilities for the labels."""
        logprobs = {label: -1 - rng.random() for label in request.labels}
        prose_tokens = max(request.max_tokens - BASE_REPLY_TOKENS, 0) // 4
        return Reply(output_tokens=prose_tokens + (3 if request.lead_in else 1), logprobs=logprobs)


class PickFormat(_LabelFormat):
    """The label of the best passage. The labels' probabilities, if reported, order the others."""

    def get_passage_labels(self, options: FormatOptions, passage_count: int) -> list[str]:
        """Return labels that are one token each, so that each has a probability."""
        if passage_count < 10 and not (options.labels or options.letters):  # "10" may be two tokens
            return super().get_passage_labels(options, passage_count)
        labels = options.labels or list(ascii_uppercase)
        if passage_count > len(labels):
            raise InputError(
                f"this prompt compares {len(labels)} passages, not {passage_count}: each passage "
                "needs a single-token label, so use a smaller window"
            )
        return labels[:passage_count]

    def requires_passage_labels(self, options: FormatOptions) -> bool:
        """A template with its own `labels`, as duoT5 has, identifies passages by position."""
        return not options.labels

    def build_request(
        self, options: FormatOptions, question: Question, prompt: str = "", system: str = ""
    ) -> Request:
        """Return a request that is answered with a passage's label."""
        labels = self.get_passage_labels(options, len(question.items))
        return Request(prompt, system, BASE_REPLY_TOKENS, tuple(labels), options.lead_in)

    def _parse_reply(
        self, options: FormatOptions, question: Question, reply: Reply, prompt: str
    ) -> ParsedAnswer:
        items, labels = question.items, self.get_passage_labels(options, len(question.items))
        indices: list[int] = []
        repair_count = 0
        if reply.text or not reply.logprobs:
            indices, repair_count = _parse_pick(reply, labels, prompt)
        if reply.logprobs and (not indices or _starts_with_label(reply.text, labels[indices[0]])):
            probabilities = normalize_label_probabilities(labels, reply.logprobs)
            reported = [index for index, label in enumerate(labels) if label in reply.logprobs]
            order = sorted(
                reported if len(items) > 2 else (0, 1),
                key=lambda index: (-probabilities[index], items[index]),
            )
            return Answer(
                tuple(items[index] for index in order),
                tuple(probabilities[index] for index in order),
            ), 0
        if question.keep > 1 and len(items) > 2:
            raise ResponseParseError("the reply has no probabilities for the passages' labels")
        return Answer(tuple(items[index] for index in indices)), repair_count


class PointwiseFormat(_LabelFormat):
    """One of the template's `labels`, such as No or Yes, as the relevance of one passage."""

    def validate_options(self, options: FormatOptions) -> None:
        """Require two or more distinct `labels`."""
        distinct = {
            label.casefold() for label in options.labels if isinstance(label, str) and label
        }
        if len(distinct) < max(2, len(options.labels)):
            raise ValueError(
                f"`labels` must be two or more different strings, worst first: {options.labels}"
            )

    def _parse_reply(
        self, options: FormatOptions, question: Question, reply: Reply, prompt: str
    ) -> ParsedAnswer:
        """Return the label's index, or its expected value if the first token has probabilities."""
        labels, is_label_first = options.labels, True
        level = 0.0
        if reply.text or not reply.logprobs:
            level = index = parse_label(reply.text, labels, reply.truncated)
            is_label_first = _starts_with_label(reply.text, labels[index])
        if reply.logprobs and is_label_first:
            probabilities = normalize_label_probabilities(labels, reply.logprobs)
            level = sum(index * probability for index, probability in enumerate(probabilities))
            return build_graded_answer(question, [level], len(labels)), 0
        if question.requires_probabilities:
            raise ResponseParseError("the reply's label has no probability, but other replies' do")
        # A label that follows the reasons that the prompt asked for can have no probability.
        follows_reasons = options.asks_for_reasons and not is_label_first
        answer = build_graded_answer(question, [level], len(labels))
        return replace(answer, lacks_probabilities=not follows_reasons), 0


class GradeFormat(PointwiseFormat):
    """A pointwise label that is also stored as the passage's grade.

    OpenAI's Decisions API returns one for each of many passages in a single call.
    """

    def get_grade_scale(self, options: FormatOptions) -> tuple[int, ...]:
        """Return the labels if they are all numbers, and otherwise their indices."""
        if all(label.isdecimal() for label in options.labels):
            return tuple(map(int, options.labels))
        return tuple(range(len(options.labels)))


def _parse_pick(reply: Reply, labels: Sequence[str], prompt: str) -> tuple[list[int], int]:
    """Return the indices into `labels` that `reply` prefers, best first, and the repair count."""
    if reply.text in labels or labels[0] not in ("1", "A"):  # a template's own labels are words
        return [parse_label(reply.text, labels, reply.truncated)], 0
    listing = parse_listing(reply, labels, 1, prompt)
    grades = rank_listed_items(listing, range(len(labels)))
    best_grades = list(grades.values())[:2]
    if listing.grades is not None and best_grades[:1] == best_grades[1:]:
        raise ResponseParseError("the reply prefers no passage")
    return list(grades), len(listing.ids) - len(grades)


def _starts_with_label(text: str, label: str) -> bool:
    """Return whether the log-probabilities at the first word of `text` are those of `label`."""
    first_words = re.sub(r"""\A(?:\s*\{\s*"answer"\s*:)?[\s"'\[(*`]*""", "", text)
    return first_words.casefold().startswith(label.casefold())
