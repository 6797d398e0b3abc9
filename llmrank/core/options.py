"""The per-query options, and the declaration that every option of a reranker uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from typing import Any, Literal, Self, TypedDict, TypeVar, get_type_hints

from llmrank.core.documents import validate_query
from llmrank.core.errors import InputError, check_count, check_option_names, check_positive
from llmrank.core.fields import FieldNames, Fields
from llmrank.core.option_types import check_option_type

T = TypeVar("T")

MAX_SUBQUERY_COUNT = 20

# The auxiliary models (fallback, prefilter, query writer) that inherit an option.
InheritanceScope = Literal["none", "same provider", "all"]


class ModelKind(Flag):
    """The kinds of model that an option can apply to."""

    HOSTED_LLM = auto()
    RERANK_API = auto()
    USER_CLIENT = auto()
    LOCAL_LLM = auto()
    LOCAL_SCORER = auto()
    STAGE = auto()  # another reranker, which is already built
    HOSTED = HOSTED_LLM | RERANK_API
    LLM = HOSTED_LLM | USER_CLIENT | LOCAL_LLM
    CLIENT = LLM | RERANK_API  # its calls pass through the middleware
    NOT_STAGE = CLIENT | LOCAL_SCORER
    ANY = NOT_STAGE | STAGE


@dataclass(frozen=True)
class OptionSpec:
    """What the command line, the pipeline builder and stored keys need to know of an option.

    Attributes:
        help_panel: The section of `--help` that lists the option.
        help_text: Its description.
        applies_to: The kinds of model that support it. Any other kind raises `InputError`.
        inherited_by: The auxiliary models that inherit it.
        keyed: Whether its value is part of the reranker's fingerprint. Set it to False only if the
            option cannot change a final result, or if the fingerprint of the stage that consumes
            it already covers its effect.
        exposed: Whether the command line offers it, and for a per-query option, also the server
            and the adapters. If False, only `Reranker` and its methods accept it.
        applies_to_labeling: Whether the commands that label, grade or generate text offer it.
            If False, `label` also rejects a teacher that has this per-query option set.
    """

    help_panel: str
    help_text: str
    applies_to: ModelKind
    inherited_by: InheritanceScope
    keyed: bool
    exposed: bool
    applies_to_labeling: bool


def declare_option(
    default: T,
    help_panel: str,
    help_text: str,
    applies_to: ModelKind = ModelKind.ANY,
    *,
    inherited_by: InheritanceScope = "none",
    keyed: bool = True,
    exposed: bool = True,
    applies_to_labeling: bool = True,
) -> T:
    """Return a dataclass field with the value `default`. `OptionSpec` describes the rest."""
    spec = OptionSpec(
        help_panel, help_text, applies_to, inherited_by, keyed, exposed, applies_to_labeling
    )
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True, kw_only=True, eq=False)
class QueryOptions:
    """The options that one query can set. A reranker's constructor sets their defaults.

    The command line, the server and the adapters derive their options from these fields, and
    stages read them from `QueryContext.options`. Append a new option after the existing ones:
    the Haystack adapter accepts them as positional arguments, in this order.

    Raises:
        InputError: A value has the wrong type or is out of range.
    """

    min_score: float | None = declare_option(
        None,
        "Ranking",
        "Keep only documents whose estimated relevance, from 0 to 1, is at least this.",
        applies_to_labeling=False,
    )
    time_budget: float | None = declare_option(
        None,
        "Failures",
        "Wall-clock seconds for a query. The best ranking by then is returned.",
        keyed=False,  # a result that the budget cut short is never stored as final
        applies_to_labeling=False,
    )
    instruction: str | None = declare_option(
        None, "Ranking", "A sentence on what makes a document relevant."
    )
    fields: Fields | None = declare_option(
        None,
        "Ranking",
        "A field to show the model, in place of the title and text.",
        keyed=False,  # a stored result's key includes the rendered text
    )
    trace: bool = declare_option(
        False, "Ranking", "Keep each call's prompt and reply.", keyed=False, exposed=False
    )
    evidence: bool = declare_option(
        False,
        "Context",
        "Give each hit an excerpt: its sentences that answer the query.",
        applies_to_labeling=False,
    )
    max_context_tokens: int | None = declare_option(
        None,
        "Context",
        "Keep only the best excerpts that fit in this many tokens together.",
        applies_to_labeling=False,
    )
    deduplicate: bool = declare_option(
        False,
        "Context",
        "Drop each document that is a near copy of an earlier one, before a model reads it.",
        applies_to_labeling=False,
    )
    subqueries: Sequence[str] | None = declare_option(
        None,
        "Context",
        "The parts of a compound question. Each is ranked, and gets its share of the results.",
        applies_to_labeling=False,
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            if (value := getattr(self, option.name)) is not option.default:
                check_option_type(option.name, value, str(option.type))
        check_positive("time_budget", self.time_budget)
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError(f"min_score runs from 0 to 1, not {self.min_score!r:.60}")
        if not (self.fields is None or callable(self.fields) or type(self.fields) is FieldNames):
            object.__setattr__(self, "fields", FieldNames(self.fields))
        if self.max_context_tokens is not None:
            check_count("max_context_tokens", self.max_context_tokens)
        if self.subqueries is not None:
            object.__setattr__(self, "subqueries", validate_subqueries(self.subqueries))

    @property
    def needs_evidence(self) -> bool:
        """Whether the hits get excerpts, which `max_context_tokens` implies."""
        return bool(self.evidence) or self.max_context_tokens is not None

    @classmethod
    def get_specs(cls) -> dict[str, OptionSpec]:
        """Return each option's spec, by the option's name."""
        return {option.name: option.metadata["spec"] for option in fields(cls)}

    def get_explicit_values(self) -> dict[str, Any]:
        """Return the values that differ from their defaults, by the option's name."""
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {option.name: value for option, value in values if value != option.default}

    def apply_overrides(self, **overrides: Any) -> Self:
        """Return a copy with those `overrides` that are not None.

        Raises:
            InputError: An override names no option, or its value is invalid.
        """
        check_option_names(overrides, ["top_k", *self.__dataclass_fields__])
        changes = {name: value for name, value in overrides.items() if value is not None}
        return replace(self, **changes) if changes else self


def validate_subqueries(subqueries: Sequence[object]) -> tuple[str, ...] | None:
    """Return the distinct `subqueries`, or None if there are none. Raises `InputError`."""
    if len(subqueries) > MAX_SUBQUERY_COUNT:
        raise InputError(
            f"subqueries takes at most {MAX_SUBQUERY_COUNT} queries, not {len(subqueries):,}"
        )
    texts = (validate_query(text, f"subqueries[{i}]") for i, text in enumerate(subqueries))
    return tuple(dict.fromkeys(texts)) or None


# The types of the options that the server and the adapters offer. None selects the default.
EXPOSED_OPTION_TYPES: dict[str, Any] = {
    name: option_type | None
    for name, option_type in get_type_hints(QueryOptions).items()
    if QueryOptions.get_specs()[name].exposed
}


class QueryKeywords(TypedDict, total=False):
    """`QueryOptions` as keyword arguments, for type checkers. `min_score` is also positional."""

    instruction: str | None
    fields: Fields | None
    time_budget: float | None
    trace: bool | None
    evidence: bool | None
    max_context_tokens: int | None
    deduplicate: bool | None
    subqueries: Sequence[str] | None
