"""`deduplicate` drops near copies, and keeps passages that differ in what they state."""

import random

import pytest

from llmrank.core.documents import convert_documents
from llmrank.stages.deduplication import find_distinct_documents
from tests.helpers import get_ranked_indices, make_mock_reranker

POLICY = (
    "Orders that are placed before noon leave the Lyon warehouse on the same day, and usually "
    "arrive within 3 days. You can return an unused item by post, and the refund is enabled as "
    "soon as the parcel has been inspected by the staff, who will also send you a short message "
    "that confirms the amount and the account to which it was paid."
)
CHINESE = (
    "订单在中午之前提交的，会在当天从仓库发出，通常在三天之内送达。"
    "您可以通过邮寄退回没有使用过的商品，我们检查包裹之后就会退款。"
)


def find_distinct_passages(passages, query):
    return find_distinct_documents(convert_documents(passages), query)


@pytest.mark.parametrize(
    "copy",
    [
        POLICY,
        POLICY.upper(),
        POLICY.replace(" ", "\r\n", 9),
        POLICY.replace(".", "!").replace("refund", "**refund**"),
        f"{POLICY} Read more.",
        f"Help centre: {POLICY}",
        POLICY.replace("short", "brief"),
        POLICY[:-30],
    ],
)
def test_near_copy_is_dropped(copy):
    assert find_distinct_passages([POLICY, "Another text.", copy], "how to return") == [0, 1]


@pytest.mark.parametrize(
    "variant",
    [
        POLICY.replace("3 days", "30 days"),
        POLICY.replace("3 days", "-3 days"),
        POLICY.replace("can return", "can't return"),
        POLICY.replace("is enabled", "is not enabled"),
        POLICY.replace("Lyon", "Porto"),
        POLICY.replace("enabled", "disabled"),  # the query has one of these
        f"{POLICY} It costs $5.",
        POLICY[:150],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_passage_that_states_something_else_is_kept(variant, step):
    passages = [POLICY, variant][::step]
    is_subset = step == -1 and variant.endswith("$5.")
    expected = [0] if is_subset else [0, 1]
    assert find_distinct_passages(passages, "is the refund enabled") == expected


@pytest.mark.parametrize(
    ("passages", "expected"),
    [
        ([CHINESE, f"{CHINESE}更多"], [0]),
        ([CHINESE, CHINESE.replace("可以", "不可以")], [0, 1]),
        (["दिल", "दाल"], [0, 1]),  # they differ only in a combining mark
        (["if x < 0: stop()", "if x > 0: stop()"], [0, 1]),
        (["C++", "C#", "C"], [0, 1, 2]),
        (["x != 1", "x = 1"], [0, 1]),
        (["1.5 kg", "1,5 kg", "1-5 kg"], [0, 1, 2]),
        (["👍", "👎", "?", "!", "", ""], [0, 1, 2, 3, 4]),
    ],
)
def test_other_scripts_and_symbols(passages, expected):
    assert find_distinct_passages(passages, "q") == expected


@pytest.mark.parametrize("seed", range(5))
def test_exactly_the_first_of_each_random_text_is_kept(seed):
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(300)]
    boilerplate = rng.choices(vocabulary, k=30)
    texts = [" ".join(boilerplate + rng.choices(vocabulary, k=50)) for _ in range(80)]
    sources = rng.choices(range(len(texts)), k=200)
    passages = [f"{texts[source]} {rng.choice(vocabulary)}" for source in sources]
    assert find_distinct_passages(passages, "q") == sorted(map(sources.index, set(sources)))


def test_model_never_reads_a_copy_and_hits_keep_input_indices(provider):
    documents = ["worth 1", "Worth  1.", "worth 30", "", "worth 30", "worth 2"]
    ranking = make_mock_reranker(provider).rerank("q", documents, deduplicate=True)
    assert get_ranked_indices(ranking) == [2, 5, 0, 3]
    assert sorted(provider.prompts[0].passages) == ["worth 1", "worth 2", "worth 30"]


def test_documents_with_different_titles_are_kept(provider):
    documents = [{"title": title, "text": "worth 1"} for title in ("Tent", "Mug", "Tent")]
    ranking = make_mock_reranker(provider, deduplicate=True).rerank("q", documents)
    assert sorted(get_ranked_indices(ranking)) == [0, 1]


def test_tools_that_differ_only_in_name_are_kept():
    names = ["create_issue", "update_issue", "create_issue"]
    tools = [{"name": name, "description": POLICY, "input_schema": {}} for name in names]
    assert find_distinct_passages(tools, "report a bug") == [0, 1]
