"""The stored identities of strategies."""

from dataclasses import asdict, is_dataclass

from llmrank.core.fingerprint import Fingerprint
from llmrank.strategies.base import Strategy
from llmrank.strategies.graded import GradedHeats
from llmrank.strategies.heats import FullOrder, Heats
from llmrank.strategies.pointwise import Pointwise
from llmrank.strategies.sliding import Sliding
from llmrank.strategies.sorting import Bubble, Heapsort, RoundRobin, Setwise
from llmrank.strategies.swiss import Swiss

_STRATEGY_IDS: dict[type, str] = {
    Bubble: "bubble",
    FullOrder: "full",
    GradedHeats: "graded",
    Heapsort: "heapsort",
    Heats: "heats",
    Pointwise: "pointwise",
    RoundRobin: "round-robin",
    Setwise: "setwise",
    Sliding: "sliding",
    Swiss: "swiss",
}


def get_strategy_fingerprint(strategy: Strategy) -> Fingerprint:
    """Return the id and the public parameters of a built-in `strategy`, or any other's `repr`.

    The default `repr` is a memory address, which a later object can have, so it identifies nothing.
    """
    if type(strategy) in _STRATEGY_IDS and is_dataclass(strategy):
        return Fingerprint(_STRATEGY_IDS[type(strategy)], asdict(strategy))
    if type(strategy).__repr__ is object.__repr__:
        return Fingerprint.create_unique()
    return Fingerprint("user-strategy", {"repr": repr(strategy)})
