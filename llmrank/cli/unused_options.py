"""Rejecting the options that one form of a command would ignore."""

from collections.abc import Mapping

from llmrank.config import RerankerConfig
from llmrank.core.errors import InputError


def reject_options(values: Mapping[str, object], reason: str) -> None:
    """Raise `InputError`, with the option's flag and `reason`, if one of `values` is set.

    None, False and a reranker option's default count as not set.
    """
    for name, value in values.items():
        if value is not False and value not in (None, getattr(RerankerConfig, name, None)):
            raise InputError(f"--{name.replace('_', '-')} {reason}")
