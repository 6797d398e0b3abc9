"""The reference backend for language models, which runs any of them with transformers."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os.path import commonprefix
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.cache_utils import DynamicLayer

from llmrank.backends import hardware
from llmrank.backends.hub import Checkpoint
from llmrank.core.errors import InputError

Prompts = list[list[int]]  # the token ids of each prompt

_MAX_CPU_BATCH_TOKENS, _MAX_GPU_BATCH_TOKENS = 4096, 16_384
_MIN_SHARED_PREFIX_TOKENS = 16


class TransformersBackend:
    """A seq2seq or causal model, in bfloat16 if the device has it, and else in float32.

    Args:
        checkpoint: The model's files.
        device: A torch device, or None to select one automatically.
        force_float32: Whether to use float32 on any device.

    Attributes:
        model: The transformers model.
        max_batch_tokens: The maximum number of tokens in a forward pass, including padding.

    Raises:
        InputError: The checkpoint lacks a weight, or requires untrusted code.
    """

    def __init__(
        self, checkpoint: Checkpoint, device: str | None, force_float32: bool = False
    ) -> None:
        torch_device = hardware.select_device(device)
        use_bfloat16 = not force_float32 and hardware.has_bfloat16(torch_device)
        dtype = torch.bfloat16 if use_bfloat16 else torch.float32
        model, missing_weights = self._load_model(checkpoint, dtype)
        if missing_weights:  # transformers would initialize them randomly
            raise InputError(
                f"model {checkpoint.name} is not a complete language model: "
                f"it lacks the weight {missing_weights[0]}"
            )
        self.model = model.to(torch_device).eval()
        self.max_batch_tokens = (
            _MAX_CPU_BATCH_TOKENS if torch_device.type == "cpu" else _MAX_GPU_BATCH_TOKENS
        )

    def _load_model(self, checkpoint: Checkpoint, dtype: torch.dtype) -> tuple[Any, list[str]]:
        """Return the model, and the names of the weights that `checkpoint` lacks."""
        if checkpoint.config.get("model_type") not in transformers.CONFIG_MAPPING:
            checkpoint.check_remote_code("AutoConfig")
        options = {"trust_remote_code": checkpoint.trust_remote_code}
        config = transformers.AutoConfig.from_pretrained(checkpoint.directory, **options)
        seq2seq, causal = transformers.AutoModelForSeq2SeqLM, transformers.AutoModelForCausalLM
        model, loading_info = (seq2seq if config.is_encoder_decoder else causal).from_pretrained(
            checkpoint.directory, dtype=dtype, output_loading_info=True, **options
        )
        return model, sorted(loading_info["missing_keys"])

    @torch.inference_mode()
    def compute_label_logits(
        self, prompts: Prompts, lead_in: list[int], labels: list[int]
    ) -> Tensor:
        """Return the logits of a few tokens, from one forward pass.

        Args:
            prompts: The prompts. Sorting them by length reduces padding.
            lead_in: The tokens with which every reply starts.
            labels: The candidates for the token that follows `lead_in`.

        Returns:
            A float32 tensor on the CPU, with a row for each prompt and a column for each label.
        """
        run_model = _run_seq2seq if self.model.config.is_encoder_decoder else _run_causal
        with _restrict_output_layer(self.model, labels):
            outputs = run_model(self.model, prompts, lead_in, self.max_batch_tokens)
            return torch.cat([output.logits[:, -1] for output in outputs]).cpu()


def split_into_batches(
    prompts: Prompts, max_tokens: int, is_padded: bool = True
) -> Iterator[Prompts]:
    """Yield runs of consecutive `prompts` of at most `max_tokens`, or a single longer prompt.

    If `is_padded`, the padding to a batch's longest prompt counts, and is kept small.
    """
    batch: Prompts = []
    for prompt in prompts:
        lengths = [*map(len, batch), len(prompt)]
        token_count = len(lengths) * max(lengths) if is_padded else sum(lengths)
        if batch and (token_count > max_tokens or token_count - sum(lengths) > max_tokens // 32):
            yield batch
            batch = []
        batch.append(prompt)
    yield batch


def pad_prompts(prompts: Prompts, model: Any) -> dict[str, Tensor]:
    """Return `input_ids` and `attention_mask` for `prompts`, left-padded if `model` is causal."""
    rows = [torch.tensor(prompt, device=model.device) for prompt in prompts]
    side = "right" if model.config.is_encoder_decoder else "left"
    return {
        "input_ids": pad_sequence(rows, True, padding_side=side),
        "attention_mask": pad_sequence(list(map(torch.ones_like, rows)), True, padding_side=side),
    }


def _run_seq2seq(
    model: Any, prompts: Prompts, lead_in: list[int], max_tokens: int
) -> Iterator[Any]:
    decoder_ids = torch.tensor([model.config.decoder_start_token_id, *lead_in], device=model.device)
    for batch in split_into_batches(prompts, max_tokens):
        yield model(
            **pad_prompts(batch, model),
            decoder_input_ids=decoder_ids.repeat(len(batch), 1),
            use_cache=False,
        )


def _run_causal(model: Any, prompts: Prompts, lead_in: list[int], max_tokens: int) -> Iterator[Any]:
    """Yield each batch's output. The common prefix, such as the query, is computed once."""
    prompts = [prompt + lead_in for prompt in prompts]
    prefix_length, prefix_cache = _compute_prefix_cache(model, prompts)
    for batch in split_into_batches([prompt[prefix_length:] for prompt in prompts], max_tokens):
        input_ids, mask = pad_prompts(batch, model).values()
        mask = torch.cat([mask.new_ones(len(batch), prefix_length), mask], dim=1)
        if (cache := copy.deepcopy(prefix_cache)) is not None:
            cache.batch_repeat_interleave(len(batch))
        yield model(
            input_ids=input_ids,
            attention_mask=mask,
            position_ids=(mask.cumsum(dim=1) - 1).clamp(min=0)[:, prefix_length:],
            cache=cache,
            use_cache=cache is not None,
            logits_to_keep=1,
        )


def _compute_prefix_cache(model: Any, prompts: Prompts) -> tuple[int, Any]:
    """Return the length of the common prefix of `prompts` and its KV cache, or (0, None)."""
    prefix: Any = commonprefix([prompt[:-1] for prompt in prompts])
    if len(prompts) < 2 or len(prefix) < _MIN_SHARED_PREFIX_TOKENS:
        return 0, None
    input_ids = torch.tensor([prefix], device=model.device)
    cache = model(input_ids=input_ids, use_cache=True, logits_to_keep=1).cache
    # Padding falls between the prefix and the suffix, which only full attention can skip.
    is_reusable = all(type(layer) is DynamicLayer for layer in getattr(cache, "layers", [None]))
    return (len(prefix), cache) if is_reusable else (0, None)


class _LabelHead(torch.nn.Module):
    """The labels' rows of an output layer, in float32, because bfloat16 logits would tie."""

    def __init__(self, head: Any, labels: list[int]) -> None:
        super().__init__()
        self.weight = head.weight[labels].float()
        self.bias = None if head.bias is None else head.bias[labels].float()

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.nn.functional.linear(hidden.float(), self.weight, self.bias)


@contextmanager
def _restrict_output_layer(model: Any, labels: list[int]) -> Iterator[None]:
    head = model.get_output_embeddings()
    with ExitStack() as restore:
        restore.callback(model.set_output_embeddings, head)
        model.set_output_embeddings(_LabelHead(head, labels))
        if hasattr(model, "final_logits_bias"):  # BART adds this after the head
            restore.callback(setattr, model, "final_logits_bias", model.final_logits_bias)
            model.final_logits_bias = model.final_logits_bias[:, labels]
        yield
