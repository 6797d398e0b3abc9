"""One copy of each model in memory, however many rerankers use it."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from llmrank.backends.hardware import limit_threads_after_fork

Model = TypeVar("Model")

_models: WeakValueDictionary[object, Any] = WeakValueDictionary()
# Keyed by process id too: a forked child must not wait for a lock that its parent held.
_load_locks: dict[tuple[int, object], threading.Lock] = {}


def get_or_load_model(key: object, load_model: Callable[[], Model]) -> Model:
    """Return the model under `key` if it is still referenced, or else cache `load_model()`."""
    with _load_locks.setdefault((os.getpid(), key), threading.Lock()):
        if (model := _models.get(key)) is None:
            model = _models[key] = load_model()
            if "torch" in sys.modules:
                limit_threads_after_fork()
        return cast(Model, model)
