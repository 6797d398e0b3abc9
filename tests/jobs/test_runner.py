"""Failures, resumption, output files and rate limits of a job."""

import asyncio
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from eval.provider import MockError
from llmrank import FatalError, InputError, JobError, Reranker, label, rerank_file
from tests.helpers import (
    answer_as_oracle,
    build_cli_command,
    fail_on_text,
    make_mock_reranker,
    read_jsonl,
    run_cli,
    wait_until,
    write_queries,
)
from tests.middleware.virtual_time import FakeClient, virtual_time  # noqa: F401


def list_output_names(output_path):
    return sorted(path.name for path in output_path.parent.glob("out*"))


def test_job_lists_failed_query_and_retries_only_it(provider, input_path, output_path):
    failures_path = Path(f"{output_path}.failures.jsonl")
    provider.answer = fail_on_text("question 2")
    with pytest.raises(JobError, match="1 of 6") as error_info:
        label(make_mock_reranker(provider, on_error="keep"), input_path, output_path)
    assert "no ranking" in error_info.value.report.failures["q2"]
    assert [row["qid"] for row in read_jsonl(failures_path)] == ["q2"]
    assert [row["qid"] for row in read_jsonl(output_path)] == ["q0", "q1", "q3", "q4", "q5"]

    provider.answer, provider.calls = answer_as_oracle, 0
    assert label(make_mock_reranker(provider), input_path, output_path).resumed == 5
    assert provider.calls == 4
    assert len(read_jsonl(output_path)) == 6
    assert not failures_path.exists()


def test_job_marks_degraded_ranking_and_redoes_it(provider, input_path, tmp_path):
    run_path = tmp_path / "run.trec"
    provider.answer = fail_on_text("question 2")
    assert (
        rerank_file(make_mock_reranker(provider, on_error="keep"), input_path, run_path).degraded
        == 1
    )
    assert run_path.read_text().count("llmrank-degraded") == 30
    provider.answer = answer_as_oracle
    assert rerank_file(make_mock_reranker(provider), input_path, run_path).resumed == 5
    assert "degraded" not in run_path.read_text()


def test_job_ignores_results_of_other_input_or_options(provider, input_path, output_path):
    label(make_mock_reranker(provider), input_path, output_path)
    input_path.write_text(input_path.read_text().replace("worth 0", "worth 99", 1))
    assert label(make_mock_reranker(provider), input_path, output_path).resumed == 5
    assert read_jsonl(output_path)[0]["candidates"][0]["text"] == "worth 99"
    assert (
        label(
            make_mock_reranker(provider, instruction="Be strict."), input_path, output_path
        ).resumed
        == 0
    )
    assert (
        label(make_mock_reranker(provider, "openai:other"), input_path, output_path).usage.cached
        == 0
    )


def test_job_stops_on_authentication_error(provider, tmp_path, output_path):
    input_path = write_queries(tmp_path / "in.jsonl", 500)
    provider.answer = lambda prompt: MockError(401)
    with pytest.raises(FatalError):
        label(make_mock_reranker(provider, concurrency=2), input_path, output_path)
    assert provider.calls <= 6
    assert not output_path.exists()


def test_job_validates_input_before_any_call(provider, input_path, output_path):
    with pytest.raises(InputError, match="overwrite the input"):
        label(make_mock_reranker(provider), input_path, input_path)
    input_path.write_text(input_path.read_text() + "{oops\n")
    with pytest.raises(InputError, match="line 7"):
        label(make_mock_reranker(provider), input_path, output_path)
    assert provider.calls == 0
    assert list_output_names(output_path) == []


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_killed_job_resumes_to_identical_output_without_repeating_calls(
    provider, input_path, output_path, signal_number
):
    expected_path = output_path.with_name("expected.jsonl")
    label(make_mock_reranker(provider), input_path, expected_path)
    options = ["-m", "openai:gpt-6-luna", "--base-url", provider.url, "--no-cache"]
    arguments = ["label", input_path, "-o", output_path, "--concurrency", 1, *options]

    async def stall_after_nine_calls(prompt):
        if provider.calls > 9:
            await asyncio.sleep(60)
        return answer_as_oracle(prompt)

    provider.answer, provider.calls = stall_after_nine_calls, 0
    process = subprocess.Popen(
        build_cli_command(*arguments),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: provider.calls == 10)
    assert "another process" in run_cli(*arguments).stderr
    process.send_signal(signal_number)
    assert process.wait() in (-9, 130)
    assert not output_path.exists()

    provider.answer, provider.calls = answer_as_oracle, 0
    assert run_cli(*arguments).returncode == 0
    assert output_path.read_bytes() == expected_path.read_bytes()
    assert provider.calls == 24 - 9
    assert not Path(f"{output_path}.job").exists()


@pytest.mark.slow
def test_job_reports_full_disk_and_resumes(provider, tmp_path, output_path):
    input_path = write_queries(tmp_path / "in.jsonl", 200)
    options = ["-m", "openai:m", "--base-url", provider.url]
    arguments = ["label", input_path, "-o", output_path, *options]
    process = run_cli(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2)
    )
    assert process.returncode == 1
    assert "cannot save" in process.stderr
    assert not output_path.exists()
    assert run_cli(*arguments).returncode == 0
    assert len(read_jsonl(output_path)) == 200


def test_complete_output_survives_rerun_with_failures(provider, input_path, output_path):
    label(make_mock_reranker(provider), input_path, output_path)
    complete_output = output_path.read_bytes()
    provider.answer = lambda prompt: (
        answer_as_oracle(prompt) if "question 2" in prompt.text else "?"
    )
    for _ in range(2):
        with pytest.raises(JobError, match=r"out\.partial\.jsonl"):
            label(make_mock_reranker(provider, "openai:other"), input_path, output_path)
        assert output_path.read_bytes() == complete_output
        assert len(read_jsonl(output_path.with_name("out.partial.jsonl"))) == 1
    provider.answer = answer_as_oracle
    label(make_mock_reranker(provider, "openai:other"), input_path, output_path)
    assert list_output_names(output_path) == ["out.jsonl", "out.jsonl.job"]


def test_degraded_output_keeps_previous_output(provider, input_path, output_path):
    rerank_file(make_mock_reranker(provider), input_path, output_path)
    complete_output = output_path.read_bytes()
    provider.answer = lambda prompt: "?"
    for _ in range(2):
        rerank_file(
            make_mock_reranker(provider, "openai:other", on_error="keep"), input_path, output_path
        )
    assert output_path.with_name("out.previous.jsonl").read_bytes() == complete_output


def test_job_keeps_user_files_in_its_directory(provider, input_path, output_path):
    user_file_names = ["notes.txt", "state.sqlite.backup"]
    (job_directory := Path(f"{output_path}.job")).mkdir()
    for name in user_file_names:
        (job_directory / name).write_text("user data")
    label(make_mock_reranker(provider), input_path, output_path, keep_state=False)
    assert sorted(path.name for path in job_directory.iterdir()) == user_file_names


@pytest.mark.usefixtures("virtual_time")
def test_job_paces_calls_to_rpm(input_path, output_path):
    label(Reranker(client := FakeClient(0), rpm=1200), input_path, output_path)
    assert client.send_times[-1] - client.send_times[4] >= 14 * 60 / 1200


def test_job_lowers_concurrency_after_429(provider, tmp_path, output_path):
    async def limit_concurrency(prompt):
        if provider.in_flight_count > 3:
            return MockError(429, headers={"retry-after-ms": "30"})
        await asyncio.sleep(0.02)
        return answer_as_oracle(prompt)

    provider.answer = limit_concurrency
    label(
        make_mock_reranker(provider, concurrency=16),
        write_queries(tmp_path / "in.jsonl", 200),
        output_path,
    )
    assert provider.calls < 280


def test_job_retries_429_more_often_while_other_calls_succeed(provider, tmp_path, output_path):
    rejected_prompts = []

    async def reject_first_query_three_times(prompt):
        if "question 0" in prompt.text and len(rejected_prompts) < 3:
            rejected_prompts.append(prompt)
            return MockError(429, headers={"retry-after-ms": "10"})
        return answer_as_oracle(prompt)

    provider.answer = reject_first_query_three_times
    input_path = write_queries(tmp_path / "in.jsonl", 5)
    assert (
        label(make_mock_reranker(provider, retries=1, concurrency=1), input_path, output_path).done
        == 5
    )
    assert len(rejected_prompts) == 3
