"""The default method on NovelEval, with a small LLM behind a real llama.cpp server."""

from pathlib import Path
from tempfile import TemporaryDirectory

from eval.common import create_argument_parser, print_table
from eval.llama_cpp import convert_to_gguf, run_llama_server
from llmrank import Reranker, evaluate, read_queries

CONTEXT_TOKENS = 4096
PASSAGE_TOKENS = 80  # keeps a query to about a minute on one core
TIMEOUT_SECONDS = 3000


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    arguments = parser.parse_args()
    directory = arguments.data / "noveleval"
    queries = list(read_queries(directory / "data.json"))
    with TemporaryDirectory() as temporary_directory:
        model_path = convert_to_gguf(arguments.model, Path(temporary_directory, "model.gguf"))
        with run_llama_server(model_path, "-c", CONTEXT_TOKENS, "-np", 1) as url:
            reranker = Reranker(
                "llamacpp:model",
                base_url=url,
                passage_tokens=PASSAGE_TOKENS,
                timeout=TIMEOUT_SECONDS,
                deadline=2 * TIMEOUT_SECONDS,
                on_error="keep",
            )
            rankings = {
                query.id: reranker.rerank(query.text, query.documents, top_k=10)
                for query in queries
            }
    input_run = {query.id: [document.id for document in query.documents] for query in queries}
    qrels_path = directory / "qrels.txt"
    print_table(
        "NovelEval",
        ["Order", "nDCG@10", "Degraded queries"],
        [
            ["The input", f"{evaluate(qrels_path, input_run)['nDCG@10']:.3f}", ""],
            [
                arguments.model,
                f"{evaluate(qrels_path, rankings)['nDCG@10']:.3f}",
                sum(ranking.degraded for ranking in rankings.values()),
            ],
        ],
    )


if __name__ == "__main__":
    main()
