"""Jobs in which an LLM generates text: queries, rewrites, expansions and summaries."""

import hashlib
import heapq
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal, Unpack

from llmrank.core.context import CallPolicy, JobScope, QueryContext
from llmrank.core.documents import Query
from llmrank.core.errors import InputError, check_count
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.operations import Request
from llmrank.core.storage import check_output_path, format_json_line
from llmrank.core.usage import Usage
from llmrank.files.sources import Source
from llmrank.files.texts import read_corpus, read_topics
from llmrank.formats import TEXT_FORMAT
from llmrank.jobs.runner import JobOptions, run_job
from llmrank.jobs.task import QueryResult, Report
from llmrank.judges.format_retry import request_answer
from llmrank.judges.prompts import PromptVariant
from llmrank.judges.templates import Passage, load_template
from llmrank.judges.text import sanitize_passage
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.providers.discovery import create_client_fingerprint
from llmrank.stages.base import Stage

Step = Literal["queries", "rewrites", "expansions", "summaries"]

# By step: the maximum numbers of input tokens and output tokens.
_TOKEN_LIMITS = {
    "queries": (384, 64),
    "rewrites": (512, 96),
    "expansions": (512, 160),
    "summaries": (8192, 256),
}
_MIN_INPUT_TOKENS = 16


def generate(
    step: Step,
    llm: Stage,
    source: Source,
    out: str | Path,
    *,
    count: int | None = None,
    prompt: str | Path | None = None,
    instruction: str | None = None,
    **job: Unpack[JobOptions],
) -> Report:
    """Generate a text for each document or query with an LLM, as a resumable job.

    Args:
        step: "queries" or "summaries" of a corpus, or "rewrites" or "expansions" of queries.
        llm: A reranker, whose first model generates the texts.
        source: The corpus or the queries.
        out: The output, a .jsonl file in BEIR's format.
        count: The size of a deterministic sample, which a larger `count` extends. By default, all.
        prompt: The name or path of a prompt of kind "text". By default, that of `step`.
        instruction: Text that the prompt includes.
        **job: Options of `run_job`, such as `max_cost`, `dry_run`, `batch` and `workers`.

    Returns:
        The run's report.

    Raises:
        InputError: An argument or the input is invalid. No call has been made.
        JobError: Some items failed. A rerun retries only these.
        FatalError: The job had to stop, for example at `max_cost`. A rerun resumes it.
    """
    task = _GenerationTask(step, llm, prompt, instruction)
    check_output_path(out, (".jsonl",), source)
    items: Iterable[Query]
    if step in ("rewrites", "expansions"):
        items = (Query(qid, text, []) for qid, text in read_topics(source).items())
    else:
        documents = (document for document in read_corpus(source) if document.passage.strip())
        items = (Query(document.id, "", [document]) for document in documents)
    if count is not None:
        check_count("count", count)
        items = heapq.nsmallest(
            count, items, lambda item: hashlib.sha256(item.id.encode()).digest()
        )
    return run_job(task, items, out, **job)


class _GenerationTask:
    """The `JobTask` of `generate`. Its record is the generated text."""

    def __init__(
        self, step: Step, llm: Stage, prompt: str | Path | None, instruction: str | None
    ) -> None:
        self._step, self._template = step, load_template(prompt or step, instruction)
        self._instruction = instruction
        if step not in _TOKEN_LIMITS or self._template.answer_format is not TEXT_FORMAT:
            raise InputError(
                f"step must be one of {', '.join(_TOKEN_LIMITS)}, with a prompt of kind 'text' "
                f"(step={step!r}, prompt={prompt!r})"
            )
        if not llm.get_clients():
            raise InputError(f"llm must have an LLM to generate text with, and {llm} has no LLM")
        self._model = llm.get_clients()[0]
        self._client, self.max_concurrent_queries = self._model.client, 2 * self._model.concurrency

    @property
    def has_local_model(self) -> bool:
        """Whether the client runs in this process."""
        return self._client.profile.in_process

    def get_clients(self) -> list[ClientPipeline]:
        """Return the one client that generates."""
        return [self._model]

    async def prepare(self) -> None:
        """Prepare the client."""
        await self._client.prepare()

    def get_fingerprint(self) -> Fingerprint:
        """Return the step, the client and the prompt."""
        prompt, client = self._template.hash(self._instruction), self._client
        return create_client_fingerprint(
            "generate-job", client, client.profile.context, step=self._step, prompt=prompt
        )

    def get_key_texts(self, query: Query) -> list[str]:
        """Return the passage of `query`, if it has one."""
        return [document.passage for document in query.documents]

    async def process_query(self, query: Query, scope: JobScope) -> QueryResult:
        """Generate the text for `query`, whose input is truncated to fit the context."""
        max_input_tokens, max_output_tokens = _TOKEN_LIMITS[self._step]
        full_text, usage = sanitize_passage(query.text or query.documents[0].passage), Usage()
        render = partial(self._template.render, instruction=self._instruction)

        async def build_request(variant: PromptVariant) -> Request:
            tokenizer, profile = variant.client.tokenizer, variant.client.profile
            template_tokens = tokenizer.count("".join(render("", [Passage("", "")])))
            token_budget = profile.context - profile.overhead - template_tokens - max_output_tokens
            token_budget = max(min(max_input_tokens, token_budget), _MIN_INPUT_TOKENS)
            text = tokenizer.truncate_text(full_text, token_budget)
            tokenizer.check_readable(text, [])
            usage.cuts = int(text != full_text)
            system, prompt = render(text, [Passage("", text)])
            return Request(prompt, system, max_output_tokens)

        parse = partial(TEXT_FORMAT.parse_text, allow_truncated=self._client.profile.in_process)
        context = QueryContext(query.text, query.documents, policy=CallPolicy(job=scope))
        text = await request_answer(self._model, build_request, parse, context, usage)
        return QueryResult(text, None, usage)

    def format_output(self, query: Query, record: str) -> str:
        """Return one line of BEIR's format."""
        row = {"_id": query.id, "text": record, "metadata": {"written_by": self._client.name}}
        if self._step == "expansions":  # repeated, so that the query's terms weigh most
            row["text"] = f"{query.text} {query.text} {record}"
        return format_json_line(row)
