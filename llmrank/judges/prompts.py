"""Questions about one query's passages, as requests that fit the model."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from llmrank.core.client import Client
from llmrank.core.errors import InputError
from llmrank.core.operations import DecisionRequest, Request
from llmrank.core.truncation import FieldText, truncate_fields
from llmrank.formats.base import rotate_question
from llmrank.formats.schemas import build_object_schema
from llmrank.judges.templates import Passage, Template
from llmrank.judges.text import compute_passage_token_cap, extract_excerpt, sanitize_passage
from llmrank.strategies.base import Question

_MIN_PASSAGE_TOKENS = 16
_REASONED_REPLY_TOKENS = 512  # for one passage
_REASON_TOKENS_PER_PASSAGE = 64  # for each further one


class PromptVariant(NamedTuple):
    """What differs between the attempts at one question.

    Attributes:
        client: The model. After a rejection for length, it is a copy with a shorter context.
        reserves_reasoning: Whether part of the context is kept for reasoning.
        is_rotated: Whether the first passage is presented last. It serves the retry after a
            suspected echo: a judgment then names other labels, and an echo does not.
    """

    client: Client
    reserves_reasoning: bool = False
    is_rotated: bool = False


class PromptBuilder:
    """Builds the requests for one query, shortening passages to fit the model's context.

    Args:
        client: The model, whose profile and tokenizer set the limits.
        query: The query, or the conversation that ends with it.
        passages: The text of each candidate.
        instruction: The user's instruction, if any.
        passage_tokens: The token limit for one passage.

    Attributes:
        truncation_count: How many times the query or a passage has been shortened.

    Raises:
        UnreadableTextError: The model's vocabulary does not cover the text's script.
    """

    def __init__(
        self,
        client: Client,
        query: str,
        passages: Sequence[str],
        instruction: str | None,
        passage_tokens: int,
    ) -> None:
        self._client, self._passage_tokens = client, passage_tokens
        self._tokenizer, self._instruction = client.tokenizer, instruction
        self._passages = passages
        self._texts = [sanitize_passage(passage) for passage in passages]
        full_query = sanitize_passage(query)
        self._query = self._tokenizer.truncate_text(full_query, client.profile.context // 4)
        self.truncation_count = int(self._query != full_query)
        self._tokenizer.check_readable(self._query, self._texts)
        self._token_counts: dict[int, int] = {}
        self._excerpts: dict[tuple[int, int], str] = {}  # by item and token cap
        self._reserved_tokens: dict[tuple[str, int, str], int] = {}  # by kind, count and query

    def build_request(
        self, template: Template, question: Question, variant: PromptVariant
    ) -> Request | DecisionRequest:
        """Return the `variant` of the request that asks `question` with `template`.

        The request has a schema if the template and the model support one.

        Raises:
            InputError: The passages do not fit the context even at their minimum length.
        """
        answer_format, client, query = template.answer_format, variant.client, self._query
        profile = client.profile
        if client is not self._client:
            query = self._tokenizer.truncate_text(query, profile.context // 4)
            self.truncation_count += query != self._query
        if variant.is_rotated:
            question = rotate_question(question)
        token_counts = list(map(self._count_tokens, question.items))
        lengths = [min(token_count, self._passage_tokens) for token_count in token_counts]
        max_tokens = template.max_tokens or answer_format.get_token_limit(template, question)
        free_tokens = profile.context - profile.overhead
        # Measuring the template costs a rendering, which is needless if an overestimate fits.
        template_length = len(f"{template.system}{template.user}{query}{self._instruction}")
        if 4 * (len(lengths) * template_length + sum(lengths) + max_tokens) > free_tokens:
            free_tokens -= self._count_template_tokens(template, question, query)

        def compute_token_cap(max_tokens: int) -> int | None:
            """Return the passage limit that leaves `max_tokens` for the reply, if any is usable."""
            token_budget = free_tokens - max_tokens
            if variant.reserves_reasoning or profile.always_reasons:
                token_budget -= min(client.reasoning_token_budget, 2 * token_budget // 5)
            if sum(lengths) <= token_budget:
                return max(lengths)
            token_cap = compute_passage_token_cap(lengths, token_budget)
            return token_cap if token_cap >= _MIN_PASSAGE_TOKENS else None

        def render_request(token_cap: int) -> Request | DecisionRequest:
            texts = [self._fit_passage(item, token_cap) for item in question.items]
            return self._render_request(template, question, query, texts)

        if (token_cap := compute_token_cap(max_tokens)) is None:
            raise InputError(
                f"{len(lengths)} passages do not fit in the {profile.context}-token context "
                f"of {client.name}: use a smaller window, or a pointwise method"
            )
        self.truncation_count += sum(token_count > token_cap for token_count in token_counts)
        request = render_request(token_cap)
        if not isinstance(request, Request) or profile.in_process:
            return request
        if template.max_tokens:
            return replace(request, max_tokens=template.max_tokens)
        if template.asks_for_reasons:
            limit = _REASONED_REPLY_TOKENS + _REASON_TOKENS_PER_PASSAGE * (len(lengths) - 1)
            limit = min(limit, client.compute_reasoning_token_limit(request))
            return replace(request, max_tokens=limit, plain=request)
        if not template.schema_wording or profile.schema == "never":
            return request
        # A structured reply is longer, and so may leave less context for the passages.
        max_tokens = answer_format.get_structured_token_limit(template, question)
        if (lower_cap := compute_token_cap(max_tokens)) is None:
            return request
        prompt = render_request(lower_cap).prompt if lower_cap < token_cap else request.prompt
        schema = answer_format.build_json_schema(request, question)
        # A self-hosted server accepts a bare label as the root, which the prompt already asks for.
        if not (request.labels and profile.self_hosted):
            plain_text, schema_text = template.schema_wording
            prompt = schema_text.join(prompt.rsplit(plain_text, 1))  # no passage follows it
            schema = build_object_schema(answer=schema) if request.labels else schema
        schema_json = json.dumps(schema, separators=(",", ":"))
        return replace(
            request, prompt=prompt, max_tokens=max_tokens, schema=schema_json, plain=request
        )

    def _count_template_tokens(self, template: Template, question: Question, query: str) -> int:
        """Return the tokens that the request for `question` needs besides its passages."""
        passage_count = len(question.items)
        if (key := (template.kind, passage_count, query)) not in self._reserved_tokens:
            blank_text = self.build_blank_request(template, question, query).text
            self._reserved_tokens[key] = self._tokenizer.count(blank_text) + 2 * passage_count
        return self._reserved_tokens[key]

    def build_blank_request(
        self, template: Template, question: Question, query: str | None = None
    ) -> Request | DecisionRequest:
        """Return the request for `question` and `template` with empty passages.

        `query` replaces the real query if it is set.
        """
        texts = [""] * len(question.items)
        return self._render_request(template, question, query or self._query, texts)

    def _render_request(
        self, template: Template, question: Question, query: str, texts: list[str]
    ) -> Request | DecisionRequest:
        answer_format, keep = template.answer_format, template.get_keep_count(question)
        passages = list(map(Passage, answer_format.get_passage_labels(template, len(texts)), texts))
        system, prompt = template.render(
            query,
            passages,
            keep,
            self._instruction,
            question.requires_exact_count,
            question.min_grade or 0,
        )
        if answer_format.uses_decisions_api:
            passage_questions = template.render_questions(passages)
            return DecisionRequest(prompt, system, passage_questions, tuple(template.labels))
        return answer_format.build_request(template, question, prompt, system)

    def _count_tokens(self, item: int) -> int:
        """A very long text is not tokenized: any count above the limit has the same effect."""
        if item not in self._token_counts:
            text, limit = self._texts[item], 32 * self._passage_tokens
            self._token_counts[item] = limit if len(text) > limit else self._tokenizer.count(text)
        return self._token_counts[item]

    def _fit_passage(self, item: int, token_cap: int) -> str:
        if self._count_tokens(item) <= token_cap:
            return self._texts[item]
        if (item, token_cap) not in self._excerpts:
            self._excerpts[item, token_cap] = self._shorten_passage(item, token_cap)
        return self._excerpts[item, token_cap]

    def _shorten_passage(self, item: int, token_cap: int) -> str:
        def extract_text(text: str, max_tokens: int) -> str:
            return extract_excerpt(text, self._query, max_tokens, self._tokenizer)

        def count_tokens(text: str) -> int:
            return self._tokenizer.count(sanitize_passage(text))

        if isinstance(passage := self._passages[item], FieldText):
            return sanitize_passage(truncate_fields(passage, token_cap, count_tokens, extract_text))
        return sanitize_passage(extract_text(self._texts[item], token_cap), indented=True)
