"""The answer cache."""

import os
import sqlite3
import subprocess
from pathlib import Path

import pytest

from llmrank import InputError
from llmrank.core.answer_cache import AnswerCache
from tests.helpers import (
    THREE_PASSAGES,
    build_cli_command,
    get_ranked_indices,
    make_mock_reranker,
    run_cli,
    script_responses,
)


def test_cache_stores_no_prompt_api_key_or_failed_judgment(provider, tmp_path):
    cache_path = tmp_path / "answers.sqlite"
    reranker = make_mock_reranker(provider, cache=cache_path, api_key="secret", on_error="keep")
    provider.answer = script_responses("?", "?", "?")
    assert [reranker.rerank("private words", THREE_PASSAGES).usage.calls for _ in range(3)] == [
        2,
        2,
        0,
    ]
    stored_bytes = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    for text in (b"private", b"worth", b"secret"):
        assert text not in stored_bytes
    assert (
        make_mock_reranker(provider).rerank("private words", THREE_PASSAGES).usage.calls == 1
    )  # the cache is opt-in
    assert AnswerCache(cache_path).clear("other") == 0
    assert AnswerCache(cache_path).clear() == 1
    assert AnswerCache(cache_path).count_answers() == {}


@pytest.mark.slow
def test_processes_share_cache_and_cli_clears_it(provider, input_path, tmp_path):
    options = ["-m", "openai:m", "--base-url", provider.url, "--top-k", 10]
    *concurrent_commands, last_command = (
        build_cli_command("rerank", input_path, "-o", tmp_path / f"{index}.trec", *options)
        for index in range(4)
    )
    processes = list(map(subprocess.Popen, concurrent_commands))
    assert [process.wait() for process in processes] == [0, 0, 0]
    provider.calls = 0
    assert subprocess.call(last_command) == 0
    assert provider.calls == 0
    assert "18 answers" in run_cli("cache", "info").stdout
    assert "Removed 18" in run_cli("cache", "clear", "--only", "answers").stdout


def test_cache_rejects_newer_format(tmp_path):
    sqlite3.connect(tmp_path / "new.sqlite").execute("PRAGMA user_version = 99").close()
    with pytest.raises(InputError, match="newer llmrank"):
        AnswerCache(tmp_path / "new.sqlite")


def test_rerank_succeeds_if_cache_is_unwritable(provider, tmp_path, caplog):
    reranker = make_mock_reranker(provider, cache=(cache_path := tmp_path / "answers.sqlite"))
    with sqlite3.connect(cache_path) as database:
        database.execute(
            "CREATE TRIGGER full BEFORE INSERT ON answers "
            "BEGIN SELECT RAISE(FAIL, 'disk is full'); END"
        )
    assert get_ranked_indices(reranker.rerank("q", THREE_PASSAGES)) == [1, 0, 2]
    assert "disk is full" in caplog.text


def test_cli_clears_corrupt_cache():
    cache_path = Path(os.environ["LLMRANK_CACHE_DIR"], "answers.sqlite")
    cache_path.write_bytes(b"corrupt" * 999)
    assert run_cli("cache", "clear", "--only", "answers").returncode == 0
    assert not cache_path.exists()
