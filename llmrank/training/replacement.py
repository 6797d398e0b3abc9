"""Whether a model may replace its teacher, alone or as the teacher's prefilter."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from llmrank.training.validation import ValidationSet
from llmrank.training.verdict import MIN_QUERY_COUNT, Difference

_DEPTHS = (0, 2, 3, 5, 8, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200)


@dataclass(frozen=True)
class TeacherComparison:
    """A model whose best `depth` candidates the teacher reorders, against the teacher alone.

    It is replayed from the teacher's judgments of whole lists, so it makes no call.

    Attributes:
        depth: How many candidates the teacher reads. At 0, the model ranks alone.
        text_fraction: Their share of the characters that the teacher read for its judgments.
        difference: The difference in nDCG@10 from the teacher alone.
    """

    depth: int
    text_fraction: float
    difference: Difference

    def is_within(self, max_drop: float) -> bool:
        """Return whether the confidence interval rules out a loss of more than `max_drop`."""
        return self.difference.queries >= MIN_QUERY_COUNT and self.difference.low >= -max_drop


def compare_with_teacher(
    validation_set: ValidationSet, orders: Sequence[Sequence[int]]
) -> tuple[TeacherComparison, ...]:
    """Compare a model with the teacher, at each depth that is less than the teacher's own.

    `orders` are the model's rankings of the queries of `validation_set`. The result is empty unless
    the teacher has ranked those queries.
    """
    if not validation_set.has_teacher_rankings:
        return ()
    teacher_scores = validation_set.compute_ndcg(list(map(sorted, orders)))
    examples = validation_set.examples
    total_length = sum(len(passage) for example in examples for passage in example.passages)
    max_depth = max(len(example.logits) for example in examples)
    comparisons = []
    for depth in takewhile(max_depth.__gt__, _DEPTHS):
        # A query's documents are in the teacher's order, so sorting the indices applies it.
        cascade_orders = [[*sorted(order[:depth]), *order[depth:]] for order in orders]
        length = sum(
            len(query.documents[index].passage)
            for query, order in zip(validation_set.queries, orders, strict=True)
            for index in order[:depth]
        )
        scores = validation_set.compute_ndcg(cascade_orders)
        difference = Difference.from_scores(scores, teacher_scores)
        comparisons.append(TeacherComparison(depth, length / max(total_length, 1), difference))
    return tuple(comparisons)


def select_min_depth(
    comparisons: Sequence[TeacherComparison], max_drop: float
) -> TeacherComparison | None:
    """Return the comparison of the least depth that is within `max_drop`, if there is one.

    Unless the model passes alone, every greater depth must pass too, so that trying many depths
    does not find one by chance.
    """
    if comparisons and comparisons[0].is_within(max_drop):
        return comparisons[0]
    passing = takewhile(lambda comparison: comparison.is_within(max_drop), reversed(comparisons))
    return min(passing, key=lambda comparison: comparison.depth, default=None)
