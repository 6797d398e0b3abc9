"""The exceptions that llmrank raises, and the validation of arguments."""

import reprlib
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from numbers import Real
from typing import Any

_MAX_NUMBER = 1e15  # larger durations and rates overflow timers and integer conversions


class LLMRankError(Exception):
    """The base class of llmrank's errors.

    Attributes:
        rankings: After `rerank_many`, each query's `Ranking`, or None for a query that has none.
    """

    rankings: Sequence[Any] = ()


class InputError(LLMRankError, ValueError):
    """An option, a document or a file is invalid."""


class UnknownOptionError(InputError, TypeError):
    """A keyword argument names no option. It is a `TypeError` too, as for any Python function."""


class MissingExtraError(LLMRankError, ImportError):
    """A feature needs an extra that is not installed."""


class JudgementError(LLMRankError):
    """One call gave no usable answer, and retrying it unchanged would not help."""


class ResponseParseError(JudgementError):
    """The model's response does not match the output format."""


class RequestRejectedError(JudgementError):
    """The server rejected the request as invalid.

    Attributes:
        server_message: The server's error text, without any quotation of the prompt.
        parameter: The invalid request parameter, if the server named it in a field.
    """

    def __init__(
        self, message: str, server_message: str = "", parameter: str | None = None
    ) -> None:
        super().__init__(message)
        self.server_message = server_message
        self.parameter = parameter


class ContextLengthExceededError(RequestRejectedError):
    """The prompt exceeds the model's context length."""


class ContentFilterError(JudgementError):
    """The provider's content filter blocked the query or a passage."""


class TransientError(JudgementError):
    """A call failed in a way that a retry may fix: a rate limit, an overload or a lost connection.

    Args:
        message: What went wrong.
        retry_after: The seconds that the server asked to wait before a retry.
        status: The HTTP status code.
        limits: The "requests" and "tokens" a minute that the server allows, if it said.
        billed: Whether the provider may charge for the call although it failed.
        timed_out: Whether the call reached its timeout.
    """

    def __init__(
        self,
        message: str,
        *,
        retry_after: float | None = None,
        status: int | None = None,
        limits: dict[str, float] | None = None,
        billed: bool = False,
        timed_out: bool = False,
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.status = status
        self.limits = limits or {}
        self.billed = billed
        self.timed_out = timed_out


class RerankError(LLMRankError):
    """Judgments failed. `ranking` is what the others support, and is marked `degraded`."""

    def __init__(self, message: str, ranking: Any = None) -> None:
        super().__init__(message)
        self.ranking = ranking


class FatalError(RerankError):
    """No call can succeed: an invalid key, an unknown model, or no credit. It stops a job."""


class ForbiddenError(FatalError):
    """An HTTP 403 that does not say whether the API key or this one input caused it."""


class BudgetError(FatalError):
    """The next call could take the total cost past `max_cost`."""


class JobError(RerankError):
    """Some of a job's queries failed. `report.failures` has the causes."""

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


def check_count(name: str, value: object, minimum: int = 1) -> None:
    """Raise `InputError` unless `value`, the argument `name`, is an integer >= `minimum`."""
    if not (is_number(value) and hasattr(value, "__index__") and value.__index__() >= minimum):
        raise InputError(
            f"{name} must be a whole number of at least {minimum}, not {reprlib.repr(value)}"
        )


def check_positive(name: str, value: float | None) -> None:
    """Raise `InputError` unless `value`, the argument `name`, is None or a finite number > 0."""
    if value is not None and not (is_number(value) and 0 < value <= _MAX_NUMBER):
        raise InputError(
            f"{name} must be above 0 and at most {_MAX_NUMBER:g}, not {reprlib.repr(value)}"
        )


def is_number(value: object) -> bool:
    """Return whether `value` is a real number, of Python or of NumPy, and not a boolean."""
    return isinstance(value, Real) and not isinstance(value, bool)


def find_nearest_name(name: str, valid_names: Iterable[str], cutoff: float = 0.0) -> str | None:
    """Return the entry of `valid_names` most like `name`, ignoring case and underscores.

    Return None if no entry's similarity, from 0 to 1, reaches `cutoff`.
    """
    spellings = {valid.lower().replace("_", ""): valid for valid in valid_names}
    matches = get_close_matches(name[:100].lower().replace("_", ""), spellings, 1, cutoff)
    return spellings[matches[0]] if matches else None


def check_option_names(names: Iterable[str], valid_names: Collection[str]) -> None:
    """Raise `UnknownOptionError`, with the nearest of `valid_names`, for any other of `names`."""
    for name in names:
        if name not in valid_names:
            nearest_name = find_nearest_name(str(name), valid_names)
            raise UnknownOptionError(
                f"unknown option {name!r:.60}: the nearest valid one is {nearest_name!r}"
            )
