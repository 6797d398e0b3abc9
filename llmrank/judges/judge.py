"""An LLM that answers a strategy's questions about one query's passages."""

import asyncio
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Self

from llmrank.core.context import QueryContext
from llmrank.core.errors import ContentFilterError, ForbiddenError, JudgementError
from llmrank.core.operations import Operation, Reply, Response
from llmrank.core.threads import run_in_new_thread
from llmrank.core.usage import Usage
from llmrank.formats.reply_text import REFUSAL_PATTERN, RefusalError
from llmrank.judges.format_retry import request_answer
from llmrank.judges.output_limit import get_output_limit_state
from llmrank.judges.prompts import PromptBuilder, PromptVariant
from llmrank.judges.templates import Template
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.strategies.base import Answer, Question

# Above these sizes, rendering on the event loop would delay other queries.
_THREAD_OFFLOAD_CHARACTERS = 400_000
_THREAD_OFFLOAD_TRUNCATED_CHARACTERS = 40_000
_HARMLESS_QUERY = "the weather"


@dataclass
class Judge:
    """Answers questions about one query's passages. Build it with `create`.

    Attributes:
        model: The client, behind its middleware.
        templates: The strategy's own template under None, and any others under their kinds.
        prompt_builder: Builds the requests.
        context: The query.
        usage: Counts the calls, reads and repairs.
        render_lock: If set, requests are rendered in a thread, one at a time.
        blocked_items: For each passage that a content filter blocked, the provider's message.
    """

    model: ClientPipeline
    templates: Mapping[str | None, Template]
    prompt_builder: PromptBuilder
    context: QueryContext
    usage: Usage
    render_lock: asyncio.Lock | None = None
    blocked_items: dict[int, str] = field(default_factory=dict)

    @classmethod
    async def create(
        cls,
        model: ClientPipeline,
        templates: Mapping[str | None, Template],
        context: QueryContext,
        usage: Usage,
        passage_tokens: int,
    ) -> Self:
        """Return a judge that reads at most `passage_tokens` of each passage.

        `model`, `templates`, `context` and `usage` become its attributes.

        Raises:
            UnreadableTextError: The model's vocabulary does not cover the text's script.
        """
        passages = [document.passage for document in context.documents]
        lengths = list(map(len, passages))
        truncated_length = sum(length for length in lengths if length > 3 * passage_tokens)
        render_in_thread = (
            sum(lengths) > _THREAD_OFFLOAD_CHARACTERS
            or truncated_length > _THREAD_OFFLOAD_TRUNCATED_CHARACTERS
        )
        query, instruction = context.conversation or context.query, context.options.instruction
        build = partial(PromptBuilder, model.client, query, passages, instruction, passage_tokens)
        build_in_thread = render_in_thread or model.client.profile.in_process
        prompt_builder = await run_in_new_thread(build) if build_in_thread else build()
        render_lock = asyncio.Lock() if render_in_thread else None
        return cls(model, templates, prompt_builder, context, usage, render_lock)

    def get_template(self, question: Question) -> Template:
        """Return the template that asks `question`."""
        return self.templates.get(question.asks) or self.templates[None]

    async def answer_question(self, question: Question) -> Answer | None:
        """Return the answer to `question`, or None if a content filter left too few passages.

        Raises:
            JudgementError: No usable answer arrived.
            FatalError: No call can succeed.
        """
        try:
            return await self._ask_unblocked_items(question)
        except (ContentFilterError, ForbiddenError, RefusalError) as error:
            await self._find_blocked_items(question, error)
        try:
            return await self._ask_unblocked_items(question)
        except ForbiddenError as error:  # a probe has shown that the key is valid
            raise ContentFilterError(str(error)) from None

    async def _ask_unblocked_items(self, question: Question) -> Answer | None:
        template, items = self.get_template(question), question.items
        if self.blocked_items:
            items = tuple(item for item in items if item not in self.blocked_items)
            if len(items) < (1 if template.answer_format.estimates_relevance else 2):
                return None
            question = replace(question, items=items, keep=min(question.keep, len(items)))
        self.usage.reads += len(items)
        # A packaged prompt's output limit suffices, and a local model's reply is constrained.
        has_known_limit = template.schema_wording or self.model.client.profile.in_process
        state = get_output_limit_state(self.model)
        async with nullcontext() if has_known_limit else state.get_slot(self.context):
            answer, repair_count = await request_answer(
                self.model,
                partial(self._render_request, question),
                partial(template.answer_format.parse_response, template, question),
                self.context,
                self.usage,
                self.usage.rounds,
                tuple(map(self.context.get_position, items)),
            )
        self.usage.repairs += repair_count
        return answer

    async def _render_request(self, question: Question, variant: PromptVariant) -> Operation:
        template = self.get_template(question)
        build = partial(self.prompt_builder.build_request, template, question, variant)
        if self.render_lock is None:
            return build()
        async with self.render_lock:
            return await run_in_new_thread(build)

    async def _find_blocked_items(self, question: Question, error: Exception) -> None:
        """Split `question` to distinguish a bad key, a blocked query and blocked passages.

        Live calls bisect it. A Batch API takes hours for each step, so it gets single passages.
        """
        template, blank_question = self.get_template(question), Question((0, 1))
        build_blank = partial(self.prompt_builder.build_blank_request, template, blank_question)
        is_forbidden = isinstance(error, ForbiddenError)
        if is_forbidden and await self._is_blocked(build_blank(_HARMLESS_QUERY)):
            raise error
        job = self.context.policy.job
        split_group = _split_into_singles if job and job.batch else _split_in_half
        blocked_groups, any_accepted = [question.items], False
        while any(group[1:] for group in blocked_groups):
            if (
                len(blocked_groups) == 4
                and not any_accepted
                and await self._is_blocked(build_blank())
            ):
                raise ContentFilterError(f"the provider refused the query: {error}")
            groups = [part for group in blocked_groups for part in split_group(group)]
            blocked_groups = await self._select_blocked_groups(question, groups)
            any_accepted = any_accepted or blocked_groups != groups
        self.blocked_items.update((item, str(error)) for [item] in blocked_groups)

    async def _select_blocked_groups(
        self, question: Question, groups: list[tuple[int, ...]]
    ) -> list[tuple[int, ...]]:
        variant = PromptVariant(self.model.client)
        requests = [
            await self._render_request(replace(question, items=group, keep=1), variant)
            for group in groups
        ]
        # Every probe ends before one raises, so that a batch job queues them all in one round.
        outcomes = await asyncio.gather(*map(self._is_blocked, requests), return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return list(compress(groups, outcomes))

    async def _is_blocked(self, request: Operation) -> bool:
        try:
            await self.model.send_request(request, _check_not_refused, self.context, self.usage)
        except (JudgementError, ForbiddenError) as error:
            return isinstance(error, ContentFilterError | ForbiddenError)
        return False


def _check_not_refused(response: Response) -> None:
    if isinstance(response, Reply) and (response.refusal or REFUSAL_PATTERN.search(response.text)):
        raise ContentFilterError("the model refused the prompt")


def _split_into_singles(items: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [(item,) for item in items]


def _split_in_half(items: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [half for half in (items[: len(items) // 2], items[len(items) // 2 :]) if half]
