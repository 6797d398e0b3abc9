"""Which queries are held out. A hash of each query's own text decides.

So near-duplicate queries fall on one side, and new labels move no trained query to the other.
"""

import hashlib
import unicodedata
from collections.abc import Container, Sequence

from llmrank.core.documents import Query
from llmrank.core.errors import InputError
from llmrank.training.verdict import MIN_QUERY_COUNT

_VALIDATION_FRACTION = 0.2


def compute_duplicate_key(text: str) -> str:
    """Return a key that the near-duplicates of the query `text` share.

    It ignores case, accents, Unicode form, punctuation, whitespace and the order of the words. So
    anagrams share a key too, which only puts them on the same side.
    """
    folded_text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    letters, digits = filter(str.isalpha, folded_text), filter(str.isnumeric, folded_text)
    return "".join([*sorted(letters), *digits])


def is_held_out(text: str, fraction: float = _VALIDATION_FRACTION) -> bool:
    """Return whether the query `text` is among the `fraction` of all queries that is held out."""
    return _hash_key(compute_duplicate_key(text)) < fraction


def select_validation_keys(queries: Sequence[Query], judged_ids: Container[str] | None) -> set[str]:
    """Return the duplicate keys of the `queries` that a student is validated on.

    These are the fifth that `is_held_out` selects. Where that is too few for a verdict, the next by
    hash are added, up to half of all. If at most a fifth are in `judged_ids`, all those are taken.

    Raises:
        InputError: No query is in `judged_ids`, or there are fewer than two distinct queries.
    """
    keys = [compute_duplicate_key(query.text) for query in queries]
    key_count = len(set(keys))
    hashes = {
        key: _hash_key(key)
        for key, query in zip(keys, queries, strict=True)
        if judged_ids is None or query.id in judged_ids
    }
    if not hashes:
        raise InputError(
            "no labelled query is in `qrels`, by its id or its text, so none can be held out: "
            "pass the judged queries, with their candidates, as `validation`"
        )
    if key_count < 2:
        raise InputError("training and validation each need a query of their own: use more queries")
    if len(hashes) <= _VALIDATION_FRACTION * key_count:
        return set(hashes)
    count = max(sum(value < _VALIDATION_FRACTION for value in hashes.values()), MIN_QUERY_COUNT)
    return set(sorted(hashes, key=hashes.__getitem__)[: min(count, key_count // 2)])


def compute_query_digest(text: str) -> str:
    """Return a short digest that the near-duplicates of the query `text` share. It is stored."""
    return hashlib.sha256(compute_duplicate_key(text).encode()).hexdigest()[:12]


def _hash_key(key: str) -> float:
    """Return a uniformly distributed number from 0 to 1 that depends only on `key`."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) / 2**64
