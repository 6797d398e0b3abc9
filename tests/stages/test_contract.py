"""The result's contract, for random pipelines under random faults."""

import pickle
import random
import tempfile
import traceback
from pathlib import Path

import pytest

from eval.provider import MockError, MockResponse
from llmrank import Cascade, InputError, LLMRankError, Reranker, RerankError, label
from tests.helpers import make_passages, parse_relevance, read_jsonl

API_KEY = "sk-never-shown"
METHODS = [None, "groupwise", "heats", "full", "sliding", "swiss", "setwise", "yes-no", "grade"]


class FaultInjectingModel:
    """Fails at random. It records the passages that it judges, and never overrates one."""

    def __init__(self, seed):
        self.rng, self.judged_values = random.Random(seed), set()
        self.fault_rate = self.rng.choice([0, 0.1, 0.3, 0.7])

    def __call__(self, prompt):
        values = list(map(parse_relevance, prompt.passages))
        best_indices = sorted(range(len(values)), key=lambda index: -values[index])
        if self.rng.random() < self.fault_rate:
            return self.inject_fault(prompt, values, best_indices)
        named_indices = best_indices[: prompt.keep]
        if (
            prompt.labels
            and not prompt.expects_grades
            and len(named_indices) == len(best_indices) - 1
        ):
            named_indices = best_indices
        self.judged_values.update(values[index] for index in named_indices)
        if prompt.labels:
            return prompt.format_ranking(best_indices, [value // 5 for value in values])
        return str(values[0] // 15) if "Grade" in prompt.text else ["No", "Yes"][values[0] > 44]

    def inject_fault(self, prompt, values, best_indices):
        fault_index = self.rng.randrange(9)
        if fault_index == 0 and prompt.labels:  # a short reply
            self.judged_values.update(
                values[index] for index in best_indices[: 2 if len(best_indices) == 2 else 1]
            )
            return f"[{prompt.labels[best_indices[0]]}]"
        return [
            "Lovely weather.",
            prompt.text,
            "Sorry, I cannot rank these in the form [2] > [1] > [3].",
            MockResponse('{"1":9,"2', "length"),
            "<think>[1] > [2]",
            MockError(500, f"{API_KEY} broke it"),
            MockError(0),
            MockError(400, f"bad key {API_KEY}"),
            MockError(429),
        ][fault_index]


def create_random_pipeline(rng, provider):
    def create_stage(name, **options):
        return Reranker(
            f"openai:{name}",
            base_url=provider.url,
            api_key=API_KEY,
            method=rng.choice(METHODS),
            on_error=rng.choice(["raise", "keep"]),
            retries=rng.randrange(3),
            prices=(100, 100),
            **options,
        )

    last = create_stage("last", fallback=create_stage("fallback") if rng.random() < 0.4 else None)
    return (
        Cascade([create_stage("first"), (last, rng.randint(1, 25))]) if rng.random() < 0.4 else last
    )


@pytest.mark.parametrize("seed", range(60))
def test_random_pipeline_claims_only_what_answers_support(provider, seed, caplog):
    rng, provider.answer = random.Random(seed), (model := FaultInjectingModel(seed))
    ranker = create_random_pipeline(rng, provider)
    documents = make_passages(rng.choice([2, 3, 12, 46]), seed)
    threshold, errors = rng.choice([None, None, 0.2, 0.6]), []
    try:
        ranking = ranker.rerank("q", documents, rng.choice([None, 3]), threshold)
    except InputError:
        assert threshold is not None
        assert provider.calls == 0
    except RerankError as error:
        errors.append(error)
        assert error.ranking.degraded or error.ranking.score_kind == "rank"
    else:
        assert ranking.degraded or not ranking.usage.lost
        assert len({hit.index for hit in ranking}) == len(ranking)
        if "last" in str([prompt.body["model"] for prompt in provider.prompts]):
            assert {
                parse_relevance(hit.text) for hit in ranking[: ranking.settled]
            } <= model.judged_values
        for hit in ranking if threshold else ():
            assert parse_relevance(hit.text) in model.judged_values
            assert hit.relevance >= threshold
            assert parse_relevance(hit.text) >= 45 * threshold - 5

    provider.input_tokens = provider.output_tokens = 0
    model.judged_values, max_cost = set(), rng.choice([0.3, 3])
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "labels.jsonl")
        try:
            label(ranker, [("q", documents)], output_path, max_cost=max_cost)
        except LLMRankError as error:
            errors.append(error)
        for row in read_jsonl(output_path) if output_path.exists() else ():
            judged = {parse_relevance(hit["text"]) for hit in row["candidates"] if hit["judged"]}
            assert judged <= model.judged_values
        stored = b"".join(
            path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()
        )
    assert (provider.input_tokens + provider.output_tokens) / 1e4 <= max_cost
    logged_text = caplog.text + "".join(
        line for e in errors for line in traceback.format_exception(e)
    )
    assert API_KEY.encode() not in stored + logged_text.encode() + pickle.dumps(ranker)
