"""Build the `tools` data set from the live queries of the Berkeley Function Calling Leaderboard.

    pip download --no-deps bfcl-eval==2026.3.23
    python -m eval.agent_sets DATA bfcl_eval-2026.3.23-py3-none-any.whl

BFCL offers each query a few functions. Here every query searches the functions of all queries, and
the only relevant one is the function that BFCL's answer calls.
"""

import json
import random
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import py3langid

from eval.common import create_argument_parser
from llmrank import Retriever

QUERY_COUNT = 100
CANDIDATE_COUNT = 30

# The functions whose names match one of these are the same tool. The groups are model-labelled.
SYNONYM_PATTERNS = (
    "weather|temperature",
    "duck_duck_go|search_engine|search_web|web_search|hna_wqa|buscar_internet",
    "adriel|detail_project|experiences?_and_education|tech_stack|contact",
    "^add$|^sum|calculate_sum",
    "todo",
    "handover_to|transfer_to_human",
    "play_(spotify_)?song|play_artist|playmedia",
    "findmovies|get_movies",
    "searchhotel|search_hotels",
    "onewayflight|find_flights",
    "uber.ride|getride",
    "product_search|search_products",
    "set_alarm|addalarm",
    "news",
    "send.message",
    "generate_image",
    "text_to_speech|tts_tool",
    "translat",
    "chafod|change_food",
    "^sort_",
    "^reschedule",
    "mandates",
    "list_files|list_directory",
    "review_of_interviewer|interviewer_review",
)
# These take any request, so the pool has other right answers to their queries.
GENERIC_PATTERN = re.compile(
    r"request|answer|_llm|^record|^finish|cmd_controller|^set_[fip]|extract"
)


def get_tool_key(name: str) -> str:
    """Return a key that is equal for the names of the same tool."""
    name = name.lower().rstrip("0123456789")
    method_name = name.rpartition(".")[2]
    default_key = method_name if "_" in method_name else name
    return next((pattern for pattern in SYNONYM_PATTERNS if re.search(pattern, name)), default_key)


def read_records(wheel_path: Path, directory: str) -> Iterator[dict[str, Any]]:
    """Yield the live records with one call from `directory` of the wheel."""
    for category in ("simple", "multiple"):
        path = zipfile.Path(wheel_path, f"{directory}/BFCL_v4_live_{category}.json")
        yield from map(json.loads, path.read_text("utf-8").splitlines())


def load_tools(wheel_path: Path) -> tuple[list[dict[str, Any]], list[tuple[str, str, str]]]:
    """Return the distinct tools, and in random order one (qid, query, tool name) for each tool."""
    answers = read_records(wheel_path, "bfcl_eval/data/possible_answer")
    called_names = {answer["id"]: next(iter(answer["ground_truth"][0])) for answer in answers}
    records = list(read_records(wheel_path, "bfcl_eval/data"))
    random.Random(0).shuffle(records)
    tools, queries = {}, {}
    for record in records:
        [[*earlier_messages, message]] = record["question"]
        text, called_name = message["content"], called_names.get(record["id"])
        for function in record["function"]:
            key = get_tool_key(function["name"])
            tools.setdefault(key, function)
            if (
                function["name"] == called_name
                and key not in queries
                and not (earlier_messages or GENERIC_PATTERN.search(called_name.lower()))
                and text.isascii()
                and py3langid.classify(text)[0] == "en"
            ):
                tools[key], queries[key] = function, (record["id"], text, called_name)
    return list(tools.values()), random.Random(0).sample(list(queries.values()), len(queries))


def main() -> None:
    """Write `tools/bm25.jsonl` and `tools/qrels.txt` in the data directory."""
    parser = create_argument_parser(__doc__)
    parser.add_argument("wheel", type=Path, help="the wheel of bfcl-eval")
    arguments = parser.parse_args()
    tools, queries = load_tools(arguments.wheel)
    retriever = Retriever(tools)
    candidate_lines, qrels_lines = [], []
    for qid, text, tool_name in queries[:QUERY_COUNT]:
        candidates = [
            {"docid": document.id, "text": document.text, "score": document.metadata["score"]}
            for document in retriever.search(text, CANDIDATE_COUNT)
        ]
        candidate_lines.append(json.dumps({"qid": qid, "query": text, "candidates": candidates}))
        qrels_lines.append(f"{qid} 0 {tool_name} 1")
    output_directory = arguments.data / "tools"
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, lines in (("bm25.jsonl", candidate_lines), ("qrels.txt", qrels_lines)):
        (output_directory / name).write_text("\n".join(lines) + "\n", "utf-8")
    print(f"{len(qrels_lines)} queries over {len(tools)} tools in {output_directory}")


if __name__ == "__main__":
    main()
