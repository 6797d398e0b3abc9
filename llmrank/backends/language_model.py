"""A seq2seq or causal model that answers batches of requests."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from os.path import commonprefix
from typing import Any, cast

import jinja2
import torch
import transformers

from llmrank.backends.batcher import Batcher, is_batch_cancelled
from llmrank.backends.hub import Checkpoint
from llmrank.backends.registry import load_backend
from llmrank.backends.transformers_backend import (
    Prompts,
    TransformersBackend,
    pad_prompts,
    split_into_batches,
)
from llmrank.core.operations import Reply, Request
from llmrank.core.tokens import HubTokenizer
from llmrank.formats import get_request_format

_CHARACTERS_PER_TOKEN = 4
_MAX_CONTEXT_TOKENS = 32_768
_REMINDER_TOKENS = 24
_SENTINEL_TEXT = "zebra crossing"  # occurs in no chat template


class LanguageModel:
    """A loaded language model, with its tokenizer and its chat format.

    Args:
        checkpoint: The model's files.
        device: A torch device, or None to select one automatically.
        force_float32: Whether to use the reference backend in float32, and no accelerator.

    Attributes:
        backend: Runs the model.
        tokenizer: The transformers tokenizer.
        hub_tokenizer: The same vocabulary, for counting and truncation.
        is_seq2seq: Whether the model is an encoder-decoder.
        context: The context length in tokens.
        batch_characters: The prompt characters that fill a batch.
        batcher: Answers the requests of concurrent queries.
    """

    def __init__(
        self, checkpoint: Checkpoint, device: str | None, force_float32: bool = False
    ) -> None:
        self.backend: TransformersBackend = (
            TransformersBackend(checkpoint, device, force_float32=True)
            if force_float32
            else load_backend("language-model", checkpoint, device)
        )
        model = self.backend.model
        self.is_seq2seq: bool = model.config.is_encoder_decoder
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            checkpoint.directory, trust_remote_code=checkpoint.trust_remote_code
        )
        self.hub_tokenizer = HubTokenizer.from_transformers(
            self.tokenizer, checkpoint.name, not self.is_seq2seq
        )
        config = model.config.get_text_config()  # a multimodal model nests it
        positions = getattr(config, "max_position_embeddings", getattr(config, "n_positions", 512))
        self.context: int = min(positions, _MAX_CONTEXT_TOKENS)
        # On a CPU, the smallest efficient batch, since a cancelled query waits for it to finish.
        cpu_batch_tokens = 512 if config.hidden_size >= 1024 else 1024
        batch_tokens = (
            cpu_batch_tokens if model.device.type == "cpu" else self.backend.max_batch_tokens
        )
        self.batch_characters = _CHARACTERS_PER_TOKEN * batch_tokens
        self.batcher = Batcher(
            self.answer_requests, lambda request: len(request.text), self.batch_characters
        )

    @property
    def overhead(self) -> int:
        """The number of tokens that the chat format and a format reminder add to a prompt."""
        return len(self.encode_request(Request("."))) + (0 if self.is_seq2seq else _REMINDER_TOKENS)

    @cached_property
    def renders_user_message(self) -> bool:
        """Whether the chat template includes the user's message. A reranker's does not."""
        with suppress(jinja2.TemplateError):
            return self.encode_request(Request(".")) != self.encode_request(Request(_SENTINEL_TEXT))
        return False

    @torch.inference_mode()
    def answer_requests(self, requests: list[Request]) -> list[Reply]:
        """Return a reply to each of `requests`. Those that differ only in text run together."""
        prompts = [self.encode_request(request) for request in requests]
        groups: dict[Request, list[int]] = defaultdict(list)
        for index in sorted(range(len(requests)), key=lambda index: len(prompts[index])):
            groups[replace(requests[index], prompt="", system="")].append(index)
        replies: dict[int, Reply] = {}
        for request, indices in groups.items():
            answer_group = self._select_labels if request.labels else self._generate_replies
            group_prompts = [prompts[index] for index in indices]
            replies.update(zip(indices, answer_group(request, group_prompts), strict=True))
        return [replace(replies[index], input_tokens=len(ids)) for index, ids in enumerate(prompts)]

    def encode_request(self, request: Request) -> list[int]:
        """Return the token ids of `request`, in the model's chat format if it has one."""
        system, prompt = map(
            self.hub_tokenizer.escape_special_tokens, (request.system, request.prompt)
        )
        if self.is_seq2seq:  # these were not trained with system messages
            return self.encode_text(prompt, add_special_tokens=True)
        merged_prompt = f"{system}\n\n{prompt}".strip()
        if not self.tokenizer.chat_template:
            return self.encode_text(f"{merged_prompt}\nAnswer:\n", add_special_tokens=True)
        chat = Request(prompt, system) if self._renders_system_message else Request(merged_prompt)
        return self.encode_text(self._render_chat(chat))

    def encode_text(self, text: str, add_special_tokens: bool = False) -> list[int]:
        """Return the token ids of `text`, with start and end tokens if `add_special_tokens`."""
        return list(
            self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False)
        )

    def _render_chat(self, request: Request) -> str:
        return cast(
            str,
            self.tokenizer.apply_chat_template(
                request.messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
            ),
        )

    @cached_property
    def _renders_system_message(self) -> bool:
        """Some templates raise an error for a system message, and some drop it."""
        with suppress(jinja2.TemplateError):
            return _SENTINEL_TEXT in self._render_chat(Request(".", _SENTINEL_TEXT))
        return False

    @cached_property
    def _text_before_reply(self) -> str:
        prompt_ending = self.tokenizer.decode(self.encode_request(Request("."))[-2:])
        return "\n" if prompt_ending.endswith("\n") else ""

    def _encode_reply(self, text: str) -> list[int]:
        """Encode `text` as the model would generate it: SentencePiece pads a standalone text."""
        prefix = self._text_before_reply
        return self.encode_text(prefix + text)[len(self.encode_text(prefix)) :]

    def _select_labels(self, request: Request, prompts: Prompts) -> Iterator[Reply]:
        encodings = [self._encode_reply(request.lead_in + label) for label in request.labels]
        lead_in = list(commonprefix(encodings))
        label_ids = [ids[len(lead_in)] for ids in encodings if len(ids) > len(lead_in)]
        if len(set(label_ids)) < len(encodings):
            lead_in = self._encode_reply(request.lead_in)
            label_ids = [self.encode_text(label)[-1] for label in request.labels]
        if len(set(label_ids)) < len(encodings):
            raise ValueError(f"no single token distinguishes labels={request.labels}")
        logits = self.backend.compute_label_logits(prompts, lead_in, label_ids)
        for row in logits.double().log_softmax(dim=-1).tolist():
            logprobs = dict(zip(request.labels, row, strict=True))
            yield Reply(max(logprobs, key=logprobs.__getitem__), output_tokens=1, logprobs=logprobs)

    def _generate_replies(self, request: Request, prompts: Prompts) -> Iterator[Reply]:
        model = self.backend.model
        eos_ids = model.generation_config.eos_token_id or self.tokenizer.eos_token_id
        eos_ids = [eos_ids] if isinstance(eos_ids, int) else eos_ids
        for batch in split_into_batches(prompts, self.backend.max_batch_tokens):
            reply_offset = 1 if self.is_seq2seq else max(map(len, batch))
            grammar = get_request_format(request).create_grammar(
                request, self._encode_reply, eos_ids[0], reply_offset
            )
            outputs = model.generate(
                **pad_prompts(batch, model),
                prefix_allowed_tokens_fn=grammar,
                max_new_tokens=grammar.max_token_count if grammar else request.max_tokens,
                do_sample=False,
                num_beams=1,
                pad_token_id=eos_ids[0],
                stopping_criteria=[_stop_if_cancelled],
            )
            for row in outputs[:, reply_offset:].tolist():
                ids = list(takewhile(lambda token_id: token_id not in eos_ids, row))
                text = (
                    grammar.decode_reply(ids)
                    if grammar
                    else self.tokenizer.decode(ids, skip_special_tokens=True)
                )
                yield Reply(text, output_tokens=len(ids), truncated=len(ids) == len(row))


def _stop_if_cancelled(input_ids: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
    return torch.full((len(input_ids),), is_batch_cancelled(), device=input_ids.device)
