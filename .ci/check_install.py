"""Install llmrank in a new environment outside the checkout, and use it there.

Usage: python .ci/check_install.py SOURCE [EXTRA...]. SOURCE is a wheel or a git+file:// URL.
The base install must rank with a hosted model and have no torch. Each extra is tried alone.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from eval.common import disable_telemetry  # noqa: E402
from eval.provider import MockProviderServer, ReceivedPrompt  # noqa: E402

CONSTRAINTS = ROOT / "constraints.txt"
PRELUDE = f"""
import llmrank
QUERIES, QRELS, CORPUS = (
    {str(ROOT / "examples")!r} + name for name in ("/questions.jsonl", "/qrels.txt", "/collection")
)
ranker = llmrank.Reranker("openai:gpt-6-luna")
"""
SCRIPT_BY_EXTRA = {
    "": """
from importlib.resources import files
from importlib.util import find_spec
assert not find_spec("torch") and files("llmrank").joinpath("py.typed").is_file()
assert ranker.rerank("q", ["a", "b"])[0].index == 1
[hit] = ranker.rerank("tides", ["Crabs walk. Tides turn."], evidence=True)
assert hit.excerpt == "Tides turn."
try:
    llmrank.Reranker()
    raise AssertionError("the local extra is absent")
except ImportError as error:
    assert 'pip install ".[local]"' in str(error)
try:
    llmrank.export_model("student", "exported")
    raise AssertionError("the local extra is absent")
except ImportError as error:
    assert 'pip install ".[local]"' in str(error)
""",
    "local": f"""
llmrank.Reranker("hf:google/flan-t5-small", prefilter=2).rerank("q", ["a", "b"])
llmrank.export_model({str(ROOT / "tests" / "format-2" / "student")!r}, "exported", int8=True)
""",
    "train": """
llmrank.label(ranker, QUERIES, "out.jsonl")
llmrank.distill("out.jsonl", "student")
""",
    "retrieve": 'assert llmrank.Retriever(CORPUS).search("bread")',
    "data": """
import datasets
datasets.Dataset.from_json(QUERIES, cache_dir="hf").to_parquet("in.parquet")
assert len(list(llmrank.read_queries("in.parquet"))) == 6
""",
    "plot": """
from llmrank.evaluation.report import write_report
write_report(llmrank.compare({"llm": ranker}, QRELS, QUERIES), "report.html")
""",
    "ltr": """
from llmrank.ltr import FeatureRanker, from_candidates
features = {"length": lambda query, document: len(document.text)}
examples = from_candidates(QUERIES, features, qrels=QRELS)
FeatureRanker.train(examples, min_data_in_leaf=2), FeatureRanker.train(examples, "ranksvm")
""",
    "ray": """
import os
os.environ["HOME"] = os.getcwd()  # this file disables Ray's cloud metadata probe
open("ray_bootstrap_config.yaml", "w").write("max_workers: 0")
assert llmrank.label(ranker, QUERIES, "labels.jsonl", workers=1).done == 6
""",
    "serve": "from llmrank.server import create_app; create_app(ranker)",
    "mcp": "from llmrank.server import create_app; create_app(ranker, mcp=True)",
    "langchain": """
from llmrank.adapters.langchain import Document, LLMRankCompressor
LLMRankCompressor(reranker=ranker).compress_documents([Document("a"), Document("b")], "q")
""",
    "llama-index": """
from llmrank.adapters.llama_index import LLMRankPostprocessor
LLMRankPostprocessor(reranker=ranker).postprocess_nodes([], query_str="q")
""",
    "haystack": """
from llmrank.adapters.haystack import Document, LLMRankRanker
LLMRankRanker(ranker).run("q", [Document(content="a"), Document(content="b")])
""",
}


def check_install(source: str, extra: str) -> None:
    """Install `source` with `extra` in a new environment, and run that extra's script."""
    with tempfile.TemporaryDirectory() as directory:

        def run_command(*arguments: object) -> None:
            subprocess.run(list(map(str, arguments)), cwd=directory, check=True)

        venv.create(Path(directory, "venv"), symlinks=True)
        python = Path(directory, "venv", "bin", "python")
        os.environ["LLMRANK_CACHE_DIR"] = str(Path(directory, "cache"))
        run_command(
            *(sys.executable, "-m", "pip", "--python", python, "install", "--quiet"),
            *("--no-compile", "--constraint", CONSTRAINTS, "--build-constraint", CONSTRAINTS),
            f"llmrank[{extra}] @ {source}",
        )
        run_command(python, "-c", PRELUDE + SCRIPT_BY_EXTRA[extra])
        if not extra:
            queries, llmrank = ROOT / "examples" / "questions.jsonl", python.with_name("llmrank")
            model = "anthropic:claude-haiku-5-5"
            run_command(llmrank, "rerank", queries, "-o", "run.trec", "-m", model)
            run_command(llmrank, "evaluate", queries.with_name("qrels.txt"), "run.trec")
    print(f"ok: llmrank[{extra}]", flush=True)


def answer_in_reverse_text_order(prompt: ReceivedPrompt) -> str:
    """Rank by the passages' text: a reply that ignored it could be rejected as an echo."""
    indices = range(len(prompt.labels))
    return prompt.format_ranking(sorted(indices, key=prompt.passages.__getitem__, reverse=True))


disable_telemetry()
location, *extras = sys.argv[1:]
source_url = location if "://" in location else Path(location).resolve().as_uri()
with MockProviderServer(answer_in_reverse_text_order) as provider:
    os.environ.update(OPENAI_BASE_URL=provider.url, ANTHROPIC_BASE_URL=provider.url)
    for extra_name in extras or [""]:
        check_install(source_url, extra_name)
