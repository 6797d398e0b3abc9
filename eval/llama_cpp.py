"""A real llama.cpp server on loopback, with small Hugging Face models converted for it."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx2

from llmrank.backends.hub import resolve_model_directory


def find_server() -> str | None:
    return os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")


@contextmanager
def run_llama_server(model: Path, *options: object) -> Iterator[str]:
    """Run llama-server on the GGUF file `model` with `options`, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [find_server(), "-m", model, "--host", "127.0.0.1", "--port", port, *options]
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}"
    try:
        while not _is_ready(url):
            if process.poll() is not None:
                raise RuntimeError(f"llama-server ended with status {process.returncode}")
            time.sleep(0.1)
        yield url
    finally:
        process.kill()
        process.wait()


def _is_ready(url: str) -> bool:
    with suppress(httpx2.HTTPError):
        return httpx2.get(f"{url}/health").is_success
    return False


def convert_to_gguf(model_name: str, output_path: Path) -> Path:
    """Write a Llama-style chat model, or a BERT cross-encoder, as GGUF."""
    from safetensors.torch import load_file
    from transformers import AutoConfig, AutoTokenizer

    model_directory = resolve_model_directory(model_name)
    config = AutoConfig.from_pretrained(model_directory)
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    writer = gguf.GGUFWriter(output_path, config.model_type)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    prepare_model = _prepare_bert if config.model_type == "bert" else _prepare_llama
    weights = prepare_model(
        writer, config, tokenizer, load_file(model_directory / "model.safetensors")
    )
    for key, weight in weights.items():
        values = weight.float().numpy()
        if values.ndim == 2 and config.model_type == "llama":  # as Ollama's models are quantised
            quantization_type = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(
                key, gguf.quantize(values, quantization_type), raw_dtype=quantization_type
            )
        else:
            writer.add_tensor(key, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return output_path


def _prepare_llama(writer, config, tokenizer, weights: dict) -> dict:
    """Write the model's metadata to `writer`, and return `weights` under GGUF's names."""
    head_size = config.hidden_size // config.num_attention_heads
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    control_tokens = tokenizer.added_tokens_decoder
    token_ids = range(len(tokenizer))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(token_ids))
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if token_id in control_tokens else gguf.TokenType.NORMAL
            for token_id in token_ids
        ]
    )
    writer.add_token_merges(list(map(" ".join, merges)))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    for key in [name for name in weights if name.endswith(("q_proj.weight", "k_proj.weight"))]:
        # llama.cpp's RoPE pairs adjacent rows, while transformers pairs a head's two halves.
        halves = weights[key].unflatten(0, (-1, 2, head_size // 2))
        weights[key] = halves.transpose(1, 2).flatten(0, 2)
    return _rename_tensors(weights, gguf.MODEL_ARCH.LLAMA, config)


def _prepare_bert(writer, config, tokenizer, weights: dict) -> dict:
    """Write the model's metadata to `writer`, and return `weights` under GGUF's names."""
    writer.add_layer_norm_eps(config.layer_norm_eps)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.RANK)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config.type_vocab_size)
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    # llama.cpp marks word-initial pieces, while WordPiece marks continuations.
    marked_pieces = [
        piece
        if piece[0] + piece[-1] == "[]"
        else piece[2:]
        if piece.startswith("##")
        else f"▁{piece}"
        for piece in pieces
    ]
    writer.add_token_list(marked_pieces)
    head_names = {"bert.pooler.dense": "cls", "classifier": "cls.output"}
    head_weights = {
        f"{gguf_name}.{part}": weights.pop(f"{transformers_name}.{part}")
        for transformers_name, gguf_name in head_names.items()
        for part in ("weight", "bias")
    }
    encoder_weights = {
        key.removeprefix("bert."): weight for key, weight in weights.items() if "_ids" not in key
    }
    return _rename_tensors(encoder_weights, gguf.MODEL_ARCH.BERT, config) | head_weights


def _rename_tensors(weights: dict, architecture, config) -> dict:
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    return {names.get_name(key, (".weight", ".bias")): weight for key, weight in weights.items()}
