"""Every document that could be among the caller's results gets the model's own estimate."""

import asyncio
import random

import pytest

from eval.provider import ReceivedPrompt
from llmrank import Boost, Cascade, InputError, Reranker, RerankError, Scorer, label, rerank_file
from llmrank.strategies import Outcome, Pointwise, Question
from tests.helpers import (
    answer_with_relevance_grades,
    get_ranked_indices,
    make_mock_reranker,
    parse_relevance,
    read_jsonl,
)
from tests.middleware.virtual_time import virtual_time  # noqa: F401


class PerfectJudge:
    """Grades each passage as it states. `on_follow_up` may replace the reply to a follow-up."""

    name, context = "perfect", 100_000

    def __init__(self, on_follow_up=None):
        self.prompts, self._on_follow_up = [], on_follow_up

    async def complete(self, request):
        self.prompts.append(prompt := ReceivedPrompt({"messages": request.messages}))
        if self._on_follow_up and prompt.min_grade == 1:
            return await self._on_follow_up()
        return answer_with_relevance_grades(prompt)


class ReversingScorer(Scorer):
    """Only ranks, as `MMR` does."""

    name, calibrated = "reversing", False

    async def score(self, context, usage):
        return list(range(len(context.documents)))


def make_reranker(judge=None, **options):
    return Reranker(judge or PerfectJudge(), hedge=False, **options)


def make_documents(grades):
    return [f"worth {grade} number {index}" for index, grade in enumerate(grades)]


def get_grades(ranking):
    return [parse_relevance(hit.text) for hit in ranking]


def find_window(size, window_index=0, **options):
    """Return the indices of a first-round window over `size` documents."""
    make_reranker(judge := PerfectJudge(), **options).rerank("q", make_documents([0] * size), 10)
    return [int(passage.split()[-1]) for passage in judge.prompts[window_index].passages]


def make_random_grades(rng, size, **options):
    """Return sparse or dense grades, with some of the best concentrated in one window."""
    density, background = rng.choice([0, 0.05, 0.5, 1]), rng.choice([0, 0, 1, 3])
    grades = [rng.randint(0, 9) if rng.random() < density else background for _ in range(size)]
    for index in find_window(size, **options)[: rng.randint(0, 20)]:
        grades[index] = rng.randint(5, 9)
    return grades


HALF_RELEVANT = make_documents([7, 0] * 50)


def test_above_keeps_all_fifty_relevant_documents(provider):
    provider.answer = answer_with_relevance_grades
    ranking = make_mock_reranker(provider).rerank("q", HALF_RELEVANT)
    assert get_grades(ranking.above(0.5)) == [7] * 50
    assert [hit.score for hit in ranking[:50]] == pytest.approx([7 / 9] * 50, abs=1e-4)
    assert ranking.usage.rounds == 2


@pytest.mark.parametrize("seed", range(24))
def test_above_agrees_with_min_score(seed):
    rng = random.Random(seed)
    options = {"method": rng.choice(["graded", "groupwise"])}
    options["effort"] = ["low", "medium", "high"][seed % 3]
    grades = make_random_grades(rng, rng.choice([21, 45, 100, 230]), **options)
    reranker, documents = make_reranker(**options), make_documents(grades)
    ranking, threshold = reranker.rerank("q", documents), rng.choice([0, 0.1, 0.3, 0.5, 1])
    assert [hit.relevance for hit in ranking] == [grade / 9 for grade in sorted(grades)[::-1]]
    assert get_grades(ranking) == sorted(grades, reverse=True)
    expected = reranker.rerank("q", documents, min_score=threshold)
    assert set(get_ranked_indices(ranking.above(threshold))) == set(get_ranked_indices(expected))
    assert not ranking.above(threshold).degraded


@pytest.mark.parametrize("seed", range(24))
def test_top_k_holds_best_grades(seed):
    rng = random.Random(seed)
    options = {"method": rng.choice(["graded", "groupwise"])}
    options["effort"] = rng.choice(["medium", "high"])
    grades = make_random_grades(rng, rng.choice([45, 100, 230]), **options)
    top_k = rng.choice([8, 10, 10, 25])
    ranking = make_reranker(**options).rerank("q", make_documents(grades), top_k)
    assert get_grades(ranking) == sorted(grades, reverse=True)[:top_k]


@pytest.mark.parametrize("top_k", [None, 10])
@pytest.mark.parametrize("window_index", [0, 3])
def test_ten_relevant_documents_in_one_window_are_found(top_k, window_index):
    relevant = find_window(100, window_index)[::2]
    documents = make_documents([8 * (index in relevant) for index in range(100)])
    ranking = make_reranker().rerank("q", documents, top_k)
    assert sorted(get_ranked_indices(ranking)[:10]) == relevant
    assert ranking.settled == 10


@pytest.mark.parametrize("size", [100, 200])
def test_listwise_settles_only_ranks_that_hold_best_documents(size):
    relevant = find_window(size, method="listwise")[::2]
    documents = make_documents([8 * (index in relevant) for index in range(size)])
    ranking = make_reranker(method="listwise").rerank("q", documents, 10)
    assert set(get_grades(ranking[: ranking.settled])) == {8}


@pytest.mark.parametrize(("grades", "top_k"), [([7, 0] * 50, 10), ([9, 8, 7] + [0] * 97, None)])
def test_no_follow_up_is_sent_when_omitted_passages_cannot_matter(grades, top_k):
    make_reranker(judge := PerfectJudge()).rerank("q", make_documents(grades), top_k)
    assert not any(prompt.min_grade for prompt in judge.prompts)


def test_prefilter_grades_only_what_next_stage_reads():
    prefilter = make_reranker(judge := PerfectJudge())
    make_reranker(prefilter=10, prefilter_model=prefilter).rerank("q", HALF_RELEVANT)
    assert not any(prompt.min_grade for prompt in judge.prompts)


def test_failed_follow_up_raises():
    async def reply_with_prose():
        return "no idea"

    with pytest.raises(RerankError) as error_info:
        make_reranker(PerfectJudge(reply_with_prose)).rerank("q", HALF_RELEVANT)
    assert error_info.value.ranking.degraded


@pytest.mark.usefixtures("virtual_time")
def test_above_is_degraded_when_time_budget_ends_follow_ups():
    reranker = make_reranker(PerfectJudge(asyncio.Event().wait))
    ranking = reranker.rerank("q", HALF_RELEVANT, time_budget=0.5)
    assert ranking.above(0.5).status == "out_of_time"


def test_low_effort_settles_no_rank_that_unread_document_could_take():
    ranking = make_reranker(effort="low").rerank("q", make_documents([6] * 99 + [9]), 10)
    assert ranking.settled == 0


def test_above_is_degraded_when_hits_were_not_read():
    class FirstOnly:
        asks = "grades"

        def __call__(self, task):
            [answer] = yield [Question((0,))]
            return Outcome([0, 1], 1, [answer.values[0], 0.0])

    ranking = make_reranker(method=FirstOnly()).rerank("q", make_documents([7, 7]))
    assert ranking.above(0.5).degraded


@pytest.mark.parametrize("threshold", [float("nan"), "0.5", None])
def test_above_rejects_invalid_threshold(threshold):
    with pytest.raises(InputError, match="threshold"):
        make_reranker().rerank("q", ["worth 1"]).above(threshold)


def test_job_scores_every_relevant_document_and_dry_run_covers_it(provider, tmp_path):
    provider.answer = answer_with_relevance_grades
    reranker, output_path = make_mock_reranker(provider), tmp_path / "run.jsonl"
    queries = [("q", make_documents([7] * 100))]
    estimated_usage = rerank_file(reranker, queries, output_path, dry_run=True).usage
    rerank_file(reranker, queries, output_path)
    [row] = read_jsonl(output_path)
    assert min(candidate["score"] for candidate in row["candidates"]) > 0.5
    assert estimated_usage.calls == provider.calls


def test_fused_teacher_writes_its_grades(provider, tmp_path):
    teacher = make_mock_reranker(provider, method=Pointwise("grade", fuse=True))
    label(teacher, [("q", make_documents([1, 3, 2]))], tmp_path / "labels.jsonl")
    [row] = read_jsonl(tmp_path / "labels.jsonl")
    assert [candidate["grade"] for candidate in row["candidates"]] == [3, 2, 1]


@pytest.mark.parametrize("wrap", [lambda stage: stage, Reranker], ids=["cascade", "wrapped"])
def test_threshold_applies_to_estimates_before_ranking_stage(wrap):
    cascade = wrap(Cascade([make_reranker(), ReversingScorer()]))
    documents = make_documents([9, 1, 6, 2, 7])
    assert get_grades(cascade.rerank("q", documents, top_k=2, min_score=0.5)) == [6, 7]
    ranking = cascade.rerank("q", documents)
    assert [hit.relevance for hit in ranking] == [grade / 9 for grade in (1, 2, 6, 7, 9)]
    assert get_grades(ranking.above(0.5)) == [6, 7, 9]
    assert ranking.score_kind == "rank"


@pytest.mark.parametrize(("grades", "expected_grades"), [([9, 1, 6, 7], [7, 9, 6]), ([1, 0], [])])
def test_threshold_covers_documents_below_depth_of_ranking_stage(grades, expected_grades):
    cascade = Cascade([make_reranker(), (ReversingScorer(), 2)])
    ranking = cascade.rerank("q", make_documents(grades), min_score=0.5)
    assert get_grades(ranking) == expected_grades


def test_prefilter_estimates_do_not_serve_threshold():
    reranker = make_reranker(method="heats", prefilter=2, prefilter_model=make_reranker())
    with pytest.raises(InputError, match="only restate ranks"):
        reranker.rerank("q", HALF_RELEVANT, min_score=0.5)


@pytest.mark.parametrize(
    "later_stages",
    [[Boost("bid")], [Boost("bid"), Boost(lambda _: 1)], [Boost("bid"), ReversingScorer()]],
    ids=["boost", "two boosts", "boost and ranking stage"],
)
def test_boost_keeps_model_estimate(later_stages):
    offers = [{"text": f"worth {grade}", "bid": bid} for grade, bid in [(4, 3), (6, 1), (9, 0.1)]]
    cascade = Cascade([make_reranker(), *later_stages])
    ranking = cascade.rerank("q", offers)
    assert {hit.index: hit.relevance for hit in ranking} == {0: 4 / 9, 1: 6 / 9, 2: 1}
    assert get_ranked_indices(ranking.above(0.5)) == [1]
    assert get_ranked_indices(cascade.rerank("q", offers, min_score=6 / 9)) == [1]


def test_threshold_is_not_degraded_by_documents_below_depth_of_boost():
    cascade = Cascade([make_reranker(), (Boost(lambda _: 1), 10)])
    assert cascade.rerank("q", HALF_RELEVANT).above(0.5).status == "complete"


def test_boost_lifts_document_that_first_answer_omitted():
    offers = [{"text": text, "bid": 1 + (text == HALF_RELEVANT[98])} for text in HALF_RELEVANT]
    assert Cascade([make_reranker(), Boost("bid")]).rerank("q", offers, top_k=1)[0].index == 98
