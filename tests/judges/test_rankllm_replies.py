"""The replies that RankLLM's templates ask for.

The layouts follow src/rank_llm/rerank/prompt_templates/ in castorini/rank_llm: rank_lrl_template,
pointwise_vllm_template and duot5_template.
"""

from math import log

import pytest

from eval.provider import MockResponse
from tests.helpers import THREE_PASSAGES, get_ranked_indices, make_mock_reranker

NAMED_IDS_YAML = """\
method: singleturn_listwise
body: "PASSAGE{rank} = \\"{candidate}\\"\\n"
suffix: "QUESTION: {query}\\nPASSAGES: {psg_ids}\\nSORTED_PASSAGES = "
"""


def make_yaml_reranker(provider, directory, text, **options):
    (directory / "prompt.yaml").write_text(text)
    return make_mock_reranker(provider, prompt=directory / "prompt.yaml", **options)


@pytest.mark.parametrize(
    "reply",
    [
        "[PASSAGE2, PASSAGE3, PASSAGE1]",
        "SORTED_PASSAGES = [PASSAGE2, PASSAGE3, PASSAGE1]",
        "PASSAGE2, PASSAGE3, PASSAGE1]",
        '["Passage 2", "Passage 3", "Passage 1"]',
    ],
)
def test_list_of_named_ids_is_parsed(provider, tmp_path, reply):
    provider.answer = lambda prompt: reply
    ranking = make_yaml_reranker(provider, tmp_path, NAMED_IDS_YAML).rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 2, 0]


def test_pointwise_template_that_asks_for_yes_or_no_ranks(provider, tmp_path):
    provider.answer = lambda prompt: MockResponse("yes", logprobs={"yes": log(0.8), "no": log(0.2)})
    text = 'method: pointwise\nsystem_message: Say yes or no.\nbody: "{query} {doc_content}"'
    ranking = make_yaml_reranker(provider, tmp_path, text).rerank("q", ["a"])
    assert ranking[0].score == pytest.approx(0.8)


def test_pairwise_template_ranks_without_probabilities(provider, tmp_path):
    provider.answer = lambda prompt: "true" if "0: good" in prompt.text else "False."
    text = 'method: pairwise\nbody: "{query} 0: {doc1} 1: {doc2}"'
    ranking = make_yaml_reranker(provider, tmp_path, text).rerank("q", ["bad", "good"])
    assert ranking[0].text == "good"


@pytest.mark.parametrize("prompt_name", ["rankzephyr", "prompt.yaml"])
def test_template_with_fixed_wording_gets_no_schema(provider, tmp_path, monkeypatch, prompt_name):
    (tmp_path / "prompt.yaml").write_text(NAMED_IDS_YAML)
    monkeypatch.chdir(tmp_path)
    provider.answer = lambda prompt: "[3] > [1] > [2]"
    make_mock_reranker(provider, "vllm:m", prompt=prompt_name).rerank("q", THREE_PASSAGES)
    assert "response_format" not in provider.prompts[0].body
