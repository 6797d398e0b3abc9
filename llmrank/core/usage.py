"""The calls, tokens and cost of a ranking."""

from dataclasses import dataclass, replace

_SUMMARY_COUNTERS = ("cached", "retries", "hedges", "repairs", "cuts", "lost")
# Float addition is not associative. Rounded costs have the same sum in any order of replies.
_COST_DECIMALS = 12


@dataclass
class Usage:
    """What a ranking consumed, and what had to be repaired. Usages can be added.

    Attributes:
        calls: Replies received from a model.
        rounds: Sets of calls that ran concurrently.
        reads: Passages shown to an LLM.
        input_tokens: Tokens read.
        output_tokens: Tokens written.
        cost: US dollars, or None if a model has no known price.
        cached: Answers that needed no call.
        retries: Calls sent again, after an error or an unparsable reply.
        repairs: Repeated, missing or unknown ids in replies.
        cuts: Times that a passage or the query was truncated to fit.
        lost: Judgments that failed.
        hedges: Duplicates of slow calls. They are included in `calls`.
        comparisons: Answers that ordered two or more passages.
        echoes: Those comparisons that only repeated the presented order.
    """

    calls: int = 0
    rounds: int = 0
    reads: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    cached: int = 0
    retries: int = 0
    repairs: int = 0
    cuts: int = 0
    lost: int = 0
    hedges: int = 0
    comparisons: int = 0
    echoes: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        total = replace(self)
        total.add_in_place(other)
        return total

    def add_in_place(self, other: "Usage") -> None:
        """Add `other` to this usage, in place. An unknown cost makes the total unknown."""
        totals = vars(self)
        for name, amount in vars(other).items():
            if amount and name != "cost":
                totals[name] += amount
        if self.cost is None or other.cost is None:
            self.cost = None
        else:
            self.cost = round(self.cost + round(other.cost, _COST_DECIMALS), _COST_DECIMALS)

    def select_billing(self) -> "Usage":
        """Return a copy with only the calls, tokens and cost."""
        return Usage(self.calls, 0, 0, self.input_tokens, self.output_tokens, self.cost)

    def exclude_billing(self) -> "Usage":
        """Return a copy without the calls, tokens and cost."""
        return replace(self, calls=0, input_tokens=0, output_tokens=0, cost=0.0)

    def __str__(self) -> str:
        cost = "cost unknown" if self.cost is None else f"${self.cost:.4f}"
        counters = {name: getattr(self, name) for name in _SUMMARY_COUNTERS}
        return (
            f"{self.calls:,} calls, {self.input_tokens:,} input and {self.output_tokens:,} output "
            f"tokens, {cost}" + "".join(f", {n:,} {name}" for name, n in counters.items() if n)
        )
