"""Checks of a query's texts for local models. Each runs in a thread, off the event loop."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from llmrank.backends.languages import is_foreign_passage, is_foreign_query, is_non_latin
from llmrank.core.context import QueryContext
from llmrank.core.status import HitStatus, StageReport, Status
from llmrank.core.threads import run_in_new_thread
from llmrank.core.tokens import HubTokenizer, Tokenizer
from llmrank.stages.result import StageResult


async def get_passages(context: QueryContext) -> list[str]:
    """Return the text that a model reads of each document in `context`."""
    return await run_in_new_thread(lambda: [document.passage for document in context.documents])


async def find_foreign_documents(
    context: QueryContext, load_tokenizer: Callable[[], Awaitable[HubTokenizer]] | None = None
) -> set[int]:
    """Return the indices of the documents that are not in English, or all if the query is not.

    `load_tokenizer` returns an English model's tokenizer, whose vocabulary helps with short texts.
    It is not called for a query in another script.
    """
    query, passages = context.query, await get_passages(context)
    all_indices = set(range(len(passages)))
    if is_non_latin(query):
        return all_indices
    tokenizer = await load_tokenizer() if load_tokenizer else None

    def classify_texts() -> set[int]:
        indices = {index for index in all_indices if is_foreign_passage(passages[index], tokenizer)}
        english_passages = [passages[index] for index in all_indices - indices]
        # The detector assigns no language to emoji, which an English vocabulary lacks.
        is_unreadable = tokenizer and not tokenizer.can_read(query, [])
        if is_unreadable or is_foreign_query(query, tokenizer, english_passages):
            return all_indices
        return indices

    return await run_in_new_thread(classify_texts)


async def check_readable(context: QueryContext, tokenizer: Tokenizer) -> None:
    """Raise `InputError` if `tokenizer` cannot encode the script of the texts in `context`."""
    await run_in_new_thread(tokenizer.check_readable, context.query, await get_passages(context))


async def demote_unreadable_documents(
    result: StageResult, context: QueryContext, tokenizer: HubTokenizer
) -> StageResult:
    """Return `result` with the documents in a script that `tokenizer` lacks last, and unjudged.

    Their scores would be arbitrary. If there are any, the result is degraded.
    """
    unreadable = await run_in_new_thread(
        lambda: {
            index: HitStatus.UNJUDGED
            for index, document in enumerate(context.documents)
            if is_non_latin(document.passage) and not tokenizer.can_read(document.passage, [])
        }
    )
    if not unreadable:
        return result
    problem = (
        f"{result.model} cannot read the script of {len(unreadable)} of {len(result.order)} "
        "documents, which are ranked last: use a multilingual model"
    )
    ranks = [rank for rank, index in enumerate(result.order) if index not in unreadable]
    readable_result = replace(
        result,
        order=[result.order[rank] for rank in ranks],
        relevance=result.relevance and [result.relevance[rank] for rank in ranks],
        estimates=result.estimates
        and {index: value for index, value in result.estimates.items() if index not in unreadable},
        settled=0,
        stages=(StageReport(result.model, "", Status.REPLACED, (problem,)), *result.stages),
    )
    return readable_result.expand_subset(range(len(result.order)), unreadable)
