"""Write the samples in this directory. It runs only against commit 7744885.

Usage, with a checkout of that commit as the working directory and as PYTHONPATH:

    python PATH/record.py OUTPUT_DIRECTORY [PART ...]

Each part writes its samples, and PART.json with the results of uninterrupted runs.
"""

import asyncio
import json
import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import scenarios

import llmrank
from eval.common import go_quiet
from eval.provider import Fail, Provider
from llmrank import FatalError, label
from llmrank.strategies import METHODS

COMMIT = "7744885"


class SimulatedCrashError(Exception):
    pass


def check_release():
    checkout = Path(llmrank.__file__).parents[1]
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=checkout, text=True)
    changes = subprocess.check_output(["git", "diff", "HEAD"], cwd=checkout, text=True)
    if not commit.startswith(COMMIT) or changes:
        sys.exit(f"llmrank was imported from {checkout}, which is not a clean checkout of {COMMIT}")
    assert METHODS.keys() == scenarios.DOCUMENT_COUNTS.keys()


def respond(prompt):
    call_limit = scenarios.UserClient.call_limit
    if call_limit is not None and model.call_count >= call_limit:
        return Fail(401)
    return model.respond(prompt.body)


@contextmanager
def interrupt_after_calls(call_count):
    """Answer `call_count` more calls, and then fail every call with a fatal error."""
    scenarios.UserClient.call_limit = model.call_count + call_count
    with suppress(FatalError):
        yield
    assert model.call_count == scenarios.UserClient.call_limit
    scenarios.UserClient.call_limit = None


@contextmanager
def crash_on_log_message(prefix):
    """Raise from inside the code that logs a message starting with `prefix`."""

    def raise_on_match(record):
        if record.getMessage().startswith(prefix):
            raise SimulatedCrashError
        return True

    logger = logging.getLogger("llmrank")
    logger.addFilter(raise_on_match)
    try:
        yield
    except SimulatedCrashError:
        pass
    else:
        raise AssertionError(f"no log message started with {prefix!r}")
    finally:
        logger.removeFilter(raise_on_match)


def create_scratch_directory():
    """Return an empty directory, and reset the call count for the run that uses it."""
    model.call_count = 0
    return Path(tempfile.mkdtemp(dir=scratch_root))


def save_sample(source, relative_path):
    """Copy the file or directory `source` to the output, with each database as an SQL dump."""
    target = output_directory / relative_path
    if source.is_dir():
        shutil.rmtree(target, ignore_errors=True)
        for path in source.iterdir():
            save_sample(path, Path(relative_path, path.name))
    elif not source.name.endswith(("running", ".lock", "-wal", "-shm")):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".sqlite":
            target.with_suffix(".sql").write_text(dump_database(source))
        else:
            shutil.copyfile(source, target)


def dump_database(path):
    with closing(sqlite3.connect(path)) as connection:
        [(version,)] = connection.execute("PRAGMA user_version")
        return "\n".join([*connection.iterdump(), f"PRAGMA user_version = {version};\n"])


def record_cache():
    cache_path, expected = create_scratch_directory() / "answers.sqlite", {}
    for name in scenarios.CLIENT_CONFIGURATIONS:
        ranking = scenarios.rerank_with_cache(name, cache_path)
        assert ranking.status == "complete", name
        expected[name] = scenarios.summarize_ranking(ranking)
    save_sample(cache_path, "answers.sqlite")
    return expected


def record_job(name):
    """Save a job whose first query is finished and whose second has part of its answers.

    A query that takes at most one call has no such state, and is left untouched like the third.
    In a batch job, the first round of both remaining queries is pending at the provider.
    """
    reference_path = create_scratch_directory() / name
    assert not scenarios.run_job(reference_path).degraded, name
    total_call_count = model.call_count
    path = create_scratch_directory() / name
    server.batches, server._files = {}, {}
    scenarios.run_job(path, query_count=1)
    path.unlink()
    if ".batch-" in name:
        with crash_on_log_message("submitted the batch"):
            scenarios.run_job(path)
        last_id, last_file = server._files.popitem()  # only the pending results are read again
        files = dict.fromkeys(server._files, "") | {last_id: last_file.decode()}
        provider_state = path.with_name(f"{name}.provider.json")
        provider_state.write_text(json.dumps({"batches": server.batches, "files": files}) + "\n")
        save_sample(provider_state, f"jobs/{provider_state.name}")
    elif total_call_count > scenarios.QUERY_COUNT:
        with interrupt_after_calls(11 if ".cost-ledger." in name else 1):
            scenarios.run_job(path, query_count=2)
    save_sample(path.with_name(f"{name}.job"), f"jobs/{name}.job")
    if name == "rerank.default.jsonl":
        save_sample(path.with_suffix(".partial.jsonl"), "jobs/rerank.default.partial.jsonl")
    return {
        "total_call_count": total_call_count,
        "paid_call_count": model.call_count,
        "output": scenarios.summarize_output(reference_path),
    }


def record_jobs(downloads_model=False):
    return {
        name: record_job(name)
        for name in scenarios.JOB_NAMES
        if scenarios.get_configuration(name).downloads_model == downloads_model
    }


def record_grades():
    """Save each judge's grades of the first query, and its interrupted job on the other two."""
    expected = {}
    for name in scenarios.JUDGE_CONFIGURATIONS:
        os.environ["LLMRANK_CACHE_DIR"] = str(directory := create_scratch_directory())
        ndcg = scenarios.compare_with_judge(name, directory)
        total_call_count = model.call_count
        directory = create_scratch_directory()
        os.environ["LLMRANK_CACHE_DIR"] = str(directory / "cache")
        scenarios.compare_with_judge(name, directory, query_count=1)
        if total_call_count > scenarios.QUERY_COUNT:
            with interrupt_after_calls(1):
                scenarios.compare_with_judge(name, directory)
        save_sample(directory / "cache", f"grades/{name}")
        expected[name] = {
            "total_call_count": total_call_count,
            "paid_call_count": model.call_count,
            "ndcg": ndcg,
        }
    return expected


def record_features():
    from llmrank.ltr import FeatureRanker, from_candidates

    directory = create_scratch_directory()
    queries = scenarios.create_queries(8, 6)
    qrels = {q["qid"]: {c["docid"]: c["clicks"] for c in q["candidates"]} for q in queries}
    input_path = scenarios.write_jsonl(directory / "input.jsonl", queries)
    examples = from_candidates(input_path, ["clicks"], qrels=qrels)
    ranker = FeatureRanker.train(examples, "dcn", layers=1, rank=2, hidden=4, steps=200)
    ranker.save(output_directory / "dcn.json")
    return {"predictions": ranker.predict(examples)[:6].tolist()}


def record_backends():
    """Return how this CPU runs each cross-encoder, which the keys of local-model jobs hash."""
    from llmrank.backends import hub
    from llmrank.stages.cross_encoder import CrossEncoder

    names = hub.DEFAULT_CROSS_ENCODER, hub.SECOND_CROSS_ENCODER
    return {name: CrossEncoder(name).warm_up().backend.kind for name in names}


def record_unrefined_job():
    """Save a job whose first query exceeded its `time_budget` in the final round."""

    async def respond_except_to_final_round(prompt):
        if not prompt.wants_grades:
            await asyncio.Event().wait()
        return respond(prompt)

    server.answer = respond_except_to_final_round
    path = create_scratch_directory() / "rerank.unrefined.jsonl"
    scenarios.run_job(path, query_count=1, reranker=scenarios.create_hosted(time_budget=5))
    server.answer = respond
    assert json.loads(path.read_text())["status"] == "unrefined"
    save_sample(path.with_name(f"{path.name}.job"), f"jobs/{path.name}.job")
    return {"paid_call_count": model.call_count}


def record_labels():
    expected = {}
    for method, query_count in {"grade": 12, "graded": 2, "listwise": 2}.items():
        directory, name = create_scratch_directory(), f"labels.{method}.jsonl"
        queries = scenarios.create_queries(query_count, 4)
        input_path = scenarios.write_jsonl(directory / "input.jsonl", queries)
        label(scenarios.create_hosted(method=method), input_path, directory / name)
        save_sample(directory / name, name)
        expected[name] = scenarios.summarize_labels(directory / name)
    return expected


def save_base_model():
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "relevance", "question"]
    vocabulary = {word: index for index, word in enumerate([*words, *map(str, range(12))])}
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 32}
    config = BertConfig(vocab_size=19, hidden_size=8, intermediate_size=8, num_labels=1, **sizes)
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(scenarios.BASE_MODEL)
    BertTokenizer(vocabulary, model_max_length=32).save_pretrained(scenarios.BASE_MODEL)


def record_training():
    """Save a student, the same run interrupted, and a distillation interrupted while labelling."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    from llmrank.training import trainer

    os.chdir(output_directory)
    save_base_model()
    optimizer_steps = []
    register_optimizer_step_post_hook(lambda *arguments: optimizer_steps.append(None))
    student_directory = create_scratch_directory() / "student"
    assert scenarios.distill_labels(student_directory).holds == "student"
    expected = {"total_step_count": len(optimizer_steps), "saved_step_count": 10}
    (student_directory / "training.png").unlink()
    save_sample(student_directory, "student")

    trainer._SAVE_EVERY = 0
    directory = create_scratch_directory()
    with crash_on_log_message(f"step {expected['saved_step_count'] + 1} of"):
        scenarios.distill_labels(directory / "interrupted")
    save_sample(directory / "interrupted.job", "interrupted.job")

    result = scenarios.distill_with_teacher(create_scratch_directory() / "labelling")
    expected |= {"teacher_cost": result.teacher_cost, "total_call_count": model.call_count}
    directory = create_scratch_directory()
    with interrupt_after_calls(14):
        scenarios.distill_with_teacher(directory / "labelling")
    save_sample(directory / "labelling.job", "labelling.job")
    return expected | {"paid_call_count": model.call_count}


PARTS = {
    "features": record_features,
    "cache": record_cache,
    "jobs": record_jobs,
    "unrefined-job": record_unrefined_job,
    "grades": record_grades,
    "labels": record_labels,
    "training": record_training,
    "model-jobs": lambda: record_jobs(downloads_model=True),
    "backends": record_backends,
}

check_release()
go_quiet()
logging.getLogger("llmrank").setLevel(logging.INFO)
output_directory = Path(sys.argv[1]).resolve()
model = scenarios.UserClient.model = scenarios.SimulatedModel()
with tempfile.TemporaryDirectory() as scratch_root, Provider(respond) as server:
    os.environ.update(http_proxy=server.root, no_proxy="")
    server.url = scenarios.BASE_URL  # Anthropic's batches name their results by URL
    for part in sys.argv[2:] or PARTS:
        os.environ["LLMRANK_CACHE_DIR"] = str(create_scratch_directory())
        entries = [
            f"{json.dumps(key)}: {json.dumps(value)}" for key, value in PARTS[part]().items()
        ]
        (output_directory / f"{part}.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
