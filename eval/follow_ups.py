"""The cost and quality of the default method with `top_k=10` and without `top_k`.

The real judge replays an LLM's recorded replies on DL19 over HTTP. The others are simulated, in
this process, so their token counts include no JSON schema. Only llmrank's documented API is used,
so the script also measures an earlier release.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from eval.common import create_argument_parser, print_table
from eval.provider import MockProviderServer, ReceivedPrompt, count_tokens
from eval.simulator import PROFILES, SimulatedJudge, compute_grade_scale
from llmrank import Query, Ranking, Reply, Request, Reranker, evaluate, read_queries

HEADER = ["Judge", "top_k", "Calls", "Rounds", "Tokens", "nDCG@10", "Hits of 0.5 or more"]


def identify_passage(passage: str) -> str:
    """Return a key for `passage` that escaping and truncation do not change.

    It ignores case, because the recordings confuse passages that differ only in case.
    """
    return re.sub(r"[^a-z]", "", passage.lower())[:200]


def read_values(path: Path, column: int) -> dict[str, dict[str, float]]:
    """Return a `column` of the TREC run or qrels at `path`, by query id and document id."""
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for row in map(str.split, path.read_text().splitlines()):
        values[row[0]][row[2]] = float(row[column])
    return values


class RecordedJudge:
    """Answers each window with the reply in `directory / name`, a JSONL file without its suffix.

    The recordings hold no follow-up question. One is answered with GPT-4o's recorded grades from 0
    to 3, times 3, and leaves out the passages that GPT-4o did not grade. Any other unrecorded
    window raises `IndexError`.

    Attributes:
        replies: The current query's unused replies, by window. A window can be sent twice.
    """

    def __init__(self, directory: Path, name: str) -> None:
        self._calls: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for call in map(json.loads, (directory / f"{name}.jsonl").read_text().splitlines()):
            self._calls[call["qid"]].append(call)
        self._grades_by_query = read_values(directory / "judges" / "gpt-4o.qrels", 3)
        self._grades: dict[str, int] = {}
        self.replies: dict[tuple[str, ...], list[str]] = defaultdict(list)

    def select_query(self, query_id: str, documents: Iterable[Any]) -> None:
        """Answer the prompts of the query `query_id`, whose candidates are `documents`."""
        keys = {document.id: identify_passage(document.text) for document in documents}
        grades = self._grades_by_query[query_id]
        self._grades = {key: 3 * int(grades.get(docid, 0)) for docid, key in keys.items()}
        for call in self._calls[query_id]:
            self.replies[tuple(keys[docid] for docid in call["window"])].append(call["reply"])

    def __call__(self, prompt: ReceivedPrompt) -> str:
        window = tuple(map(identify_passage, prompt.passages))
        if not prompt.min_grade:
            return self.replies[window].pop(0)
        grades = [self._grades.get(key, 0) for key in window]
        return prompt.format_ranking(sorted(range(len(window)), key=lambda i: -grades[i]), grades)


def convert_reply(prompt: ReceivedPrompt, reply: str) -> str:
    """Return the recorded `reply` in the form that `prompt` asks for, which decides its tokens."""
    if prompt.min_grade:
        return reply
    answer = json.loads(reply)
    positions = range(1, len(prompt.passages) + 1)
    grades = [answer.get(str(number), 0) for number in positions] if prompt.expects_grades else None
    return prompt.format_ranking([int(number) - 1 for number in answer], grades)


def summarize_rankings(directory: Path, runs: list[dict[str, Ranking]]) -> list[str]:
    """Return the means per query of `runs`, as the last five cells of `HEADER`."""
    rankings = [ranking for run in runs for ranking in run.values()]
    usages = [ranking.usage for ranking in rankings]
    return [
        f"{fmean(usage.calls for usage in usages):.2f}",
        f"{fmean(usage.rounds for usage in usages):.3f}",
        f"{fmean(usage.input_tokens + usage.output_tokens for usage in usages):,.0f}",
        f"{fmean(evaluate(directory / 'qrels.txt', run)['nDCG@10'] for run in runs):.4f}",
        f"{fmean(len(ranking.above(0.5)) for ranking in rankings):.1f}",
    ]


def replay_queries(directory: Path, top_k: int | None) -> dict[str, Ranking]:
    judge, rankings = RecordedJudge(directory, "llm-replies/graded"), {}
    with MockProviderServer(lambda prompt: convert_reply(prompt, judge(prompt)), False) as server:
        reranker = Reranker("openai:gpt-6-luna", base_url=server.url, hedge=False, retries=0)
        for query in read_queries(directory / "bm25.jsonl"):
            judge.select_query(query.id, query.documents)
            rankings[query.id] = reranker.rerank(query.text, query.documents, top_k)
    return rankings


def simulate_queries(
    directory: Path, queries: list[Query], profile: str, seed: int, top_k: int | None, method: str
) -> dict[str, Ranking]:
    grades = read_values(directory / "qrels.txt", 3)
    logits = read_values(directory / "runs" / "minilm.trec", 4)
    arguments = [(profile, seed, query.id, grades[query.id], logits[query.id]) for query in queries]
    grade_scale = compute_grade_scale([SimulatedJudge(*values) for values in arguments])

    async def answer_request(request: Request) -> Reply:
        prompt = ReceivedPrompt({"messages": request.messages})
        docids = [passage.split()[0] for passage in prompt.passages]
        text = prompt.format_ranking(*judge.judge_window(docids))
        return Reply(text, count_tokens(prompt.text), count_tokens(text))

    options = {"context": 128_000, "passage_tokens": 4096}  # truncation could remove the id
    reranker, rankings = Reranker(answer_request, method=method, hedge=False, **options), {}
    for query, values in zip(queries, arguments, strict=True):
        judge = SimulatedJudge(*values, grade_scale)
        documents = [{"id": doc.id, "text": f"{doc.id} {doc.text}"} for doc in query.documents]
        rankings[query.id] = reranker.rerank(query.text, documents, top_k)
    return rankings


def main() -> None:
    parser = create_argument_parser(__doc__, ["real", *PROFILES])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="graded", help="for the simulated judges")
    args = parser.parse_args()
    queries = list(read_queries(args.data / "dl21" / "bm25.jsonl"))

    def generate_rows() -> Iterator[list[object]]:
        for judge in args.only:
            directory = args.data / ("dl19" if judge == "real" else "dl21")
            name = "real, DL19" if judge == "real" else f"{judge}, DL21 (simulated)"
            for top_k in (10, None):
                runs = [
                    replay_queries(directory, top_k)
                    if judge == "real"
                    else simulate_queries(directory, queries, judge, seed, top_k, args.method)
                    for seed in range(1 if judge == "real" else args.seeds)
                ]
                yield [name, top_k, *summarize_rankings(directory, runs)]

    print_table("Means per query, for BM25's top 100", HEADER, generate_rows())


if __name__ == "__main__":
    main()
