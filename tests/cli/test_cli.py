"""The `llmrank` command, in a subprocess."""

import json
import subprocess
import sys

import pytest
from typer.main import get_command

from eval.provider import MockError
from llmrank.cli import app
from tests.helpers import fail_on_text, read_jsonl, run_cli, write_queries


@pytest.fixture
def run_rerank(provider, tmp_path):
    input_path = write_queries(tmp_path / "in.jsonl", 2)
    model_arguments = ["--model", "openai:gpt-6-luna", "--base-url", provider.url]

    def run_command(*arguments, source=input_path, **options):
        return run_cli("rerank", source, *model_arguments, *arguments, **options)

    return run_command


def get_flags(command_name):
    parameters = get_command(app).commands[command_name].params
    return {flag for parameter in parameters for flag in parameter.opts}


@pytest.mark.slow
def test_rerank_writes_run_that_evaluate_scores(run_rerank, tmp_path):
    run_path, qrels_path = tmp_path / "run.trec", tmp_path / "qrels.txt"
    rerank_process = run_rerank("-o", run_path)
    assert rerank_process.returncode == 0
    assert rerank_process.stdout == ""
    assert "2 of 2 queries: 2 calls" in rerank_process.stderr.splitlines()[-1]
    assert run_path.read_text().startswith("q0 Q0 d4 1 0.222222222 llmrank\n")

    qrels_path.write_text("q0 0 d4 1\nq1 0 d4 1\nq9 0 d4 1\n")
    evaluate_process = run_cli("evaluate", qrels_path, run_path, "--json")
    assert json.loads(evaluate_process.stdout)[str(run_path)]["nDCG@10"] == pytest.approx(2 / 3)
    assert "1 judged queries are missing" in evaluate_process.stderr
    assert "0.6667" in run_cli("evaluate", qrels_path, run_path).stdout


def test_rerank_prints_stdin_documents_without_interpreting_them(run_rerank):
    record = {"query": "[bold]q", "candidates": ["worth 1 [/red] \x1b[2J", "worth 2"]}
    table = run_rerank(source="-", input=json.dumps(record)).stdout
    assert table.index("[bold]q") < table.index("worth 2") < table.index("worth 1 [/red]")
    assert "\x1b" not in table


@pytest.mark.slow
def test_rerank_jsonl_output_keeps_ids_and_is_valid_input(run_rerank, tmp_path):
    first_path, second_path = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    run_rerank("-o", first_path, "--top-k", 2)
    run_rerank("-o", second_path, source=first_path)
    candidates = read_jsonl(second_path)[1]["candidates"]
    assert [candidate["docid"] for candidate in candidates] == ["d4", "d3"]


@pytest.mark.slow
def test_rerank_exits_with_2_for_invalid_paths(run_rerank, tmp_path):
    process = run_rerank(source=tmp_path / "absent.jsonl")
    assert process.returncode == 2
    assert "absent.jsonl" in process.stderr
    assert "Traceback" not in process.stderr
    assert run_rerank("-o", tmp_path / "run.csv").returncode == 2


@pytest.mark.slow
def test_rerank_exits_with_1_for_failed_query(run_rerank, provider, tmp_path):
    provider.answer = fail_on_text("question 1", MockError(400))
    process = run_rerank("-o", tmp_path / "run.trec")
    assert process.returncode == 1
    assert "failed: q1" in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.slow
def test_rerank_dry_run_estimates_without_calls(run_rerank, provider):
    assert "Estimate for 2 queries: 2 calls" in run_rerank("--dry-run").stderr
    assert provider.calls == 0


@pytest.mark.slow
def test_rerank_explain_prints_real_prompts(run_rerank, provider):
    dry_run_output = run_rerank("--dry-run", "--explain", "--instruction", "Be kind.").stdout
    assert provider.calls == 0
    assert "Be kind." in dry_run_output
    assert "--- reply" not in dry_run_output

    assert "--- reply" in run_rerank("--explain", "--instruction", "Be kind.").stdout
    sent_text = min(prompt.text for prompt in provider.prompts if "question 0" in prompt.text)
    assert sent_text[-200:] in dry_run_output


@pytest.mark.slow
def test_rerank_applies_provider_and_query_options(run_rerank, provider, tmp_path):
    output_path = tmp_path / "out.jsonl"
    provider_arguments = ["--reasoning", "low", "--extra-body", '{"seed": 1}']
    provider_arguments += ["--extra-headers", "X-Team: search"]
    query_arguments = ["--min-score", 0.5, "--time-budget", 30, "--fields", "text,id"]
    assert run_rerank(*provider_arguments, *query_arguments, "-o", output_path).returncode == 0
    prompt = provider.prompts[0]
    assert prompt.body["reasoning_effort"] == "low"
    assert prompt.body["seed"] == 1
    assert prompt.headers["X-Team"] == "search"
    assert "id: d" in prompt.text
    assert [record["candidates"] for record in read_jsonl(output_path)] == [[], []]


def test_serve_omits_only_unexposed_options():
    flags = get_flags("serve")
    assert flags >= {"--min-score", "--time-budget", "--hedge"}
    assert flags.isdisjoint({"--api-key", "--sdk", "--trace", "--middleware"})


@pytest.mark.parametrize("command_name", ["label", "distill", "generate", "evaluate"])
def test_labeling_command_omits_serving_options(command_name):
    flags = get_flags(command_name)
    assert "--instruction" in flags
    assert flags.isdisjoint({"--min-score", "--time-budget", "--hedge"})


def test_cli_import_loads_no_pipeline_or_heavy_library():
    code = "import sys, llmrank.cli; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(module_names) & {"llmrank.pipeline", "numpy", "openai", "pydantic", "torch"} == set()
