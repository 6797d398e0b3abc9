"""The identity of a configuration, from which the keys of stored results are derived."""

import hashlib
import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

Parameter: TypeAlias = "str | float | bool | None | Fingerprint | Sequence[Parameter]"


@dataclass(frozen=True)
class Fingerprint:
    """Everything that decides the result of a stage, a strategy or a job.

    The id and the parameters' names are stored, so they are string literals that no rename
    changes. tests/compatibility fixes each one.

    Attributes:
        id: The kind of thing that is identified, such as "cascade".
        parameters: The values that decide its result, by name. Their order does not matter.
        version: Increase it when the same parameters begin to give another result.
        discovered_context: The context length that a server reported. It is no part of the
            identity, and serves only to find what earlier releases stored under it.
    """

    id: str
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    version: int = 1
    discovered_context: int | None = field(default=None, compare=False)

    @classmethod
    def create_unique(cls) -> Self:
        """Return a fingerprint that equals no other, for something that has no stable identity."""
        return cls("unique", {"nonce": uuid.uuid4().hex})

    def to_json(self) -> str:
        """Return the canonical JSON text. Raises `TypeError` if a parameter is no `Parameter`."""
        return json.dumps(self, sort_keys=True, default=_encode_value)

    def compute_digest(self) -> str:
        """Return the SHA-256 of `to_json()`, in hexadecimal."""
        return hashlib.sha256(self.to_json().encode()).hexdigest()


def _encode_value(value: object) -> object:
    if isinstance(value, Fingerprint):
        return {"id": value.id, "version": value.version, "parameters": dict(value.parameters)}
    if hasattr(value, "item"):  # a NumPy scalar
        return value.item()
    raise TypeError(f"a fingerprint cannot hold a value of type {type(value).__name__}")
