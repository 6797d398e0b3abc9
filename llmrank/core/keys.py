"""The stored form of requests and responses, and the keys of the answer cache.

Paid answers outlive releases, so a request's stored field names are literals, and a field that
format 1 lacked joins a key only when it is set. A response is stored under the names of its
dataclass fields. tests/compatibility fixes both.
"""

import hashlib
import json
from dataclasses import MISSING, fields
from typing import Any

from llmrank.core.operations import (
    DecisionRequest,
    Operation,
    Reply,
    Request,
    Response,
    ScoreRequest,
    Scores,
)

_DEFAULT_REQUEST_FIELDS = {
    "prompt": "",
    "system": "",
    "max_tokens": 256,
    "labels": (),
    "lead_in": "",
    "permutation": None,
    "questions": (),
}


def compute_answer_key(identity: str, request: Operation) -> str:
    """Return the hexadecimal cache key of `request` to the client that has `identity`."""
    if isinstance(request, Request):
        request = request.plain or request
    sorted_fields = sorted(_serialize_request(request).items())
    return hashlib.sha256(ascii((identity, sorted_fields)).encode()).hexdigest()


def dump_request(request: Request) -> str:
    """Return `request` as the JSON that a batch job stores beside its key. It omits `plain`."""
    optional_fields = {"second_try": request.second_try, "schema": request.schema}
    set_fields = {name: value for name, value in optional_fields.items() if value}
    return json.dumps(_serialize_request(request) | set_fields)


def load_request(text: str) -> Request:
    """Return the request whose JSON `text` came from `dump_request`."""
    stored_fields = json.loads(text)
    del stored_fields["questions"]
    values: Any = {
        name: tuple(v) if isinstance(v, list) else v for name, v in stored_fields.items()
    }
    return Request(**values)


def dump_response(response: Response) -> str:
    """Return `response` as the JSON that the cache stores, without its default values."""
    stored_fields = {
        field.name: getattr(response, field.name)
        for field in fields(response)
        if field.default is not MISSING and getattr(response, field.name) != field.default
    }
    if isinstance(response, Scores):
        stored_fields["text"] = json.dumps(response.values)
    return json.dumps(stored_fields)


def load_response(request: Operation, text: str) -> Response:
    """Return the response to `request` whose JSON `text` came from `dump_response`.

    Raises `ValueError`, `TypeError` or `KeyError` if `text` is corrupt.
    """
    stored_fields = json.loads(text)
    if isinstance(request, Request):
        return Reply(**stored_fields)
    return Scores(tuple(json.loads(stored_fields.pop("text"))), **stored_fields)


def _serialize_request(request: Operation) -> dict[str, object]:
    if isinstance(request, ScoreRequest):
        return _DEFAULT_REQUEST_FIELDS | {"prompt": request.query, "questions": request.documents}
    serialized = _DEFAULT_REQUEST_FIELDS | {
        "prompt": request.prompt,
        "system": request.system,
        "max_tokens": request.max_tokens,
    }
    if isinstance(request, DecisionRequest):
        return serialized | {"labels": request.levels, "questions": request.questions}
    serialized |= {
        "labels": request.labels,
        "lead_in": request.lead_in,
        "permutation": request.permutation,
    }
    return serialized | ({"grades": request.grades} if request.grades else {})
