"""The cost ledger, which enforces `max_cost` for live calls, batches and Ray workers alike."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from llmrank.core.client import Client
from llmrank.core.errors import BudgetError
from llmrank.core.operations import Operation, Reply, Request, Response
from llmrank.core.storage import open_database

_SCHEMA = """
CREATE TABLE ledger (spent REAL NOT NULL, is_priced INTEGER NOT NULL);
INSERT INTO ledger VALUES (0, 1)"""
_WITHIN_MAX_COST = "?2 IS NULL OR spent + ?1 <= ?2"


class CostLedger:
    """A persistent total of costs and open reservations, in US dollars.

    A sender reserves a request's worst-case cost first, and settles once the actual cost is known.
    Both are stored at once, so a crash leaves its reservations counted, and processes can share
    the total. The methods raise `sqlite3.Error` if the database cannot be written.

    Args:
        database: A connection in autocommit mode, to a database that has the `ledger` table.
        max_cost: The limit on the total, or None for no limit.
    """

    def __init__(self, database: sqlite3.Connection, max_cost: float | None) -> None:
        self._database, self.max_cost = database, max_cost

    @property
    def total_cost(self) -> float | None:
        """The total, or None if a call was made to a model with no known price."""
        [(spent, is_priced)] = self._database.execute("SELECT spent, is_priced FROM ledger")
        return float(spent) if is_priced else None

    def compute_reservation(
        self,
        client: Client,
        request: Operation,
        compute_cost: Callable[[Operation, Response], float | None],
    ) -> float:
        """Return the most that `request` to `client` can cost at the prices of `compute_cost`.

        No token is shorter than a byte. With no `max_cost`, nothing is reserved, so it returns 0.
        """
        if self.max_cost is None:
            return 0.0
        billed_text = request.text + (request.schema if isinstance(request, Request) else "")
        max_input_tokens = len(billed_text.encode()) + client.profile.overhead
        return compute_cost(request, Reply("", max_input_tokens, request.max_tokens)) or 0.0

    def can_reserve(self, amount: float) -> bool:
        """Return whether `reserve_cost(amount)` would succeed now."""
        query = f"SELECT 1 FROM ledger WHERE {_WITHIN_MAX_COST}"
        return not amount or any(self._database.execute(query, (amount, self.max_cost)))

    def reserve_cost(self, amount: float) -> bool:
        """Add `amount` to the total unless that exceeds `max_cost`, and return whether it did."""
        update = f"UPDATE ledger SET spent = spent + ?1 WHERE {_WITHIN_MAX_COST}"
        return not amount or self._database.execute(update, (amount, self.max_cost)).rowcount > 0

    def settle_cost(self, reserved_cost: float, actual_cost: float | None) -> None:
        """Replace `reserved_cost` in the total by `actual_cost`, which is None if unknown."""
        self._database.execute(
            "UPDATE ledger SET spent = spent + ?, is_priced = is_priced AND ?",
            ((actual_cost or 0.0) - reserved_cost, actual_cost is not None),
        )

    def reset_total(self) -> None:
        """Set the total to 0."""
        self._database.execute("UPDATE ledger SET spent = 0, is_priced = 1")

    def create_budget_error(self) -> BudgetError:
        """Return the error for a request whose reservation can never succeed."""
        return BudgetError(
            f"the next call could take the job past its cap of ${self.max_cost:g}. "
            "Raise max_cost (--max-cost) and run it again to resume"
        )


@contextmanager
def open_ledger(path: Path, max_cost: float | None = None) -> Iterator[CostLedger]:
    """Yield the ledger in the SQLite file `path`, limited to `max_cost`. A new file starts at 0.

    Raises `InputError` if a newer release wrote the file, and `OSError` if it cannot be opened.
    """
    with closing(open_database(path, _SCHEMA)) as database:
        yield CostLedger(database, max_cost)
