"""Measure the two text classifiers: a query's language, and whether a message is a follow-up.

The samples in routing_samples.py are model-labelled. The collections' texts count as English.
"""

from collections.abc import Sequence
from functools import partial

from eval import routing_samples as samples
from eval.common import create_argument_parser, print_table
from eval.testbeds import load_testbed
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER
from llmrank.backends.languages import is_foreign_passage, is_foreign_query
from llmrank.core.documents import Query
from llmrank.core.follow_ups import is_follow_up
from llmrank.core.tokens import load_tokenizer

COLLECTIONS = ("dl19", "dl21", "antique", "cosqa", "esci", "locomo", "scifact", "xquad-en")
MAX_PASSAGES_PER_COLLECTION = 1200


def split_halves(samples: Sequence[object]) -> tuple[Sequence[object], Sequence[object]]:
    return samples[::2], samples[1::2]


def main() -> None:
    data_directory = create_argument_parser(__doc__).parse_args().data
    queries, passages = [], []
    for name in COLLECTIONS:
        records, _ = load_testbed(data_directory, name)
        queries += records
        texts = [document.passage for query in records for document in query.documents]
        passages += texts[::5][:MAX_PASSAGES_PER_COLLECTION]
    tokenizer = load_tokenizer(DEFAULT_CROSS_ENCODER)
    classify_query = partial(is_foreign_query, tokenizer=tokenizer)

    def classify_with_candidates(query: Query) -> bool:
        top_passages = [document.passage for document in query.documents[:10]]
        return is_foreign_query(query.text, tokenizer, top_passages)

    classify_passage = partial(is_foreign_passage, tokenizer=tokenizer)
    foreign = samples.FOREIGN_QUERIES, samples.FOREIGN_TEST_QUERIES
    english = samples.ENGLISH_QUERIES, samples.ENGLISH_TEST_QUERIES
    self_contained = split_halves(samples.SELF_CONTAINED_MESSAGES)
    cases = [
        ("Short foreign queries", foreign, classify_query, True),
        ("Short English queries, with no candidates", english, classify_query, False),
        ("The collections' queries", split_halves(queries), classify_with_candidates, False),
        ("Their passages", split_halves(passages), classify_passage, False),
        ("Self-contained messages", self_contained, is_follow_up, False),
        ("Follow-ups", split_halves(samples.FOLLOW_UP_MESSAGES), is_follow_up, True),
    ]
    rows = (
        [
            title,
            *(
                f"{sum(classify(sample) == expected for sample in part)} of {len(part)}"
                for part in parts
            ),
        ]
        for title, parts, classify, expected in cases
    )
    print_table("Correctly classified", ["Texts", "Tuning set", "Test set"], rows)


if __name__ == "__main__":
    main()
