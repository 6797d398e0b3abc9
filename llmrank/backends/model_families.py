"""Families of language models that were trained to rerank, and need their training prompt."""

import re
from pathlib import Path
from typing import Literal

from llmrank.backends.hub import Checkpoint
from llmrank.core.errors import InputError

ModelFamily = Literal["chat-template", "bge", "monot5", "duot5", "rankzephyr", "first"]

# These score one passage, like a cross-encoder.
POINTWISE_FAMILIES = ("chat-template", "bge", "monot5")

_NAME_PATTERNS: dict[ModelFamily, str] = {
    "chat-template": r"qwen[\d.]+-(vl-)?reranker",
    "bge": r"bge-reranker-v2-gemma",
    "monot5": r"mono-?t5",
    "duot5": r"duo-?t5",
    "rankzephyr": r"rank[_-]?(zephyr|vicuna)",
    "first": r"first[_-](mistral|qwen|model)",
}


def detect_model_family(model: str) -> ModelFamily | None:
    """Return the family of `model`, a Hub name or a directory, or None. Nothing is downloaded."""
    checkpoint = _open_directory(model)
    return detect_checkpoint_family(checkpoint) if checkpoint else _match_name(model)


def expects_logits(model: str) -> bool:
    """Return `Checkpoint.outputs_logits` for a directory `model`, or a guess from its Hub name."""
    checkpoint = _open_directory(model)
    return checkpoint.outputs_logits if checkpoint else "ettin-reranker" not in model


def _open_directory(model: str) -> Checkpoint | None:
    path = Path(model).expanduser()
    return Checkpoint(model, path) if path.is_dir() else None


def detect_checkpoint_family(checkpoint: Checkpoint) -> ModelFamily | None:
    """Return the family that the chat template or the names of `checkpoint` indicate, or None."""
    if has_rerank_template(checkpoint):
        return "chat-template"
    return _match_name(checkpoint.name) or _match_name(checkpoint.config.get("_name_or_path") or "")


def has_rerank_template(checkpoint: Checkpoint) -> bool:
    """Return whether the chat template of `checkpoint` has roles for a query and a document."""
    path = checkpoint.directory / "chat_template.jinja"
    inline_template = checkpoint.read_json("tokenizer_config.json").get("chat_template", "")
    template = path.read_text("utf-8") if path.exists() else str(inline_template)
    roles = "query", "document"
    return all(re.search(rf"""role\W.{{0,20}}['"]{role}['"]""", template) for role in roles)


def create_unknown_prompt_error(checkpoint: Checkpoint) -> InputError:
    """Return the error for `checkpoint`, a language model whose training prompt is unknown."""
    return InputError(
        f"model {checkpoint.name} is a language model whose files lack the prompt that it was "
        "trained on, so its scores would be meaningless. Use a revision whose chat template has "
        f"query and document roles, or pass the prompt: hf:{checkpoint.name} with prompt=FILE"
    )


def _match_name(model: str) -> ModelFamily | None:
    """Match the last component of `model`, or the repository's for a snapshot in the Hub cache."""
    parts = Path(model).parts or ("",)
    name = parts[-3] if parts[-2:-1] == ("snapshots",) else parts[-1]
    return next(
        (family for family, pattern in _NAME_PATTERNS.items() if re.search(pattern, name, re.I)),
        None,
    )
