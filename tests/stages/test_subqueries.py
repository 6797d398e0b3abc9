"""`subqueries` ranks each part of a question, and gives each its share of the top ranks."""

import json
import random

import numpy as np
import pytest

from eval.provider import MockError
from llmrank import InputError, Reranker, RerankError, Scorer, read_queries, rerank_file
from llmrank.core.logits import logit
from tests.helpers import (
    THREE_PASSAGES,
    fail_on_text,
    get_ranked_indices,
    make_mock_reranker,
    read_jsonl,
    write_queries,
)


class TableScorer(Scorer):
    """Looks up each document's estimate in `estimates[query]`. A document is its own index."""

    name = "table"

    def __init__(self, calibrated=True, **estimates):
        self.calibrated, self._estimates = calibrated, estimates

    async def score(self, context, usage):
        return [logit(self._estimates[context.query][int(d.text)]) for d in context.documents]

    def rank(self, **options):
        size = len(next(iter(self._estimates.values())))
        return self.rerank("all", map(str, range(size)), subqueries=[*self._estimates], **options)


def test_each_document_scores_as_under_its_best_subquery():
    ranking = TableScorer(a=[0.1, 0.93, 0.2], b=[0.91, 0.1, 0.1]).rank()
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert [hit.score for hit in ranking] == pytest.approx([0.93, 0.91, 0.2])
    assert ranking.query == "all"
    assert ranking.model == "table"


def test_subquery_with_lower_scores_gets_its_share():
    scorer = TableScorer(a=[0.99, 0.98, 0.97, 0.1, 0.1], b=[0.1, 0.1, 0.1, 0.7, 0.6])
    ranking = scorer.rank(top_k=4)
    assert get_ranked_indices(ranking) == [0, 3, 1, 4]
    assert [hit.relevance for hit in ranking] == pytest.approx([0.99, 0.7, 0.98, 0.6])


def test_subquery_with_no_good_answer_gets_one_hit_and_lowers_no_score():
    ranking = TableScorer(a=[0.9, 0.8, 0.7, 0.1, 0.1], b=[0.1, 0.1, 0.1, 0.3, 0.2]).rank(top_k=3)
    assert get_ranked_indices(ranking) == [0, 1, 3]
    assert [hit.score for hit in ranking] == pytest.approx([0.9, 0.8, 0.3])


def test_subquery_below_min_score_leaves_its_share_to_the_others():
    scorer = TableScorer(a=[0.9, 0.8, 0.7, 0.1], b=[0.1, 0.1, 0.1, 0.3])
    assert get_ranked_indices(scorer.rank(top_k=3, min_score=0.5)) == [0, 1, 2]


def test_scores_that_only_rank_are_interleaved():
    ranking = TableScorer(False, a=[0.9, 0.8, 0.1, 0.2], b=[0.01, 0.02, 0.04, 0.03]).rank()
    assert get_ranked_indices(ranking) == [0, 2, 1, 3]
    assert ranking.score_kind == "rank"
    assert [hit.relevance for hit in ranking] == [None] * 4


@pytest.mark.parametrize("seed", range(30))
def test_merge_keeps_every_leader_and_no_score_crosses_the_threshold(seed):
    rng = random.Random(seed)
    size, names = rng.randint(4, 30), "abcd"[: rng.randint(1, 4)]
    estimates = {name: [rng.random() ** rng.choice([1, 9]) for _ in range(size)] for name in names}
    scorer, best = TableScorer(**estimates), np.max([*estimates.values()], axis=0)
    assert sorted(get_ranked_indices(scorer.rank())) == list(range(size))
    leaders = {np.argmax(values) for values in estimates.values()}
    assert leaders <= set(get_ranked_indices(scorer.rank(top_k=len(names))))
    passing = scorer.rank(min_score=0.6)
    assert set(get_ranked_indices(passing)) == set(np.flatnonzero(best >= 0.6))
    assert [hit.score for hit in passing if hit.score < 0.6 - 1e-5] == []


def test_llm_is_asked_each_subquery_in_one_round(provider):
    ranker = make_mock_reranker(provider, method="groupwise")
    ranking = ranker.rerank("both", THREE_PASSAGES, subqueries=["zebra", "yak", "zebra"])
    assert sorted("zebra" in prompt.text for prompt in provider.prompts) == [False, True]
    assert ranking.usage.calls == 2
    assert ranking.usage.rounds == 1


def test_failure_of_one_subquery_fails_the_query(provider):
    provider.answer = fail_on_text("zebra", MockError(400, "no"))
    with pytest.raises(RerankError):
        make_mock_reranker(provider).rerank("q", THREE_PASSAGES, subqueries=["zebra", "b"])


def test_kept_failure_is_degraded_and_ranked_by_the_other_subquery(provider):
    provider.answer = fail_on_text("zebra", MockError(400, "no"))
    ranker = make_mock_reranker(provider, on_error="keep")
    ranking = ranker.rerank("q", THREE_PASSAGES, subqueries=["zebra", "b"])
    assert ranking.incomplete
    assert get_ranked_indices(ranking) == [1, 0, 2]


def test_no_documents_give_an_empty_ranking(provider):
    assert list(make_mock_reranker(provider).rerank("q", [], top_k=1, subqueries=["a", "b"])) == []


def test_empty_list_overrides_default_subqueries():
    ranker = Reranker(TableScorer(a=[0.1, 0.9], whole=[0.9, 0.1]), subqueries=["a"])
    assert get_ranked_indices(ranker.rerank("whole", ["0", "1"])) == [1, 0]
    assert get_ranked_indices(ranker.rerank("whole", ["0", "1"], subqueries=[])) == [0, 1]


@pytest.mark.parametrize(
    ("subqueries", "message"),
    [
        ("one text", "subqueries must be a list"),
        (["a", " "], r"subqueries\[1\] must be a string"),
        (["a", 3], r"subqueries\[1\] must be a string"),
        (list("abcdefghijklmnopqrstu"), "at most 20"),
    ],
)
def test_invalid_subqueries_raise(provider, subqueries, message):
    with pytest.raises(InputError, match=message):
        make_mock_reranker(provider).rerank("q", THREE_PASSAGES, subqueries=subqueries)


def test_batch_job_submits_all_subqueries_together(provider, tmp_path):
    ranker = make_mock_reranker(provider, method="groupwise", subqueries=["a", "b"])
    rerank_file(ranker, write_queries(tmp_path / "in.jsonl", 2), tmp_path / "out.jsonl", batch=True)
    assert len(provider.batches) == 1
    assert len(read_jsonl(tmp_path / "out.jsonl")) == 2


def write_compound_queries(path, subqueries):
    rows = [{"query": "a", "candidates": ["0", "1"]}] * 2
    path.write_text(f"{json.dumps(rows[0] | {'subqueries': subqueries})}\n{json.dumps(rows[1])}")
    return path


def test_each_query_of_a_file_has_its_own_subqueries(tmp_path):
    scorer, output_path = TableScorer(a=[0.9, 0.1], b=[0.1, 0.8]), tmp_path / "out.jsonl"
    for subqueries, expected in (["b"], [1, 0]), ([], [0, 0]):  # a change discards the result
        input_path = write_compound_queries(tmp_path / "in.jsonl", subqueries)
        rerank_file(scorer, input_path, output_path)
        assert [row["candidates"][0]["index"] for row in read_jsonl(output_path)] == expected
        assert [hits[0].index for hits in scorer.rerank_many(read_queries(input_path))] == expected


def test_invalid_subqueries_in_a_file_name_the_line(tmp_path):
    with pytest.raises(InputError, match=r"in.jsonl, line 1.*subqueries must be a list"):
        list(read_queries(write_compound_queries(tmp_path / "in.jsonl", "b")))
