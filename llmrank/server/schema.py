"""Requests and responses in the format of Cohere (v1 and v2), Jina and vLLM, and in that of TEI."""

import json
import uuid
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, ValidationError

from llmrank.core.documents import replace_surrogates
from llmrank.core.errors import InputError, find_nearest_name
from llmrank.core.fields import FieldNames
from llmrank.core.logits import logit
from llmrank.core.media import check_textless_document
from llmrank.core.options import EXPOSED_OPTION_TYPES, QueryOptions
from llmrank.core.ranking import Hit, Ranking
from llmrank.stages.base import Stage

_MAX_TOP_LEVEL_KEYS = 100
_MAX_CONTAINER_COUNT = 1_000_000  # `json.loads` holds the GIL while it allocates them
# Reading `fields` may cost this much for each byte of the body, so its work is linear in the size.
_FIELD_COST_PER_BYTE = 10
_FIELD_COST_ALLOWANCE = 50_000
_MISSPELLING_SIMILARITY = 0.75
_FOREIGN_NAMES = ("top_p", "truncation")  # parameters of other APIs that resemble one of these

# The `error_type` that text-embeddings-inference (TEI) sends with each status.
_TEI_ERROR_TYPES = {400: "Empty", 424: "Backend", 429: "Overloaded", 502: "Backend", 504: "Backend"}

_FieldList = Annotated[list[str], Field(max_length=100, fail_fast=True)]


class HTTPError(Exception):
    """An error response with this `status`. FastAPI's own class would also match its 404s."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def build_body(self) -> dict[str, str]:
        """Return the keys of both formats, since a request can fail before its format is known."""
        message = replace_surrogates(str(self))
        error_type = _TEI_ERROR_TYPES.get(self.status, "Validation")
        return {"message": message, "error": message, "error_type": error_type}


def check_container_count(body: bytes) -> None:
    """Raise `HTTPError` if the JSON in `body` may have too many arrays and objects to parse."""
    if body.count(b"[") + body.count(b"{") > _MAX_CONTAINER_COUNT:
        raise HTTPError(413, f"the body has over {_MAX_CONTAINER_COUNT:,} arrays and objects")


def parse_json_object(body: bytes) -> dict[str, Any]:
    """Return the JSON object in `body`. Raises `HTTPError` if it is invalid or too complex."""
    check_container_count(body)
    try:
        values = json.loads(body)
    except (ValueError, RecursionError):
        raise HTTPError(400, "the body is not valid JSON, or is nested too deeply") from None
    if not isinstance(values, dict) or len(values) > _MAX_TOP_LEVEL_KEYS:
        raise HTTPError(400, f"the body must be an object with at most {_MAX_TOP_LEVEL_KEYS} keys")
    return values


class _RelevantSpans(BaseModel):
    """Cohere's parameter for evidence."""

    mode: Literal["enabled", "disabled"]
    threshold: float | None = None
    max_spans: int | None = None


class RerankRequest(BaseModel):
    """A request in Cohere's format. It may have any per-query option: those here have a limit.

    A misspelt key is an error. Other unknown keys are ignored, including `model`: only the operator
    selects the model.

    Attributes:
        invalid_status: The status of a request that raises `InputError`.
        failure_status: The status of a request that raises `RerankError`.
    """

    model_config = ConfigDict(extra="allow")
    invalid_status: ClassVar[int] = 400
    failure_status: ClassVar[int] = 502

    query: Any  # a text, or chat messages, which the reranker validates
    documents: list[Any]
    top_n: StrictInt | None = Field(None, ge=0)  # 0 means all
    top_k: StrictInt | None = Field(None, ge=0)
    return_documents: bool | None = None
    rank_fields: _FieldList | None = None
    fields: _FieldList | None = None
    instruction: str | None = Field(None, max_length=10_000)
    relevant_spans: _RelevantSpans | None = None

    @classmethod
    def parse_values(cls, values: dict[str, Any]) -> Self:
        """Return the request that the JSON `values` describe. Raises `InputError`."""
        for name in values:
            if expected_name := _find_intended_name(cls, name[:100]):
                raise InputError(
                    f"unknown parameter {name!r:.60}: the nearest valid one is {expected_name!r}"
                )
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first_error = error.errors(include_input=False)[0]
            raise InputError(f"{first_error['loc'][0]}: {first_error['msg']}") from None

    def check_input(self, reranker: Stage, max_documents: int) -> None:
        """Raise `InputError` or `HTTPError` unless `reranker` can answer this request.

        It may have at most `max_documents` documents.
        """
        if len(self.documents) > max_documents:
            raise HTTPError(413, f"there are more than {max_documents:,} documents")
        for index, document in enumerate(self.documents):
            if not isinstance(document, str | dict):
                check_textless_document(document, f"document {index}")
                raise InputError(
                    f"document {index} must be a string, or an object, "
                    f"not {type(document).__name__}"
                )

    def resolve_options(self, defaults: QueryOptions, body_size: int) -> QueryOptions:
        """Return `defaults` with the options of this request, which has `body_size` bytes."""
        overrides = {name: getattr(self, name, None) for name in EXPOSED_OPTION_TYPES}
        if self._requests_relevant_spans:
            overrides["evidence"] = True
        names = self.fields or self.rank_fields or defaults.fields
        if isinstance(names, list):
            max_cost = _FIELD_COST_ALLOWANCE + _FIELD_COST_PER_BYTE * body_size
            names = FieldNames(names, max_cost)
            if self.rank_fields and not self.fields:
                self._omit_body_label(names)
        return defaults.apply_overrides(**overrides | {"fields": names})

    def build_response_body(self, ranking: Ranking, warnings: list[str]) -> object:
        """Return the JSON response whose result is `ranking`, with these other `warnings`."""
        usage, spans = ranking.usage, self.relevant_spans
        if spans and (spans.threshold is not None or spans.max_spans is not None):
            warnings = [*warnings, "relevant_spans: `threshold` and `max_spans` are not applied"]
        tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        return {
            "id": str(uuid.uuid4()),
            "model": ranking.model,
            "results": [
                {"index": hit.index, "relevance_score": hit.score}
                | ({"document": _describe_text(hit)} if self.return_documents else {})
                | describe_evidence(hit)
                | (_describe_relevant_spans(hit) if self._requests_relevant_spans else {})
                | ({} if hit.judged else {"judged": False})
                for hit in ranking
            ],
            "score_kind": ranking.score_kind,
            "degraded": ranking.degraded,
            "status": ranking.status,
            "usage": {"prompt_tokens": usage.input_tokens, "total_tokens": sum(tokens.values())},
            "meta": {
                "billed_units": {"search_units": 1},
                "tokens": tokens,
                "warnings": list(map(replace_surrogates, [*ranking.problems, *warnings])),
            },
        }

    @property
    def _requests_relevant_spans(self) -> bool:
        return self.relevant_spans is not None and self.relevant_spans.mode == "enabled"

    def _omit_body_label(self, names: FieldNames) -> None:
        """Cohere's clients list `rank_fields` that documents lack, which must not add a label."""
        objects = [document for document in self.documents if isinstance(document, dict)]
        present = [name for name in names if "." in name or any(name in o for o in objects)]
        if len(present) == 1:
            names.labels |= FieldNames(present).labels


class TEIRequest(RerankRequest):
    """A request in the format of text-embeddings-inference, whose documents are `texts`."""

    invalid_status = 422
    failure_status = 424

    documents: list[Any] = Field(alias="texts")
    raw_scores: StrictBool | None = None
    return_text: StrictBool | None = None
    truncate: StrictBool | None = None
    truncation_direction: Literal["Left", "Right", "left", "right"] | None = None

    def check_input(self, reranker: Stage, max_documents: int) -> None:
        """Apply TEI's checks, with its statuses, and then those of the base class."""
        if not (text_count := len(self.documents)):
            raise HTTPError(400, "`texts` cannot be empty")
        if text_count > max_documents:  # clients parse this message
            raise HTTPError(
                413, f"batch size {text_count} > maximum allowed batch size {max_documents}"
            )
        if self.raw_scores and not reranker.estimates_relevance:
            raise InputError("raw_scores=true needs relevance estimates, and this model only ranks")
        super().check_input(reranker, max_documents)

    def build_response_body(self, ranking: Ranking, warnings: list[str]) -> object:
        """Return a list of ranks. Raises `HTTPError` if a forbidden truncation was needed."""
        if ranking.usage.cuts and self.truncate is False:
            raise HTTPError(413, "an input is too long for the model, and `truncate` is false")
        if ranking.usage.cuts and self.truncation_direction in ("Left", "left"):
            raise HTTPError(
                413, "an input is too long for the model, and `truncation_direction` cannot be Left"
            )
        return [
            {"index": hit.index}
            | (_describe_text(hit) if self.return_text or self.return_documents else {})
            | {"score": logit(hit.score) if self.raw_scores else hit.score}
            | describe_evidence(hit)
            | ({"degraded": True, "judged": hit.judged} if ranking.degraded else {})
            for hit in ranking
        ]


def select_request_type(values: dict[str, Any]) -> type[RerankRequest]:
    """Return the class of the request whose JSON is `values`."""
    return TEIRequest if "texts" in values and "documents" not in values else RerankRequest


def describe_evidence(hit: Hit) -> dict[str, object]:
    """Return the `spans` and the `excerpt` of `hit` as JSON, or {} if they were not requested."""
    if hit.spans is None or hit.excerpt is None:
        return {}
    return {"spans": list(map(list, hit.spans)), "excerpt": replace_surrogates(hit.excerpt)}


def _describe_relevant_spans(hit: Hit) -> dict[str, object]:
    """Cohere's format requires a score for each span, which is that of `hit`."""
    spans = [{"start": start, "end": end, "score": hit.score} for start, end in hit.spans or ()]
    return {"relevant_spans": spans}


def _describe_text(hit: Hit) -> dict[str, str]:
    return {"text": replace_surrogates(hit.text)}


@lru_cache(maxsize=256)
def _find_intended_name(request_type: type[RerankRequest], name: str) -> str | None:
    """Return the parameter that `name` misspells, or None if `name` is valid or unrelated."""
    valid_names = {*request_type.model_fields, *EXPOSED_OPTION_TYPES, "texts"}
    if name in valid_names or name in _FOREIGN_NAMES:
        return None
    return find_nearest_name(name, valid_names, _MISSPELLING_SIMILARITY)
