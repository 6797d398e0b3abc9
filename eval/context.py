"""What `subqueries` gains on two questions joined by "and", and what `deduplicate` drops."""

import random
from collections.abc import Iterator
from pathlib import Path

from eval.common import create_argument_parser, print_table, time_call
from eval.testbeds import get_min_relevant_grade, load_testbed
from llmrank import Reranker
from llmrank.stages.deduplication import find_distinct_documents

MIN_SCORE = 0.5


def measure_subqueries(data_directory: Path, pair_count: int) -> Iterator[list[object]]:
    """Join pairs of XQuAD questions, and pool the best five candidates of each."""
    queries, qrels = load_testbed(data_directory, "xquad-en")
    shuffled, ranker = random.Random(0).sample(queries, 2 * pair_count), Reranker()
    for uses_subqueries in (False, True):
        top_count = passing_count = 0
        for first, second in zip(shuffled[::2], shuffled[1::2], strict=True):
            documents = {d.id: d for query in (first, second) for d in query.documents[:5]}
            answers = {docid for query in (first, second) for docid in qrels[query.id]}
            ranking = ranker.rerank(
                f"{first.text.rstrip('? ')} and {second.text}",
                documents.values(),
                subqueries=[first.text, second.text] if uses_subqueries else None,
            )
            top_count += answers <= {hit.id for hit in ranking[:2]}
            passing_count += answers <= {hit.id for hit in ranking.above(MIN_SCORE)}
        yield ["`subqueries`" if uses_subqueries else "One query", top_count, passing_count]


def measure_deduplication(data_directory: Path, name: str) -> list[object]:
    queries, qrels = load_testbed(data_directory, name)
    dropped_count = lost_count = 0
    for query in queries:
        indices = find_distinct_documents(query.documents, query.text)
        grades = [qrels[query.id].get(document.id, 0) for document in query.documents]
        dropped_count += len(grades) - len(indices)
        best_kept_grade = max(grades[index] for index in indices)
        lost_count += best_kept_grade < get_min_relevant_grade(name) <= max(grades)
    candidate_count = sum(len(query.documents) for query in queries)
    return [name, len(queries), f"{dropped_count / candidate_count:.1%}", lost_count]


def time_deduplication(data_directory: Path, count: int) -> list[object]:
    queries = [
        q for name in ("dl19", "dl21", "dl23") for q in load_testbed(data_directory, name)[0]
    ]
    documents = [document for query in queries for document in query.documents][:count]
    return [
        len(documents),
        f"{1000 * time_call(lambda: find_distinct_documents(documents, ''))[1]:.0f}",
    ]


def main() -> None:
    parser = create_argument_parser(__doc__, ["subqueries", "deduplicate"])
    parser.add_argument("--pairs", type=int, default=40, help="the number of joined questions")
    args = parser.parse_args()
    if "subqueries" in args.only:
        header = ["Asked as", "Both answers in the top two", f"Both pass {MIN_SCORE}"]
        print_table(
            f"{args.pairs} joined questions", header, measure_subqueries(args.data, args.pairs)
        )
    if "deduplicate" in args.only:
        header = ["Data", "Queries", "Candidates dropped", "Queries that lost every relevant one"]
        names = ["dl19", "dl21", "dl23", "esci", "acord", "cosqa", "locomo", "scifact", "cmrc-zh"]
        print_table("Near copies", header, (measure_deduplication(args.data, n) for n in names))
        rows = (time_deduplication(args.data, count) for count in (100, 1000, 10_000))
        print_table("Time", ["Passages", "Milliseconds"], rows)


if __name__ == "__main__":
    main()
