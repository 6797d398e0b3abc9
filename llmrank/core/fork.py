"""State that must not cross a fork: connections, thread pools, locks and event loops."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_initial_token = _process_token = object()  # each forked child gets a new `_process_token`
_build_lock = threading.RLock()
# A child never releases its parent's values: their finalizers would close shared resources.
_inherited_entries: list[object] = []


class per_process(Generic[T]):  # noqa: N801
    """Like `cached_property`, but a forked child calls `build` again on first use.

    Values are built under one lock, so load nothing slow here: use `threads.AsyncOnce` for that.
    """

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._build, self._attribute_name = build, f"_per_process_{build.__name__}"

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        entry: tuple[object, T] | None = vars(instance).get(self._attribute_name)
        if entry is None or entry[0] is not _process_token:
            with _build_lock:
                entry = vars(instance).get(self._attribute_name)
                if entry is None or entry[0] is not _process_token:
                    if entry:
                        _inherited_entries.append(entry)
                    entry = _process_token, self._build(instance)
                    vars(instance)[self._attribute_name] = entry
        return entry[1]


def is_forked_child() -> bool:
    """Return whether this process was forked from one that had imported this module."""
    return _process_token is not _initial_token


def _reset_after_fork() -> None:
    global _process_token, _build_lock
    _process_token, _build_lock = object(), threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
