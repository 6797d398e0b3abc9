"""Times FlashRank, fastembed and plain ONNX Runtime on one export, in the peers' environment.

Usage: onnx_rerankers.py DIRECTORY. It contains the model's config, float32.onnx, int8.onnx and
queries.json. The last line printed is each peer's seconds and scores, as JSON.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from fastembed.rerank.cross_encoder import TextCrossEncoder
from flashrank import Config, Ranker, RerankRequest
from tokenizers import Tokenizer

MODEL_DIRECTORY = Path(sys.argv[1])
QUERIES = json.loads((MODEL_DIRECTORY / "queries.json").read_text())


def load_flashrank(file_name):
    Config.model_file_map[MODEL_DIRECTORY.name] = file_name
    ranker = Ranker(MODEL_DIRECTORY.name, str(MODEL_DIRECTORY.parent), log_level="ERROR")

    def score_texts(query, texts):
        passages = [{"id": index, "text": text} for index, text in enumerate(texts)]
        ranked_passages = ranker.rerank(RerankRequest(query, passages))
        return [
            passage["score"]
            for passage in sorted(ranked_passages, key=lambda passage: passage["id"])
        ]

    return score_texts


def load_fastembed(file_name):
    (MODEL_DIRECTORY / "onnx").mkdir(exist_ok=True)
    shutil.copy(MODEL_DIRECTORY / file_name, MODEL_DIRECTORY / "onnx" / "model.onnx")
    ranker = TextCrossEncoder(
        "Xenova/ms-marco-MiniLM-L-6-v2", specific_model_path=str(MODEL_DIRECTORY)
    )
    return lambda query, texts: list(ranker.rerank(query, texts))


def load_onnxruntime(file_name):
    """Return a scoring function that sorts texts by length, and runs batches of four."""
    session = onnxruntime.InferenceSession(MODEL_DIRECTORY / file_name)
    tokenizer = Tokenizer.from_file(str(MODEL_DIRECTORY / "tokenizer.json"))
    tokenizer.enable_truncation(512)
    tokenizer.enable_padding()
    attributes = {
        "input_ids": "ids",
        "attention_mask": "attention_mask",
        "token_type_ids": "type_ids",
    }

    def score_texts(query, texts):
        order, scores = np.argsort(list(map(len, texts))), np.zeros(len(texts))
        for batch in np.split(order, range(4, len(texts), 4)):
            encodings = tokenizer.encode_batch([(query, texts[index]) for index in batch])
            inputs = {
                name: [getattr(encoding, attribute) for encoding in encodings]
                for name, attribute in attributes.items()
            }
            scores[batch] = session.run(None, inputs)[0][:, 0]
        return scores

    return score_texts


def time_scoring(score_texts):
    score_texts(QUERIES[0][0], QUERIES[0][1][:8])
    start_time = time.perf_counter()
    scores = [list(map(float, score_texts(query, texts))) for query, texts in QUERIES]
    return time.perf_counter() - start_time, scores


PEERS = {
    "FlashRank (int8, as it ships)": (load_flashrank, "int8.onnx"),
    "fastembed (float32, as it ships)": (load_fastembed, "float32.onnx"),
    "fastembed, given the int8 file": (load_fastembed, "int8.onnx"),
    "ONNX Runtime, int8, sorted batches of four": (load_onnxruntime, "int8.onnx"),
}
print(
    json.dumps(
        {name: time_scoring(load_peer(file_name)) for name, (load_peer, file_name) in PEERS.items()}
    )
)
