"""The per-call records that `trace=True` keeps, for debugging a ranking."""

from dataclasses import dataclass
from html import escape


@dataclass
class CallRecord:
    """A report of one call. Middleware writes to it, and bases no decision on it.

    Attributes:
        stage: The model's name.
        round: The strategy's round, from 1.
        documents: The input positions of the documents in the prompt, in the prompt's order.
        system: The system message.
        prompt: The user message.
        reply: The model's response, even if it could not be parsed, or None if there was none.
        error: Why the call gave no answer, or None if it gave one.
        started: Seconds from the start of the query to the start of the call.
        seconds: The call's duration, including queues and retries.
        retries: How many times it was resent after a transient error.
        hedges: How many hedged duplicates of it were sent.
        cached: Whether the answer came from the cache, or from an identical call in flight.
        cost: US dollars, or None if the model's price is unknown.
    """

    stage: str
    round: int = 1
    documents: tuple[int, ...] = ()
    system: str = ""
    prompt: str = ""
    reply: str | None = None
    error: str | None = None
    started: float = 0.0
    seconds: float = 0.0
    retries: int = 0
    hedges: int = 0
    cached: bool = False
    cost: float | None = 0.0

    @property
    def summary(self) -> str:
        """One line with the model, the round, the timing and the nonzero counts."""
        counts = {"retries": self.retries, "hedges": self.hedges}
        parts = [f"{self.stage}, round {self.round}, {self.started:.2f} s + {self.seconds:.2f} s"]
        parts += [f"{count} {name}" for name, count in counts.items() if count]
        return ", ".join(parts + ["cached"] * self.cached)

    @property
    def outcome(self) -> str:
        """The reply and the error, whichever there are."""
        return "\n".join(filter(None, [self.reply, self.error and f"No answer: {self.error}"]))

    def __str__(self) -> str:
        prompt = f"{self.system}\n\n{self.prompt}".strip()
        return f"--- {self.summary}\n{prompt}\n--- reply\n{self.outcome}"


class Trace(list[CallRecord]):
    """The records of one query's calls, in the order in which they started."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self))

    def _repr_html_(self) -> str:
        sections = (
            f"<details><summary>{escape(record.summary)}: "
            f"<code>{escape(record.outcome[:120])}</code></summary>"
            f"<p>Documents {escape(str(list(record.documents)))}</p>"
            f"<pre style='white-space:pre-wrap'>{escape(str(record))}</pre></details>"
            for record in self
        )
        body = "".join(sections) or "No calls were recorded. Is <code>trace=True</code> set?"
        return f"<div class='tex2jax_ignore mathjax_ignore'>{body}</div>"
