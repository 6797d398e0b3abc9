"""The user code that produced the samples: configurations, inputs and a simulated model.

record.py runs it against commit 7744885, and tests/compatibility/ runs it against the current
code. It uses only the documented API and, like the samples, never changes.
"""

import hashlib
import json
import random
import re
from dataclasses import dataclass
from math import log
from pathlib import Path

from llmrank import (
    MMR,
    Boost,
    Cascade,
    FatalError,
    Reply,
    Reranker,
    Scorer,
    compare,
    distill,
    distill_queries,
    generate,
    label,
    rerank_file,
    training_data,
)
from llmrank.strategies import (
    FullOrder,
    GradedHeats,
    Heats,
    Outcome,
    Pointwise,
    Question,
    RoundRobin,
    Setwise,
    Sliding,
)

DIRECTORY = Path(__file__).parent
# Stored keys hash this URL. Nothing listens on it: HTTP_PROXY routes requests to the mock server.
BASE_URL = "http://127.0.0.1:18461/v1"
OPENAI, ANTHROPIC = "openai:gpt-6-luna", "anthropic:claude-haiku-5-5"
CROSS_ENCODER = "cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2"
PRICES = (1000.0, 0.0)  # US dollars per million input and output tokens
QUERY_COUNT = 3
# A Hub snapshot is identified by its commit, and any other directory by its path and mtimes.
BASE_MODEL = "snapshots/0123456789abcdef0123456789abcdef01234567"


class SimulatedModel:
    """Ranks each passage by the number in its text, and counts the calls that it answers."""

    def __init__(self):
        self.call_count = 0

    def complete(self, text):
        """Return the reply to the prompt `text`, and its first token's log-probabilities."""
        self.call_count += 1
        passages = re.findall(r"^\[(\w+)\].*relevance (\d+)", text, re.MULTILINE)
        ranked = sorted(((name, int(value)) for name, value in passages), key=lambda p: -p[1])
        if not ranked:
            return self._complete_pointwise(text)
        if "Which one passage" in text:
            logprobs = {name: -0.25 - 2 * rank for rank, (name, _) in enumerate(ranked)}
            return ranked[0][0], logprobs
        if limit := re.search(r"(?:List the top|JSON object of at most) (\d+)", text):
            ranked = ranked[: int(limit[1])]
        if "JSON object" in text:
            threshold = re.search(r"Leave out grades below (\d)", text)
            min_grade = int(threshold[1]) if threshold else 0
            grades = {name: value // 3 for name, value in ranked if value // 3 >= min_grade}
            return json.dumps(grades, separators=(",", ":")), None
        if "JSON list" in text:
            return f"[{','.join(name for name, _ in ranked)}]", None
        return " > ".join(f"[{name}]" for name, _ in ranked), None

    def _complete_pointwise(self, text):
        value = parse_relevance(text)
        if "Yes or No" in text:
            probability = (value % 4 + 0.5) / 4
            logprobs = {"Yes": round(log(probability), 3), "No": round(log(1 - probability), 3)}
            return max(logprobs, key=logprobs.get), logprobs
        return (str(value % 4) if "Grade" in text else f"generated text {value}"), None

    def respond(self, body):
        """Return the JSON response to a chat, rerank or Decisions request `body`."""
        if "documents" in body:
            self.call_count += 1
            scores = enumerate(parse_relevance(text) / 32 for text in body["documents"])
            return {"results": [{"index": i, "relevance_score": score} for i, score in scores]}
        if "texts" in body:
            self.call_count += 1
            scores = enumerate(parse_relevance(text) / 64 for text in body["texts"])
            return [{"index": index, "score": score} for index, score in scores]
        if "questions" in body:
            self.call_count += 1
            values = re.findall(r"^\[\w+\] relevance (\d+)", body["input"], re.MULTILINE)
            return {"answers": [{"type": "score", "score": int(value) % 4} for value in values]}
        prompt = "\n".join([body.get("system", ""), *(m["content"] for m in body["messages"])])
        text, logprobs = self.complete(prompt)
        input_tokens, output_tokens = len(prompt) // 3, len(text) // 3 + 1
        if body["model"].startswith("claude"):
            usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
            content = [{"type": "text", "text": text}]
            return {"content": content, "stop_reason": "end_turn", "usage": usage}
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        if logprobs and body.get("logprobs"):
            tokens = [{"token": token, "logprob": value} for token, value in logprobs.items()]
            choice["logprobs"] = {
                "content": [{"token": text, "logprob": logprobs[text], "top_logprobs": tokens}]
            }
        usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
        return {"choices": [choice], "usage": usage}


class UserClient:
    """A user's own client. While `call_limit` is set, further calls raise `FatalError`."""

    name = "gateway:v1"
    context = 32_000
    model = call_limit = None  # set by the caller

    def complete(self, request):
        if self.call_limit is not None and self.model.call_count >= self.call_limit:
            raise FatalError("call_limit reached")
        return Reply(self.model.complete(request.text)[0], 100, 10)


class UserScorer(Scorer):
    name = "parity:v1"

    async def score(self, context, usage):
        values = [parse_relevance(document.passage) for document in context.documents]
        return [value % 2 + value / 32 for value in values]


@dataclass(frozen=True)
class UserStrategy:
    """Orders the first `depth` candidates in one call, then the others in a second call."""

    depth: int = 10
    asks = "order"

    def __call__(self, task):
        order = []
        for window in (tuple(range(self.depth)), tuple(range(self.depth, task.size))):
            [answer] = yield [Question(window, keep=len(window))]
            order += answer.completed(window) if answer else window
        return Outcome(order, settled=self.depth)


def parse_relevance(text):
    return int(re.search(r"relevance (\d+)", text)[1])


def create_weight_function():
    """Return a `Boost` weight. The release hashes its bytecode, file name and line number."""
    source = "lambda document: 1 / (1 + document.metadata['clicks'])"
    return eval(compile(source, "weights.py", "eval"), {})


def create_hosted(model=OPENAI, **options):
    """Return a reranker that sends one call at a time, so that an interruption is exact."""
    return Reranker(model, base_url=BASE_URL, concurrency=1, hedge=False, **options)


def create_queries(query_count, document_count):
    """Return queries in the native format. No two queries share a prompt."""
    return [
        {
            "qid": f"q{index}",
            "query": f"question {index}",
            "candidates": [
                {
                    "docid": f"d{value}",
                    "text": f"relevance {value}",
                    "summary": f"relevance {document_count - value}",
                    "clicks": value % 3,
                }
                for value in random.Random(index).sample(range(document_count), document_count)
            ],
        }
        for index in range(query_count)
    ]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def summarize_output(path):
    """Return the document order of each query in `path`, and a digest of every field.

    Floats are rounded, because their last digits depend on the platform's math library.
    """
    lines = path.read_text().splitlines()
    if path.suffix == ".trec":
        rows = [[*row[:4], round(float(row[4]), 5), row[5]] for row in map(str.split, lines)]
        orders = [" ".join(row[2] for row in rows)]
    else:
        rows = [json.loads(line, parse_float=lambda text: round(float(text), 5)) for line in lines]
        orders = [
            row.get("text") or " ".join(candidate["docid"] for candidate in row["candidates"])
            for row in rows
        ]
    digest = hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()[:16]
    return {"orders": orders, "digest": digest}


@dataclass(frozen=True)
class Configuration:
    """A reranker and its input size.

    `build` returns a stage. Without it, `options` are passed to `create_hosted`.
    """

    options: dict | None = None
    build: object = None
    document_count: int = 25
    top_k: int | None = None
    downloads_model: bool = False

    def create_reranker(self, **overrides):
        if self.build:
            return self.build(**overrides)
        return create_hosted(**(self.options or {}) | overrides)


def configure(document_count=25, **options):
    return Configuration(options, document_count=document_count)


# By method: a document count at which one query takes several calls.
DOCUMENT_COUNTS = {
    **dict.fromkeys(("graded", "groupwise", "listwise", "heats", "full"), 25),
    **dict.fromkeys(("sliding", "first-token"), 25),
    **dict.fromkeys(("pairwise", "swiss", "round-robin", "heapsort", "bubble", "setwise"), 4),
    **dict.fromkeys(("pointwise", "yes-no", "fused", "grade"), 4),
    "decisions": 101,
}
HEADERS = {"X-Team": "search", "X-Api-Key": "first-credential"}

# Each of these has answers in the cache sample, and half-finished jobs.
CLIENT_CONFIGURATIONS = {
    **{f"method-{name}": configure(count, method=name) for name, count in DOCUMENT_COUNTS.items()},
    "default": configure(),
    **{f"effort-{effort}": configure(effort=effort) for effort in ("low", "medium", "high")},
    "anthropic": configure(model=ANTHROPIC),
    "rerank-api": configure(4, model="cohere:rerank"),
    "rerank-api-tei": configure(33, model="tei:reranker"),
    "method-rerank": configure(4, model="vllm:reranker", method="rerank"),
    "user-client": Configuration(
        build=lambda **options: Reranker(UserClient(), concurrency=1, hedge=False, **options)
    ),
    "instruction": configure(instruction="Prefer the café's own pages."),
    "custom-prompt": configure(prompt=DIRECTORY / "prompt.toml"),
    "provider-options": configure(
        reasoning="low", extra_body={"seed": 7, "metadata": {"a": 1}}, extra_headers=HEADERS
    ),
    "min-score": configure(min_score=0.5),
    "fields": configure(fields=["summary"]),
}


def load_feature_ranker():
    from llmrank.ltr import FeatureRanker

    return FeatureRanker.load(DIRECTORY / "dcn.json")


JOB_CONFIGURATIONS = CLIENT_CONFIGURATIONS | {
    "strategy-graded": configure(12, method=GradedHeats(window=6, effort="low", final=False)),
    "strategy-heats": configure(12, method=Heats(window=8, effort="high")),
    "strategy-full": configure(12, method=FullOrder(window=8, effort="low")),
    "strategy-sliding": configure(8, method=Sliding(window=6, step=2, passes=2)),
    "strategy-setwise": configure(4, method=Setwise(children=2)),
    "strategy-round-robin": configure(3, method=RoundRobin(aggregate="bradley-terry")),
    "strategy-pointwise": configure(4, method=Pointwise("grade", fuse=True)),
    "user-strategy": configure(6, method=UserStrategy(depth=3)),
    "listwise-high": configure(method="listwise", effort="high"),
    "top-k": Configuration({"method": "listwise"}, top_k=3),
    "token-limits": configure(context=8000, passage_tokens=64),
    "fallback": configure(fallback="openai:backup"),
    "fallback-ranked": Configuration(build=lambda: create_hosted(fallback=UserScorer())),
    "deadline": configure(deadline=3000),
    "time-budget": configure(time_budget=3000),
    "cost-ledger": configure(12, method="grade", prices=PRICES),
    "cascade": Configuration(
        build=lambda: Cascade([UserScorer(), (create_hosted(method="grade"), 4)]), document_count=6
    ),
    "nested-reranker": Configuration(
        build=lambda: Reranker(create_hosted(), instruction="Be strict.")
    ),
    "user-scorer": Configuration(build=UserScorer, document_count=4),
    "boost-key": Configuration(build=lambda: Cascade([create_hosted(), Boost("clicks")])),
    "boost-function": Configuration(
        build=lambda: Cascade([create_hosted(), Boost(create_weight_function())])
    ),
    "prefilter-scorer": Configuration(
        build=lambda: create_hosted(method="grade", prefilter=4, prefilter_model=UserScorer()),
        document_count=6,
    ),
    "feature-ranker": Configuration(build=load_feature_ranker, document_count=3),
    **{
        name: Configuration(build=build, document_count=4, downloads_model=True)
        for name, build in {
            "local-default": lambda: Reranker(device="cpu"),
            "local-low": lambda: Reranker(effort="low"),
            "cross-encoder": lambda: Reranker(CROSS_ENCODER),
            "prefilter-default": lambda: create_hosted(method="grade", prefilter=4),
            "mmr": lambda: Cascade([create_hosted(method="grade"), MMR(diversity=0.3)]),
        }.items()
    },
}
GENERATION_STEPS = ("queries", "rewrites", "expansions", "summaries")
BATCH_CONFIGURATIONS = {"batch-openai": configure(), "batch-anthropic": configure(model=ANTHROPIC)}
JUDGE_CONFIGURATIONS = {
    "default": configure(),
    "effort-high": configure(effort="high"),
    "grade": configure(4, method="grade", instruction="Be strict."),
    "rerank-api": configure(4, model="cohere:rerank"),
}

# Output file names, as COMMAND.CONFIGURATION.EXTENSION. `label` rejects the two excluded options.
JOB_NAMES = [
    *(f"rerank.{name}.jsonl" for name in [*JOB_CONFIGURATIONS, *BATCH_CONFIGURATIONS]),
    *(
        f"label.{name}.jsonl"
        for name in [*JOB_CONFIGURATIONS, *BATCH_CONFIGURATIONS]
        if name not in ("min-score", "time-budget")
    ),
    "rerank.default.trec",
    *(f"generate.{step}.jsonl" for step in GENERATION_STEPS),
]


def get_configuration(job_name):
    """Return the configuration of the job `job_name`. Generation jobs use the default one."""
    configurations = JOB_CONFIGURATIONS | BATCH_CONFIGURATIONS
    return configurations.get(job_name.split(".")[1], configurations["default"])


def run_job(output_path, query_count=QUERY_COUNT, reranker=None, **job_options):
    """Run the job that the name of `output_path` identifies, and return its report."""
    command, name, _ = output_path.name.split(".")
    configuration = get_configuration(output_path.name)
    reranker = reranker or configuration.create_reranker()
    input_path = output_path.with_name("input.jsonl")
    if command == "generate":
        rows = [{"_id": f"d{i}", "text": f"relevance {i}"} for i in range(query_count)]
        return generate(name, reranker, write_jsonl(input_path, rows), output_path, **job_options)
    write_jsonl(input_path, create_queries(query_count, configuration.document_count))
    if name in BATCH_CONFIGURATIONS:
        job_options["batch"] = True
    function = {"rerank": rerank_file, "label": label}[command]
    return function(reranker, input_path, output_path, top_k=configuration.top_k, **job_options)


def rerank_with_cache(name, cache_path, **overrides):
    """Rerank one query under the client configuration `name`, and return the ranking."""
    configuration = CLIENT_CONFIGURATIONS[name]
    [query] = create_queries(1, configuration.document_count)
    reranker = configuration.create_reranker(cache=cache_path, **overrides)
    return reranker.rerank(query["query"], query["candidates"])


def summarize_ranking(ranking):
    return {
        "order": " ".join(str(hit.index) for hit in ranking),
        "scores": " ".join(f"{hit.score:.4f}" for hit in ranking),
    }


def compare_with_judge(name, directory, query_count=QUERY_COUNT):
    """Grade every candidate with the judge `name`, and return each system's nDCG@10."""
    configuration = JUDGE_CONFIGURATIONS[name]
    queries = create_queries(query_count, configuration.document_count)
    comparison = compare(
        {"parity": UserScorer()},
        None,
        write_jsonl(directory / "input.jsonl", queries),
        judge=configuration.create_reranker(),
        depth=configuration.document_count,
    )
    return [round(float(value), 6) for value in comparison["nDCG@10"]]


def summarize_labels(path):
    """Return the training targets that the label file `path` gives for the first query."""
    rows = training_data(path, "lists", held_out=0)["train"]
    [row] = [row for row in rows if row["query"] == "question 0"]
    targets = [round(target, 5) for target in row["labels"]]
    return {"row_count": len(rows), "documents": row["docs"], "targets": targets}


def distill_labels(output_directory):
    """Train on the sample labels. The working directory must hold `BASE_MODEL`."""
    options = {"student": BASE_MODEL, "epochs": 20, "learning_rate": 0.02}
    return distill(DIRECTORY / "labels.grade.jsonl", output_directory, device="cpu", **options)


def distill_with_teacher(output_directory):
    """Have a priced teacher label 12 queries, and train on those labels."""
    input_path = write_jsonl(output_directory.with_name("input.jsonl"), create_queries(12, 4))
    teacher = create_hosted(method="grade", prices=PRICES)
    options = {"student": BASE_MODEL, "epochs": 1, "device": "cpu"}
    return distill_queries(teacher, input_path, output_directory, **options)
