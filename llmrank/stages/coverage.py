"""Which candidates the answers so far have judged, independently of what a strategy claims."""

from collections.abc import Callable, Collection, Sequence

from llmrank.core.status import HitStatus
from llmrank.core.usage import Usage
from llmrank.formats.base import AnswerFormat
from llmrank.strategies.base import Answer, Outcome, Question


class Coverage:
    """Tracks which candidates of one query have been judged.

    Args:
        get_format: Returns the answer format of a question.
        blocked_items: The candidates that a content filter has blocked so far.
        usage: Counts the comparisons, and those that only echo the presented order.

    Attributes:
        answers: Each answered question, with its answer.
    """

    def __init__(
        self,
        get_format: Callable[[Question], AnswerFormat],
        blocked_items: Collection[int],
        usage: Usage,
    ) -> None:
        self._get_format, self._blocked_items, self._usage = get_format, blocked_items, usage
        self.answers: list[tuple[Question, Answer]] = []
        self._asked_items: set[int] = set()
        self._answered_items: set[int] = set()  # presented in a call that was answered
        self._judged_items: set[int] = set()
        self._outranked_items: set[int] = set()  # omitted by an answer that lists better ones
        self._irrelevant_items: set[int] = set()  # omitted by an answer that implies a grade of 0

    @property
    def is_complete(self) -> bool:
        """Whether every candidate that the strategy asked about was in an answered call."""
        return len(self._answered_items) == len(self._asked_items)

    @property
    def is_empty(self) -> bool:
        """Whether no call has been answered."""
        return not self._answered_items

    def record_questions(self, questions: Sequence[Question]) -> None:
        """Record that the strategy has asked `questions`."""
        for question in questions:
            self._asked_items.update(question.items)
            if question.requires_probabilities:  # the earlier answer no longer counts
                self._answered_items.difference_update(question.items)
                self._judged_items.difference_update(question.items)

    def record_answer(self, question: Question, answer: Answer) -> None:
        """Update the status of each candidate of `question` from its `answer`."""
        self.answers.append((question, answer))
        presented_items = [item for item in question.items if item not in self._blocked_items]
        self._answered_items.update(presented_items)
        self._judged_items.update(answer.order)
        answer_format, named_count = self._get_format(question), len(answer.order)
        if not answer_format.is_comparison:
            return
        if len(presented_items) > 1 and (named_count or question.min_grade is None):
            self._usage.comparisons += 1
            self._usage.echoes += list(answer.order) == presented_items[:named_count]
        omitted_items = set(presented_items).difference(answer.order)
        if len(omitted_items) == 1 and not answer_format.estimates_relevance:
            self._judged_items |= omitted_items  # its rank is implied
        elif named_count >= question.keep or not question.requires_exact_count:
            self._outranked_items |= omitted_items
            if answer.get_omitted_bound(question) == 0:
                self._irrelevant_items |= omitted_items

    def get_statuses(self, document_count: int) -> dict[int, HitStatus]:
        """Return, by index, each status other than JUDGED among `document_count` candidates."""
        unjudged_items = set(range(document_count)) - self._judged_items
        return (
            dict.fromkeys(unjudged_items, HitStatus.UNJUDGED)
            | dict.fromkeys(unjudged_items & self._outranked_items, HitStatus.OUTRANKED)
            | dict.fromkeys(self._blocked_items, HitStatus.REFUSED)
        )

    def select_estimates(self, outcome: Outcome) -> dict[int, float] | None:
        """Return, by index, the estimate in `outcome` of each candidate whose grade is known."""
        if outcome.relevance is None:
            return None
        estimates = dict(zip(outcome.order, outcome.relevance, strict=False))
        judged_items = self._judged_items.difference(self._blocked_items)
        irrelevant_items = self._irrelevant_items.difference(self._blocked_items)
        return dict.fromkeys(irrelevant_items, 0.0) | {
            item: estimates[item] for item in judged_items
        }
