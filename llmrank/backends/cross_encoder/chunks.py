"""Truncation and chunking of a query and its documents to a cross-encoder's maximum length."""

from llmrank.backends.cross_encoder.backend import CrossEncoderBackend
from llmrank.core.errors import InputError
from llmrank.core.truncation import FieldText, split_fields
from llmrank.judges.text import extract_excerpt

_MAX_CHUNK_COUNT = 16  # per document; a longer one is reduced to the parts that match the query


class Chunker:
    """Splits the documents of one query into overlapping chunks that fit the model.

    Args:
        backend: The model, which provides the tokenizer and the maximum length.
        query: The query.
        instruction: The instruction that accompanies each pair, or "".

    Attributes:
        query: The query, truncated to half of the length.
        truncated_texts: The texts, including the query, that have been shortened so far.

    Raises:
        InputError: `instruction` exceeds half of the maximum length.
    """

    def __init__(self, backend: CrossEncoderBackend, query: str, instruction: str) -> None:
        tokenizer = self._tokenizer = backend.tokenizer
        pair_tokens = backend.max_length - tokenizer.count(instruction)
        if 2 * pair_tokens < backend.max_length:
            raise InputError(
                f"`instruction` has {backend.max_length - pair_tokens} tokens, which is over half "
                f"of the model's maximum length of {backend.max_length}"
            )
        self.query = tokenizer.truncate_text(query, pair_tokens // 2)
        self.truncated_texts = [query] if self.query != query else []  # appends are thread-safe
        self._token_budget = pair_tokens - tokenizer.count(self.query) - 4
        self._chunk_size = min(self._token_budget, max(256, pair_tokens // 2))

    def fits_without_tokenizing(self, text: str) -> bool:
        """Return whether `text` has fewer bytes than the token budget, and so must fit."""
        return len(text) < self._token_budget and len(text.encode()) < self._token_budget

    def split_text(self, text: str) -> list[str]:
        """Return `text` as overlapping chunks, or as a single chunk if it fits.

        Each chunk of a text that has several fields includes the short ones.
        """
        if isinstance(text, FieldText):
            return split_fields(text, self._token_budget, self._tokenizer.count, self._split_value)
        return self._split_value(text, self._token_budget)

    def _split_value(self, text: str, token_budget: int) -> list[str]:
        tokenizer, size = self._tokenizer, min(self._chunk_size, token_budget)
        stride = max(1, 3 * size // 4)
        max_tokens = size + stride * (_MAX_CHUNK_COUNT - 1)
        spans = tokenizer.get_token_offsets(text) if len(text) <= 32 * max_tokens else None
        if spans is None or len(spans) > max_tokens:
            self.truncated_texts.append(text)
            text = extract_excerpt(" ".join(text.split()), self.query, max_tokens, tokenizer)
            spans = tokenizer.get_token_offsets(text)
        if len(spans) <= token_budget:
            return [text]
        starts = [*range(0, len(spans) - size, stride), len(spans) - size]
        return [text[spans[start][0] : spans[start + size - 1][1]] for start in starts]
