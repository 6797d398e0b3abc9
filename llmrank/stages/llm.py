"""An LLM as a reranker: a strategy and a judge, joined by the executor."""

from dataclasses import replace
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

from llmrank.core.context import QueryContext
from llmrank.core.errors import FatalError, InputError, JudgementError, RerankError, check_count
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.status import HitStatus, StageReport, Status
from llmrank.core.usage import Usage
from llmrank.formats import get_format
from llmrank.judges.judge import Judge
from llmrank.judges.templates import Template, load_template
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.providers.discovery import create_client_fingerprint
from llmrank.stages.client import ClientStage
from llmrank.stages.coverage import Coverage
from llmrank.stages.executor import StrategyExecutor
from llmrank.stages.judgments import Judgments, publish_judgments
from llmrank.stages.result import StageResult
from llmrank.strategies import FullOrder, Heats, resolve_strategy
from llmrank.strategies.base import Effort, Strategy, Task
from llmrank.strategies.fingerprints import get_strategy_fingerprint

_load_packaged_template = cache(load_template)


class LLMReranker(ClientStage):
    """A stage that ranks by asking an LLM the questions of a strategy.

    Args:
        model: The client, behind its middleware.
        method: A method's name, or a strategy. By default the prompt or the model selects it.
        effort: The effort level, for a method that has one.
        prompt: A packaged template's name, or a path. By default the strategy selects it.
        instruction: The reranker's default instruction, which `prompt` must render. It is part of
            the fingerprint, and reaches the judge through the query's options.
        passage_tokens: The token limit for one passage. By default it is the profile's.

    Raises:
        InputError: A value is invalid, or the method, the prompt and the model are incompatible.
    """

    def __init__(
        self,
        model: ClientPipeline,
        method: str | Strategy | None = None,
        effort: Effort | None = None,
        prompt: str | Path | None = None,
        instruction: str | None = None,
        passage_tokens: int | None = None,
    ) -> None:
        super().__init__(model)
        self._instruction = instruction
        self._prompt = load_template(prompt, instruction) if prompt else None
        self.strategy = resolve_strategy(method or self._select_default_method(), effort)
        self._format = get_format(self.strategy.asks)
        # Labels need every rank, so they get their own strategy unless `method` names one.
        self._label_strategy = self.strategy
        if method in (None, "listwise") and isinstance(self.strategy, Heats):
            self._label_strategy = FullOrder(effort=self.strategy.effort)
        check_count("passage_tokens", 16 if passage_tokens is None else passage_tokens, 16)
        self._passage_tokens = passage_tokens or self.client.profile.passage_tokens
        self._validate_strategy()

    def __repr__(self) -> str:
        return f"{self.client.name} by {self.strategy}"

    def get_fingerprint(self) -> Fingerprint:
        """Identify the model, the strategies, the prompt and the token limits."""
        return create_client_fingerprint(
            "llm",
            self.client,
            self._initial_context_length,
            strategy=get_strategy_fingerprint(self.strategy),
            label_strategy=get_strategy_fingerprint(self._label_strategy),
            prompt=self.templates[None].hash(self._instruction),
            passage_tokens=self._passage_tokens,
        )

    async def prepare(self) -> None:
        """Prepare the client, and record its context length before any call."""
        await super().prepare()
        _ = self._initial_context_length

    @cached_property
    def _initial_context_length(self) -> int:
        """The context length of the prepared client. A server's error may lower the profile's."""
        return self.client.profile.context

    @property
    def estimates_relevance(self) -> bool:
        """Whether the strategy's answer format holds relevance estimates."""
        return self._format.estimates_relevance

    @property
    def takes_instruction(self) -> bool:
        """Whether the prompt renders an instruction."""
        return self._prompt is None or self._prompt.renders_instruction

    @property
    def templates(self) -> dict[str | None, Template]:
        """The templates by kind, with the strategy's own under None. Call `prepare` first."""
        if self._prompt:
            return {None: self._prompt}
        kind, style = self.strategy.asks, self.client.profile.prompt_style
        name = f"{style}-{kind}" if style and self._format.has_styled_prompts else kind
        names = [(None, name), *self._format.follow_up_prompts.items()]
        return {kind: _load_packaged_template(name) for kind, name in names}

    async def _rank_documents(self, context: QueryContext) -> StageResult:
        strategy = self._label_strategy if context.ranks_all else self.strategy
        document_count, usage = len(context.documents), Usage()
        report = StageReport(self.client.name, repr(strategy))
        if document_count < (1 if self.estimates_relevance else 2):  # there is nothing to ask
            relevance: list[float] | None = [] if self.estimates_relevance else None
            statuses = dict.fromkeys(range(document_count), HitStatus.UNJUDGED)
            return StageResult(
                list(range(document_count)), relevance, document_count, (report,), usage, statuses
            )
        try:
            pending_judge = self._create_judge(context, usage)
            judge = await (
                context.deadline.run_with_timeout(pending_judge)
                if context.deadline.time_budget
                else pending_judge
            )
            coverage = Coverage(
                lambda question: judge.get_template(question).answer_format,
                judge.blocked_items,
                usage,
            )
            executor = StrategyExecutor(judge.answer_question, coverage, context, usage)
            top_k = document_count if context.ranks_all else context.top_k
            task = Task(
                document_count,
                top_k,
                context.prior,
                context.options.min_score,
                context.limit,
                context.ranks_all,
                context.next_depth,
            )
            outcome = await executor.execute_strategy(strategy(task))
        except (FatalError, JudgementError) as error:
            return StageResult.failed(document_count, report.model, report.method, error, usage)
        usage.cuts = judge.prompt_builder.truncation_count
        usage.lost += len(judge.blocked_items)
        report = _build_report(report, executor, coverage, judge, context)
        statuses = coverage.get_statuses(document_count)
        order = sorted(outcome.order, key=judge.blocked_items.__contains__)
        estimates = coverage.select_estimates(outcome)
        is_trusted = report.status is Status.COMPLETE or (
            self.estimates_relevance and coverage.is_complete
        )
        has_failed = report.status is Status.LOST or (executor.out_of_time and coverage.is_empty)
        claimed_count = outcome.settled if is_trusted and not has_failed else 0
        settled_items = list(takewhile(lambda item: item not in statuses, order[:claimed_count]))
        template = self.templates[None]
        result = StageResult(
            order,
            None if estimates is None else [estimates.get(item, 0.0) for item in order],
            len(settled_items),
            (report,),
            usage,
            statuses,
            self._format.get_grade_scale(template),
            template.hash(context.options.instruction),
            RerankError if has_failed else None,
            estimates,
        )
        unfused_result = result
        if outcome.unfused_estimates is not None:
            unfused_result = replace(result, relevance=None, estimates=outcome.unfused_estimates)
        publish_judgments(self, Judgments(context, unfused_result, tuple(coverage.answers)))
        return result

    async def _create_judge(self, context: QueryContext, usage: Usage) -> Judge:
        await self.prepare()
        return await Judge.create(self.model, self.templates, context, usage, self._passage_tokens)

    def _select_default_method(self) -> str:
        default_method = self.client.profile.method
        if self._prompt is None or self._prompt.kind == resolve_strategy(default_method).asks:
            return default_method
        if method := self._prompt.answer_format.default_method:
            return method
        raise InputError(f"a prompt of kind {self._prompt.kind!r} generates text, and cannot rank")

    def _validate_strategy(self) -> None:
        asks, name = self.strategy.asks, self.client.name
        if self._prompt and self._prompt.kind != asks:
            raise InputError(
                f"{self.strategy} needs a prompt of kind {asks!r}, not {self._prompt.kind!r}"
            )
        if self._format.uses_decisions_api and not name.startswith("openai:"):
            raise InputError(f"method='decisions' needs OpenAI's Decisions API, which {name} lacks")
        if getattr(self.strategy, "first_token", False) and not self.client.profile.top_logprobs:
            raise InputError(f"{name} gives no token probabilities: use method='listwise'")


def _build_report(
    report: StageReport,
    executor: StrategyExecutor,
    coverage: Coverage,
    judge: Judge,
    context: QueryContext,
) -> StageReport:
    problems = [f"judgment failed: {problem}" for problem in executor.problems]
    blocked = sorted(judge.blocked_items.items())
    if len(blocked) == len(context.documents) > 1:
        problems.append(f"the provider refused the query, or all its documents: {blocked[0][1]}")
        blocked = []
    for item, cause in blocked:
        position, document_id = context.get_position(item), context.documents[item].id
        description = position if document_id is None else f"{position} ({document_id})"
        problems.append(f"the provider refused document {description}: {cause}")
    if problems:
        return replace(report, status=Status.LOST, problems=tuple(problems))
    if executor.out_of_time and not coverage.is_complete:
        error = context.deadline.create_time_budget_error()
        problem = f"{error} before {report.model} had judged every candidate"
        return replace(report, status=Status.OUT_OF_TIME, problems=(problem,))
    return replace(report, status=Status.UNREFINED) if executor.out_of_time else report
