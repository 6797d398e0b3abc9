"""The student: a cross-encoder that is set up for fast fine-tuning."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from sentence_transformers import CrossEncoder
from torch import Tensor, nn
from torch.nn.functional import pad

from llmrank.backends.hardware import has_bfloat16, select_device
from llmrank.backends.hub import Checkpoint
from llmrank.backends.packed.attention import Layout
from llmrank.backends.packed.encoder import create_packed_encoder, pack_inputs
from llmrank.backends.parity import CALIBRATION_PAIRS, check_parity
from llmrank.backends.registry import PACKED_MODEL_TYPES, fall_back_on_error
from llmrank.core.errors import InputError
from llmrank.core.tokens import HubTokenizer

TextPair = tuple[str, str]  # a query and a passage

_FROZEN_LAYER_FRACTION = 0.5  # from the bottom
_MAX_QUERY_TOKENS, _MAX_PASSAGE_TOKENS = 256, 192  # in training only
_MAX_CACHE_BYTES = 2e9
_CPU_BATCH_TOKENS = 1024
_ROW_MULTIPLE = 64  # oneDNN compiles a kernel for every input shape
_PARITY_TOLERANCE = 1e-3


def has_scoring_head(model_directory: Path) -> bool:
    """Return whether the model in `model_directory` is a cross-encoder, not a bare encoder."""
    model = Checkpoint(str(model_directory), model_directory)
    return model.architecture.endswith("ForSequenceClassification") or model.has_scoring_modules


def load_student(model_directory: Path, device: str | None, seed: int) -> "Student":
    """Load a base model for training.

    Args:
        model_directory: A cross-encoder, or an encoder, which gets a new scoring head.
        device: The torch device, or None for the best one available.
        seed: Determines the initial weights of a new scoring head.

    Returns:
        A `PackedStudent` if the model and the device support it, and otherwise a `Student`.

    Raises:
        InputError: The model has more than one output.
    """
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = CrossEncoder(
            str(model_directory),
            num_labels=None if has_scoring_head(model_directory) else 1,
            device=str(select_device(device)),
            model_kwargs={"dtype": torch.float32},
        )
    if model.num_labels != 1:
        raise InputError(
            f"`student` must output one score, but {model_directory} has "
            f"num_labels={model.num_labels}"
        )
    if Checkpoint(str(model_directory), model_directory).outputs_logits:
        model.activation_fn = nn.Sigmoid()  # so that its saved scores are llmrank's
    if model.device.type == "cpu" and model.model.config.model_type in PACKED_MODEL_TYPES:
        with fall_back_on_error("packed-encoder", str(model_directory)):
            return PackedStudent(model)
    return Student(model)


class Student:
    """A cross-encoder of any architecture, with its embeddings and its lower layers frozen.

    Dropout stays off: its masks are slow to sample on a CPU, and the frozen layers' output must be
    deterministic.

    Attributes:
        model: The sentence-transformers model, which is trained in place.
        device: Its device.
        tokenizer: Its tokenizer.
    """

    def __init__(self, model: CrossEncoder) -> None:
        self.model, self.device = model.eval(), model.device
        self.tokenizer = HubTokenizer.from_transformers(model.tokenizer, "the student")
        self._max_length: int = min(model.max_seq_length or 512, 512)
        stacks = [module for module in model.model.modules() if isinstance(module, nn.ModuleList)]
        self._layers = list(max(stacks, key=len, default=[]))
        self._frozen_layer_count = int(len(self._layers) * _FROZEN_LAYER_FRACTION)
        embeddings = getattr(model.model.base_model, "embeddings", None)
        for module in (
            embeddings or model.model.get_input_embeddings(),
            *self._layers[: self._frozen_layer_count],
        ):
            module.requires_grad_(False)

    def __call__(self, pairs: Sequence[TextPair]) -> Tensor:
        """Return one float32 logit for each of `pairs`, with gradients."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_bfloat16(self.device)):
            return self._compute_logits(pairs).float()

    def get_trainable_parameters(self) -> dict[str, nn.Parameter]:
        """Return the parameters that are not frozen, by name."""
        parameters = self.model.named_parameters()
        return {name: parameter for name, parameter in parameters if parameter.requires_grad}

    @torch.no_grad()
    def rescale_logits(self, slope: float, intercept: float) -> None:
        """Change the output layer so that each logit is multiplied by `slope`, plus `intercept`."""
        self._output_layer.weight.mul_(slope)
        self._output_layer.bias.mul_(slope).add_(intercept)
        self.model.activation_fn = nn.Sigmoid()  # marks the outputs as log-odds

    @property
    def can_rescale_logits(self) -> bool:
        """Whether the model ends in a linear layer with one output and a bias."""
        return self._output_layer.out_features == 1 and self._output_layer.bias is not None

    @property
    def _output_layer(self) -> nn.Linear:
        return [module for module in self.model.modules() if isinstance(module, nn.Linear)][-1]

    def save_model(self, model_directory: Path) -> None:
        """Write the model to `model_directory`, in sentence-transformers' format."""
        self.model.save_pretrained(str(model_directory), create_model_card=False)

    def _compute_logits(self, pairs: Sequence[TextPair]) -> Tensor:
        """Score `pairs`. Large batches are no faster on a CPU, so it buckets them by length."""
        pairs = list(map(self._truncate_pair, pairs))
        lengths = [sum(map(self.tokenizer.count, pair)) + 3 for pair in pairs]
        pending = order = sorted(range(len(pairs)), key=lambda index: -lengths[index])
        logits = []
        while pending:
            cpu_batch_size = max(1, _CPU_BATCH_TOKENS // lengths[pending[0]])
            batch_size = cpu_batch_size if self.device.type == "cpu" else len(pending)
            batch, pending = pending[:batch_size], pending[batch_size:]
            features = self.model.preprocess([pairs[index] for index in batch])
            inputs = {
                name: value.to(self.device) if torch.is_tensor(value) else value
                for name, value in features.items()
            }
            logits.append(self.model(inputs)["scores"].view(-1))
        return torch.cat(logits)[torch.tensor(order).argsort()]

    def _truncate_pair(self, pair: TextPair) -> TextPair:
        query_limit = min(_MAX_QUERY_TOKENS, self._max_length // 2)
        query, query_length = self._truncate_text(pair[0], query_limit)
        passage_limit = min(_MAX_PASSAGE_TOKENS, self._max_length - query_length - 4)
        return query, self._truncate_text(pair[1], passage_limit)[0]

    def _truncate_text(self, text: str, max_tokens: int) -> tuple[str, int]:
        """Return the first `max_tokens` of `text`, with special tokens escaped, and their count."""
        text = self.tokenizer.escape_special_tokens(text[: 32 * max_tokens])
        offsets = self.tokenizer.get_token_offsets(text)
        if len(offsets) <= max_tokens:
            return text, len(offsets)
        return text[: offsets[max_tokens - 1][1]], max_tokens


class PackedStudent(Student):
    """A BERT or ModernBERT student. It uses no padding, and caches its frozen layers' output.

    Raises:
        UnsupportedModelError: The packed forward pass does not reproduce the model's logits.
    """

    def __init__(self, model: CrossEncoder) -> None:
        super().__init__(model)
        self._encoder = create_packed_encoder(model)
        self._cache: dict[TextPair, Tensor] = {}
        self._cached_bytes = 0
        pairs = CALIBRATION_PAIRS[:4]
        with torch.no_grad():
            actual = self._encoder(*self._encode_pairs(pairs))[:, 0]
            check_parity(actual.cpu(), super()._compute_logits(pairs).cpu(), _PARITY_TOLERANCE)

    def _compute_logits(self, pairs: Sequence[TextPair]) -> Tensor:
        misses = [pair for pair in pairs if pair not in self._cache]
        new_states = (
            dict(zip(misses, self._run_frozen_layers(misses), strict=True)) if misses else {}
        )
        if self._cached_bytes < _MAX_CACHE_BYTES:
            self._cache |= new_states
            self._cached_bytes += sum(state.nbytes for state in new_states.values())
        states = [(new_states if pair in new_states else self._cache)[pair] for pair in pairs]
        hidden, layout = _pad_rows(torch.cat(states).float(), list(map(len, states)))
        return self._encoder.compute_logits(hidden, layout, self._frozen_layer_count)[:-1, 0]

    def _encode_pairs(self, pairs: Sequence[TextPair]) -> tuple[Tensor, Layout]:
        encode_pair = partial(self.tokenizer.encode_model_input, limit=self._max_length)
        return pack_inputs([encode_pair(*self._truncate_pair(pair)) for pair in pairs], self.device)

    @torch.no_grad()
    def _run_frozen_layers(self, pairs: Sequence[TextPair]) -> Sequence[Tensor]:
        tokens, layout = self._encode_pairs(pairs)
        hidden, layout = _pad_rows(self._encoder.embed_tokens(tokens, layout), layout.lengths)
        hidden = self._encoder.run_layers(hidden, layout, range(self._frozen_layer_count))
        return torch.split(hidden.bfloat16(), layout.lengths)[:-1]


def _pad_rows(hidden: Tensor, lengths: list[int]) -> tuple[Tensor, Layout]:
    """Return `hidden` with a final sequence of padding, and its layout given the `lengths`."""
    padding_length = _ROW_MULTIPLE - len(hidden) % _ROW_MULTIPLE
    layout = Layout.from_lengths([*lengths, padding_length], hidden.device)
    return pad(hidden, (0, 0, 0, padding_length)), layout
