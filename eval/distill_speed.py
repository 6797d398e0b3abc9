"""Compare training throughput with a checkout of llmrank 0.1.0, on the same ANTIQUE labels.

Each release trains its default student for its default two epochs, in a separate process.
Loading the model and scoring held-out queries are not timed.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from eval.common import REPOSITORY_ROOT, create_argument_parser, print_table
from llmrank import read_queries
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER, resolve_model_directory
from llmrank.core.storage import format_json_line
from llmrank.files.trec import read_qrels
from llmrank.training.config import TrainingConfig

# Each script takes the path of the labels and the base model's directory, and prints its seconds.
FIRST_RELEASE_SCRIPT = """
import sys, time
from pathlib import Path
from llmrank.training import recipe, student, trainer
from llmrank.training.data import read_lessons
labels, model = Path(sys.argv[1]), student.load_student(Path(sys.argv[2]), "cpu", 0)
trainer._CHECKPOINTS, start_time = 1, time.perf_counter()
trainer.train(model, read_lessons(labels), recipe.Recipe(), labels.with_name("old"), lambda _: 0.0)
print(time.perf_counter() - start_time)
"""
CURRENT_SCRIPT = f"""
import sys, time
from pathlib import Path
from {TrainingConfig.__module__} import TrainingConfig
from llmrank.training import readers, student, trainer
labels, model = Path(sys.argv[1]), student.load_student(Path(sys.argv[2]), "cpu", 0)
start_time = time.perf_counter()
training_examples = readers.read_examples(labels)
trainer.train_student(model, training_examples, TrainingConfig(), labels.with_name("new"))
print(time.perf_counter() - start_time)
"""

parser = create_argument_parser(__doc__)
parser.add_argument("first_release", type=Path, help="a checkout of llmrank 0.1.0")
parser.add_argument("--count", type=int, default=30, help="queries to train on")
ARGS = parser.parse_args()


def build_label_rows() -> list[dict]:
    """Return GPT-4o's grades for the first `--count` ANTIQUE queries, as `label` records."""
    qrels = read_qrels(ARGS.data / "antique" / "judges" / "gpt-4o.qrels")
    header = {
        "format": "llmrank-labels",
        "version": 1,
        "score_kind": "relevance",
        "model": "gpt-4o",
    }
    rows = []
    for query in list(read_queries(ARGS.data / "antique" / "bm25.jsonl.gz"))[: ARGS.count]:
        candidates = [
            {
                "docid": document.id,
                "text": document.text,
                "score": qrels[query.id][document.id] / 3,
                "judged": True,
            }
            for document in query.documents
        ]
        rows.append({"qid": query.id, "query": query.text, "candidates": candidates, **header})
    return rows


def time_training(script: str, checkout: Path, labels_path: Path) -> float:
    """Run `script` in `checkout` on `labels_path`, and return the seconds that it reports."""
    command = [
        sys.executable,
        "-c",
        script,
        labels_path,
        resolve_model_directory(DEFAULT_CROSS_ENCODER),
    ]
    return float(subprocess.check_output(command, cwd=checkout).split()[-1])


with TemporaryDirectory() as temporary_directory:
    rows, labels_path = build_label_rows(), Path(temporary_directory, "labels.jsonl")
    labels_path.write_text("".join(map(format_json_line, rows)), "utf-8")
    first_release_seconds = time_training(FIRST_RELEASE_SCRIPT, ARGS.first_release, labels_path)
    current_seconds = time_training(CURRENT_SCRIPT, REPOSITORY_ROOT, labels_path)
pair_count = 2 * sum(len(row["candidates"]) for row in rows)
throughputs = [
    f"{pair_count / seconds:.0f}" for seconds in (first_release_seconds, current_seconds)
]
cells = [pair_count, *throughputs, f"{first_release_seconds / current_seconds:.1f}x"]
print_table("Training pairs per second", ["Pairs", "0.1.0", "Now", "Ratio"], [cells])
