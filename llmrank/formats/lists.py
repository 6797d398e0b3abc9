"""Formats whose reply lists several passages: "order" and "grades"."""

import json
from collections.abc import Sequence, Sized
from dataclasses import replace
from random import Random

from llmrank.core.errors import ResponseParseError
from llmrank.core.operations import Reply, Request
from llmrank.formats.base import (
    BASE_REPLY_TOKENS,
    AnswerFormat,
    FormatOptions,
    ParsedAnswer,
    get_reply_shape,
)
from llmrank.formats.list_parser import Listing, parse_listing
from llmrank.formats.schemas import (
    JsonSchema,
    build_array_schema,
    build_integer_schema,
    build_object_schema,
)
from llmrank.strategies.base import MAX_GRADE, Answer, Question

_MAX_TOKENS_PER_ID = 7  # " > [12]" in the least efficient tokenizers
_MAX_TOKENS_PER_GRADE = 9  # `"12": 9,` on a line of its own
_MAX_TOKENS_PER_RECORD = 20  # `{"id": 12, "grade": 9},` indented over four lines
_TYPICAL_TOKENS_PER_ENTRY = 4
_TYPICAL_TOKENS_PER_RECORD = 9
_TYPICAL_TOKENS_PER_JSON_ID = 2


class OrderFormat(AnswerFormat):
    """The best passages in order, as `[2] > [1]` or as a JSON list. Grades also give an order."""

    def _parse_reply(
        self, options: FormatOptions, question: Question, reply: Reply, prompt: str
    ) -> ParsedAnswer:
        items, keep_count = question.items, options.get_keep_count(question)
        labels = self.get_passage_labels(options, len(items))
        listing = parse_listing(reply, labels, keep_count, prompt)
        order = tuple(rank_listed_items(listing, items))
        # A complete ranking may omit the last passage of the window, whose rank is implied.
        may_omit_last = not reply.truncated and listing.grades is None
        _check_length(order, min(keep_count, len(items) - may_omit_last), keep_count)
        return Answer(order), len(listing.ids) - len(order) + max(0, keep_count - len(order))

    def get_token_limit(self, options: FormatOptions, question: Question) -> int:
        """Allow tokens for each id that the reply is asked to name."""
        return BASE_REPLY_TOKENS + _MAX_TOKENS_PER_ID * options.get_keep_count(question)

    def build_request(
        self, options: FormatOptions, question: Question, prompt: str = "", system: str = ""
    ) -> Request:
        """Return a request that is answered with an order."""
        request = super().build_request(options, question, prompt, system)
        shape = len(question.items), options.get_keep_count(question)
        return replace(request, permutation=shape, json_list=options.json_list)

    def build_json_schema(self, request: Request, question: Question) -> JsonSchema:
        """Return the schema of `{"ranking":[2,1]}`."""
        passage_count, keep_count = get_reply_shape(request)
        id_schema = build_integer_schema(1, passage_count)
        return build_object_schema(ranking=build_array_schema(id_schema, keep_count, keep_count))

    def create_synthetic_reply(self, request: Request, rng: Random) -> Reply:
        """Return a random order, with the token count of the syntax that the prompt requests."""
        is_json = request.json_list or request.schema
        id_tokens = _TYPICAL_TOKENS_PER_JSON_ID if is_json else _TYPICAL_TOKENS_PER_ENTRY
        ids = _sample_ids(request, rng)
        text = " > ".join(f"[{passage_id}]" for passage_id in ids)
        return Reply(text, output_tokens=id_tokens * len(ids))


class GradesFormat(AnswerFormat):
    """The best passages with grades from 0 to 9, as `{"2":9,"1":4}`."""

    def _parse_reply(
        self, options: FormatOptions, question: Question, reply: Reply, prompt: str
    ) -> ParsedAnswer:
        items, keep_count = question.items, options.get_keep_count(question)
        labels = self.get_passage_labels(options, len(items))
        listing = parse_listing(reply, labels, keep_count, prompt)
        if listing.grades is None:
            raise ResponseParseError(
                "the reply is an order or a list of numbers, not grades: "
                "for a model that can only order, use method='listwise'"
            )
        grades = rank_listed_items(listing, items)
        # A short list means that the other passages are irrelevant, so it must have lost no entry.
        if len(grades) < min(keep_count, len(set(listing.ids))):
            raise ResponseParseError(f"the reply grades an id outside 1 to {len(items)}")
        repair_count = len(listing.ids) - len(grades)
        if question.requires_exact_count:
            _check_length(grades, keep_count, keep_count)
            repair_count += max(0, keep_count - len(grades))
        return Answer(tuple(grades), tuple(grades.values())), repair_count

    def get_grade_scale(self, options: FormatOptions) -> tuple[int, ...]:
        """Return TREC's four levels, which the packaged prompt anchors at 0, 3, 6 and 9."""
        return 0, 1, 2, 3

    def get_token_limit(self, options: FormatOptions, question: Question) -> int:
        """Allow tokens for every passage, since a model may grade more than it is asked to."""
        return BASE_REPLY_TOKENS + _MAX_TOKENS_PER_GRADE * len(question.items)

    def get_structured_token_limit(self, options: FormatOptions, question: Question) -> int:
        """Allow tokens for the property names, which each record repeats."""
        record_tokens = _MAX_TOKENS_PER_RECORD * options.get_keep_count(question)
        return max(self.get_token_limit(options, question), BASE_REPLY_TOKENS + record_tokens)

    def build_request(
        self, options: FormatOptions, question: Question, prompt: str = "", system: str = ""
    ) -> Request:
        """Return a request that is answered with grades."""
        request = super().build_request(options, question, prompt, system)
        return replace(request, grades=(len(question.items), options.get_keep_count(question)))

    def build_json_schema(self, request: Request, question: Question) -> JsonSchema:
        """Return the schema of `{"grades":[{"id":2,"grade":9}]}`. Only an array keeps an order."""
        passage_count, keep_count = get_reply_shape(request)
        record_schema = build_object_schema(
            id=build_integer_schema(1, passage_count), grade=build_integer_schema(0, MAX_GRADE)
        )
        min_count = keep_count if question.requires_exact_count else 0
        return build_object_schema(grades=build_array_schema(record_schema, min_count, keep_count))

    def create_synthetic_reply(self, request: Request, rng: Random) -> Reply:
        """Return random grades from the upper half of the scale."""
        grades = {passage_id: rng.randint(5, MAX_GRADE) for passage_id in _sample_ids(request, rng)}
        entry_tokens = _TYPICAL_TOKENS_PER_RECORD if request.schema else _TYPICAL_TOKENS_PER_ENTRY
        return Reply(json.dumps(grades), output_tokens=entry_tokens * len(grades))


def rank_listed_items(listing: Listing, items: Sequence[int]) -> dict[int, float]:
    """Return the `items` that `listing` names, best first, with their grades in 0..1, or 0.

    An id that is out of range is dropped, and so is a repetition.

    Raises:
        ResponseParseError: No id is valid, the ids seem to count from 0, or a repeated id
            contradicts its first grade.
    """
    ids, grades = listing.ids, listing.grades
    if 0 in ids and max(ids) < len(items):
        raise ResponseParseError("the reply seems to number the passages from 0")
    ranked: dict[int, float] = {}
    for passage_id, grade in zip(ids, grades or [0.0] * len(ids), strict=True):
        if 1 <= passage_id <= len(items):
            first_grade = ranked.setdefault(items[passage_id - 1], grade / MAX_GRADE)
            if first_grade != grade / MAX_GRADE and not listing.is_structured:
                raise ResponseParseError(f"the reply gives passage {passage_id} two grades")
    if ids and not ranked:
        raise ResponseParseError(f"no ranking in the reply: its ids are outside 1 to {len(items)}")
    return dict(sorted(ranked.items(), key=lambda entry: -entry[1]))


def _check_length(listed_items: Sized, required_count: int, keep_count: int) -> None:
    if 2 * len(listed_items) < max(required_count, 1):
        raise ResponseParseError(
            f"it names only {len(listed_items)} of the {keep_count} passages asked for"
        )


def _sample_ids(request: Request, rng: Random) -> list[int]:
    passage_count, keep_count = get_reply_shape(request)
    return rng.sample(range(1, passage_count + 1), keep_count)
