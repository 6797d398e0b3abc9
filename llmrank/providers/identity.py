"""Which headers and query parameters identify a hosted model's answers.

Whatever can change an answer is part of the identity. Authentication is not: it rotates, and the
answers stay valid. `is_credential` is too broad to tell them apart. It decides what is never
stored, so it also matches `x-portkey-config`, which selects the model.

Identities key stored answers: a change to these rules discards results that users paid for.
"""

import re
from collections.abc import Mapping

from llmrank.core.secrets import is_credential

_AUTHENTICATION_PATTERN = re.compile(
    r"auth(?!or)|authori[sz]|secret|password|cookie|credential|signature|\bsig\b"
    r"|(api|access|subscription).?key|(key(.?id)?|token|(^|access.?|pass.?)code)$"
    r"|portkey-(trace|span|parent-span)",  # not authentication, but equally specific to one run
    re.IGNORECASE,
)
_ROUTING_PATTERN = re.compile(
    r"(virtual|rout(e|er|ing)|model|config|provider|deployment|backend|target|tenant|partition"
    r"|shard|experiment|variant|prompt).?(key|token)",
    re.IGNORECASE,
)
# Attribution, tracing and proxy headers, and Azure's version of the wire format.
_METADATA_PATTERN = re.compile(
    r"\b(via|forwarded|referer|title|team|app|application|client|user|session|request|correlation"
    r"|trace|traceparent|property|metadata|tags?|jwt)\b(.?(id|name|for))?$"
    r"|^helicone-property-|jwt-assertion$|^api-version$",
    re.IGNORECASE,
)


def select_keyed_values(values: Mapping[str, str], is_sdk_default: bool) -> dict[str, str]:
    """Return the headers or query parameters in `values` that can change an answer.

    With `is_sdk_default`, they were configured on an SDK and not for llmrank, so those that only
    describe the caller are omitted too.
    """
    return {
        name: value
        for name, value in values.items()
        if not _is_authentication(name) and not (is_sdk_default and _METADATA_PATTERN.search(name))
    }


def _is_authentication(name: str) -> bool:
    matches = _AUTHENTICATION_PATTERN.search(name) and not _ROUTING_PATTERN.search(name)
    return bool(matches) and is_credential(name)
