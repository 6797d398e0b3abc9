"""The interface that every answer format implements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from random import Random

from llmrank.core.errors import ResponseParseError
from llmrank.core.operations import Operation, Reply, Request, Response
from llmrank.formats.grammars import Grammar
from llmrank.formats.reply_text import check_refusal
from llmrank.formats.schemas import JsonSchema
from llmrank.strategies.base import Answer, Question

ParsedAnswer = tuple[Answer, int]  # the answer, and the number of repairs made to the reply

BASE_REPLY_TOKENS = 16


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """The fields of a template that configure its answer format.

    Attributes:
        labels: The possible grades, worst first. For "pick", the answer that selects each passage.
        lead_in: The text that a local model's reply is forced to start with.
        letters: Whether passages are labelled A, B, C instead of 1, 2, 3.
        whole: Whether the model always orders the whole window, whatever `Question.keep` is.
        json_list: Whether the prompt asks for an order as a JSON list. Only a dry run reads it.
        max_tokens: The output token limit, if the format's own is not to apply.
        asks_for_reasons: Whether the wording of a user's prompt invites prose before the answer.
    """

    labels: list[str] = field(default_factory=list)
    lead_in: str = ""
    letters: bool = False
    whole: bool = False
    json_list: bool = False
    max_tokens: int | None = None
    asks_for_reasons: bool = False

    def get_keep_count(self, question: Question) -> int:
        """Return how many passages the reply to `question` is asked to name."""
        return len(question.items) if self.whole else question.keep


@dataclass(frozen=True)
class AnswerFormat:
    """How one kind of judgment is requested, constrained, parsed and interpreted.

    By default a reply is free text, with no grammar.

    Attributes:
        default_method: The method that a prompt of this kind selects. None if it cannot rank.
        is_single_passage: Whether a template receives `passage` instead of `passages`.
        is_comparison: Whether a passage that a reply omits is outranked, rather than unjudged.
        estimates_relevance: Whether an answer holds relevance estimates. If not, it holds only an
            order, which needs two passages and implies the rank of a single omitted passage.
        has_styled_prompts: Whether `ModelProfile.prompt_style` selects a packaged prompt.
        follow_up_prompts: The packaged prompt for each other kind that a strategy may ask.
        uses_decisions_api: Whether requests go to OpenAI's Decisions API.
        grammar_class: The grammar that constrains a local model's reply, if it needs one.
    """

    default_method: str | None
    is_single_passage: bool = False
    is_comparison: bool = False
    estimates_relevance: bool = True
    has_styled_prompts: bool = False
    follow_up_prompts: Mapping[str, str] = field(default_factory=dict)
    uses_decisions_api: bool = False
    grammar_class: type[Grammar] | None = None

    def validate_options(self, options: FormatOptions) -> None:
        """Raise `ValueError` if `options` lack something that this format requires."""

    def get_passage_labels(self, options: FormatOptions, passage_count: int) -> list[str]:
        """Return the labels of `passage_count` passages under `options`.

        Raises:
            InputError: The format cannot label that many passages.
        """
        return [str(number) for number in range(1, passage_count + 1)]

    def requires_passage_labels(self, options: FormatOptions) -> bool:
        """Return whether a template with `options` must render each passage's label."""
        return not self.is_single_passage

    def get_grade_scale(self, options: FormatOptions) -> tuple[int, ...]:
        """Return the grades that scores from 0 to 1 map to under `options`, or () if ungraded."""
        return ()

    def get_token_limit(self, options: FormatOptions, question: Question) -> int:
        """Return the output token limit for `question` under `options`, without reasoning."""
        return BASE_REPLY_TOKENS

    def get_structured_token_limit(self, options: FormatOptions, question: Question) -> int:
        """Return what `get_token_limit` returns, for a reply that follows the JSON schema."""
        return self.get_token_limit(options, question)

    def build_request(
        self, options: FormatOptions, question: Question, prompt: str = "", system: str = ""
    ) -> Request:
        """Return the request for `question`.

        Args:
            options: The template's format options.
            question: The strategy's question.
            prompt: The rendered user message.
            system: The rendered system message.
        """
        max_tokens = self.get_token_limit(options, question)
        return Request(prompt, system, max_tokens, tuple(options.labels), options.lead_in)

    def build_json_schema(self, request: Request, question: Question) -> JsonSchema:
        """Return the schema of a structured reply to `request`, which asks `question`."""
        raise NotImplementedError

    def create_grammar(
        self, request: Request, encode: Callable[[str], list[int]], eos_token_id: int, offset: int
    ) -> Grammar | None:
        """Return the grammar that constrains a local model's reply to `request`, or None.

        `encode`, `eos_token_id` and `offset` are passed to `Grammar`.
        """
        if self.grammar_class is None:
            return None
        return self.grammar_class(*get_reply_shape(request), encode, eos_token_id, offset)

    def create_synthetic_reply(self, request: Request, rng: Random) -> Reply:
        """Return a valid reply to `request` of typical length, drawn from `rng`, for a dry run."""
        return Reply("an invented reply", output_tokens=request.max_tokens // 2)

    def parse_response(
        self,
        options: FormatOptions,
        question: Question,
        response: Response,
        request: Operation | None = None,
    ) -> ParsedAnswer:
        """Parse `response` as the answer to `question`, for a template with `options`.

        An answer that occurs in the prompt of `request` is suspected of being an echo.

        Returns:
            The answer, and the number of repairs made to the reply.

        Raises:
            ResponseParseError: The response is a refusal or an echo, or holds no single answer.
            JudgementError: The label probabilities are NaN.
        """
        if not isinstance(response, Reply):
            return build_graded_answer(question, response.values, len(options.labels)), 0
        check_refusal(response)
        prompt = (request.plain or request).text if isinstance(request, Request) else ""
        presented = rotate_question(question) if response.is_rotated else question
        try:
            return self._parse_reply(options, presented, response, prompt)
        except ResponseParseError as error:
            if response.truncated:
                raise type(error)(f"the reply ran out of tokens, and {error}") from None
            raise

    def _parse_reply(
        self, options: FormatOptions, question: Question, reply: Reply, prompt: str
    ) -> ParsedAnswer:
        raise NotImplementedError


def get_reply_shape(request: Request) -> tuple[int, int]:
    """Return how many passages `request` presents, and how many its reply must list."""
    return request.grades or request.permutation or (0, 0)


def build_graded_answer(
    question: Question, levels: Sequence[float | None], level_count: int
) -> Answer:
    """Return the answer that grades each item of `question`.

    Args:
        question: The question that was asked.
        levels: For each item, its level from 0 to `level_count - 1`, or None if it has none.
        level_count: The number of levels on the scale.

    Raises:
        ResponseParseError: `levels` has the wrong length, or no finite value.
    """
    if len(levels) != len(question.items):
        raise ResponseParseError(f"{len(levels)} grades for {len(question.items)} passages")
    grades = {
        item: min(max(level / (level_count - 1), 0.0), 1.0)
        for item, level in zip(question.items, levels, strict=True)
        if level is not None and isfinite(level)
    }
    if not grades:
        raise ResponseParseError("the model refused to grade")
    order = sorted(grades, key=lambda item: -grades[item])
    return Answer(tuple(order), tuple(grades[item] for item in order))


def rotate_question(question: Question) -> Question:
    """Return `question` with its first item last, so that every passage has another label."""
    return replace(question, items=question.items[1:] + question.items[:1])
