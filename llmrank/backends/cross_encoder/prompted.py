"""A language model that scores a pair by the logits of its answer to its training prompt."""

import re
from collections.abc import Callable
from typing import NamedTuple

from llmrank.backends.cross_encoder.backend import TextPair
from llmrank.backends.hub import Checkpoint
from llmrank.backends.language_model import LanguageModel
from llmrank.backends.model_families import (
    create_unknown_prompt_error,
    detect_checkpoint_family,
    has_rerank_template,
)


class _PromptFormat(NamedTuple):
    encode_pair: Callable[[TextPair], list[int]]
    label_ids: list[int]  # the token for no, if the model has one, and the token for yes
    max_length: int  # in training


class PromptedBackend:
    """A `CrossEncoderBackend` for a generative reranker.

    Args:
        checkpoint: The model's files.
        device: A torch device, or None to select one automatically.
        force_float32: Whether to run in float32 with transformers, and not in the fastest way.

    Raises:
        InputError: The model's training prompt is unknown. No weights have been read by then.
    """

    workers = 1

    def __init__(self, checkpoint: Checkpoint, device: str | None, force_float32: bool) -> None:
        create_format = _select_format_factory(checkpoint)
        self.kind = "torch-float32" if force_float32 else "torch"
        model = self._model = LanguageModel(checkpoint, device, force_float32)
        self._encode_pair, self._label_ids, max_length = create_format(checkpoint, model)
        template_ids = self._encode_pair(TextPair(".", "."))
        self.takes_instruction = (
            self._encode_pair(TextPair(".", ".", "Prefer new.")) != template_ids
        )
        self.max_length = min(max_length, model.context) - len(template_ids)
        self.tokenizer, self.batch_characters = model.hub_tokenizer, model.batch_characters

    def score(self, pairs: list[TextPair]) -> list[float]:
        """Return the relevance logit of each of `pairs`."""
        prompts = [
            self._encode_pair(TextPair(*map(self.tokenizer.escape_special_tokens, pair)))
            for pair in pairs
        ]
        order = sorted(range(len(pairs)), key=lambda index: len(prompts[index]))
        label_logits = self._model.backend.compute_label_logits(
            [prompts[index] for index in order], [], self._label_ids
        )
        logits = label_logits[:, -1] - label_logits[:, :-1].sum(dim=1)
        return [logit for _, logit in sorted(zip(order, logits.tolist(), strict=True))]


def _select_format_factory(
    checkpoint: Checkpoint,
) -> Callable[[Checkpoint, LanguageModel], _PromptFormat]:
    # A Qwen3-Reranker's name does not suffice: its chat template may be a general one.
    if has_rerank_template(checkpoint):
        return _create_chat_format
    family = detect_checkpoint_family(checkpoint)
    if family == "monot5":
        return _create_monot5_format
    if family == "bge" and _read_question(checkpoint):
        return _create_bge_format
    raise create_unknown_prompt_error(checkpoint)


def _create_chat_format(checkpoint: Checkpoint, model: LanguageModel) -> _PromptFormat:
    """Return Qwen3-Reranker's format, in which the instruction is the system message."""
    metadata = checkpoint.read_json("config_sentence_transformers.json")
    default_instruction = metadata.get("prompts", {}).get(metadata.get("default_prompt_name"), "")

    def encode_pair(pair: TextPair) -> list[int]:
        instruction = pair.instruction or default_instruction
        contents = {"system": instruction, "query": pair.query, "document": pair.passage}
        messages = [
            {"role": role, "content": text}
            for role, text in contents.items()
            if text or role != "system"
        ]
        return model.encode_text(model.tokenizer.apply_chat_template(messages, tokenize=False))

    head_config = checkpoint.read_json("1_LogitScore/config.json")
    label_ids = [
        head_config[key] for key in ("false_token_id", "true_token_id") if head_config.get(key)
    ] or [model.encode_text(word)[0] for word in ("no", "yes")]
    return _PromptFormat(encode_pair, label_ids, 8192)


def _create_bge_format(checkpoint: Checkpoint, model: LanguageModel) -> _PromptFormat:
    """Return bge-reranker-v2-gemma's format: each part is tokenized alone; only Yes counts."""
    question, bos_token_id = _read_question(checkpoint), model.tokenizer.bos_token_id

    def encode_pair(pair: TextPair) -> list[int]:
        parts = f"A: {pair.query}", "\n", f"B: {pair.passage}", "\n", question
        return [bos_token_id, *(token for part in parts for token in model.encode_text(part))]

    return _PromptFormat(encode_pair, model.encode_text("Yes")[:1], 1024)


def _read_question(checkpoint: Checkpoint) -> str:
    """Return the question from the example in bge-reranker-v2-gemma's model card, or ""."""
    match = re.search(r'^\s*prompt = "(.+)"\s*$', checkpoint.read_model_card(), re.MULTILINE)
    return match[1] if match else ""


def _create_monot5_format(checkpoint: Checkpoint, model: LanguageModel) -> _PromptFormat:
    def encode_pair(pair: TextPair) -> list[int]:
        prompt = f"Query: {pair.query} Document: {pair.passage} Relevant:"
        return model.encode_text(prompt, add_special_tokens=True)

    label_ids = [model.encode_text(word)[0] for word in ("false", "true")]
    return _PromptFormat(encode_pair, label_ids, 512)
