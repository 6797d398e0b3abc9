"""Counting and truncating text in a model's tokens."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llmrank.core.environment import limit_hub_timeouts, require_extra
from llmrank.core.errors import InputError
from llmrank.core.threads import start_thread

if TYPE_CHECKING:
    from tiktoken import Encoding

_DOWNLOAD_TIMEOUT_SECONDS = 5
_MAX_UNKNOWN_FRACTION = 0.2  # of a text's letters
_LATIN_ONLY_FRACTION = 0.9  # of a vocabulary: MiniLM has 95%, and XLM-R 45%
_MIN_SCRIPT_TOKEN_COUNT = 250  # for a multilingual vocabulary to support a script
_MAX_SAMPLED_PASSAGES = 200

# Tokens for each character of a class. Any other takes one for each UTF-8 byte, which is the most
# that a byte-level tokenizer can use. eval/evidence.py compares the estimate with real tokenizers.
_TOKENS_PER_CHARACTER = [
    (re.compile(r"(?<=([-= ]))\1+"), 1 / 4),  # the rest of a rule, or of an indentation
    (re.compile("[a-z ]+"), 1 / 3),
    (re.compile("[а-яё]+"), 3 / 4),
    # Greek, Hebrew, Arabic, Devanagari, Thai, dashes and quotation marks
    (re.compile("[ά-ώא-ת\u0620-\u064a\u0900-\u097f\u0e00-\u0e7f\u2010-\u2027]+"), 3 / 2),
    # Chinese, Japanese and Korean
    (re.compile("[\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff1f]+"), 2),
]
_ENGLISH_TOKENS_PER_CHARACTER = [(re.compile("[a-z ]+"), 1 / 4), *_TOKENS_PER_CHARACTER]
_ENGLISH_WORD_PATTERN = re.compile(r"\b(?:[Tt]he|and|of|that|with|from|which|are|this|were|by)\b")
_MAX_CHARACTERS_PER_ENGLISH_WORD = 80  # text with fewer of those words may be in another language

logger = logging.getLogger("llmrank")


class UnreadableTextError(InputError):
    """A model cannot read a text's script."""


class Tokenizer:
    """Measures text in a model's tokens. A subclass implements `count`."""

    def count(self, text: str) -> int:
        """Return the number of tokens in `text`."""
        raise NotImplementedError

    def truncate_text(self, text: str, max_tokens: int) -> str:
        """Return the longest prefix of `text` within `max_tokens`, ending on a whole character."""
        low, high = 0, min(len(text), 32 * max_tokens)
        if self.count(text[:high]) <= max_tokens:
            return text[:high]
        while low < high:
            middle = (low + high + 1) // 2
            fits = self.count(text[:middle]) <= max_tokens
            low, high = (middle, high) if fits else (low, middle - 1)
        return text[:low]

    def check_readable(self, query: str, passages: Sequence[str]) -> None:
        """Raise `UnreadableTextError` if the model cannot read `query` or most `passages`."""


class HeuristicTokenizer(Tokenizer):
    """A conservative estimate, for a model whose tokenizer is unavailable."""

    def count(self, text: str) -> int:
        """Count one token for each digit, and one for every three other bytes."""
        data = text.encode()
        non_digit_count = len(data.translate(None, b"0123456789"))
        return len(data) - non_digit_count + (non_digit_count + 2) // 3


class UpperEstimateTokenizer(Tokenizer):
    """An estimate that exceeds the counts of common LLM tokenizers, in every script.

    `HeuristicTokenizer` does not for code and for some scripts, and it decides stored prompts.
    """

    def count(self, text: str) -> int:
        """Count a fraction of a token for each common letter, and one for each other byte."""
        english_word_count = len(_ENGLISH_WORD_PATTERN.findall(text))
        is_english = english_word_count * _MAX_CHARACTERS_PER_ENGLISH_WORD >= len(text)
        rates = _ENGLISH_TOKENS_PER_CHARACTER if is_english else _TOKENS_PER_CHARACTER
        token_count = 0.0
        for pattern, tokens_per_character in rates:
            remainder = pattern.sub("", text)
            token_count += tokens_per_character * (len(text) - len(remainder))
            text = remainder
        return ceil(token_count) + len(text.encode())


class TiktokenTokenizer(Tokenizer):
    """The OpenAI `encoding` of that name, or the heuristic if its download fails or times out.

    Attributes:
        is_loaded: Whether the counts are the encoding's.
    """

    def __init__(self, encoding: str) -> None:
        self._encoding = _load_encoding(encoding)
        self.is_loaded = self._encoding is not None

    def count(self, text: str) -> int:
        """Count special tokens as ordinary text."""
        if self._encoding is None:
            return HeuristicTokenizer().count(text)
        return len(self._encoding.encode_ordinary(text))


@cache
def _load_encoding(name: str) -> "Encoding | None":
    import tiktoken

    # tiktoken's download has no timeout, so it runs in a thread that can be abandoned.
    future = start_thread(tiktoken.get_encoding, name, daemon=True)
    try:
        return future.result(_DOWNLOAD_TIMEOUT_SECONDS)
    except Exception as error:
        logger.info("estimating token counts, since %s did not load: %r", name, error)
        return None


def load_tokenizer(name: str) -> Tokenizer:
    """Load `name`: a tiktoken encoding, or a Hugging Face model's id or directory.

    Raises:
        InputError: The Hugging Face tokenizer cannot be loaded.
        MissingExtraError: It needs the `local` extra, which is not installed.
    """
    if name.endswith("k_base"):
        return TiktokenTokenizer(name)
    require_extra("local", "tokenizers", "huggingface_hub")
    from huggingface_hub import hf_hub_download

    limit_hub_timeouts()
    try:
        path = Path(name, "tokenizer.json")
        return HubTokenizer(path if path.exists() else Path(hf_hub_download(name, path.name)), name)
    except Exception as error:
        raise InputError(f"cannot load tokenizer={name!r}: {error!s:.200}") from error


class HubTokenizer(Tokenizer):
    """A Hugging Face model's tokenizer.

    Args:
        definition: The path of a `tokenizer.json`, or its content.
        name: The model's name, for error messages.
        unknown: The token that replaces text outside the vocabulary, if there is one.
        reads_any_script: True for a causal LLM, which understands many scripts that its
            vocabulary only encodes byte by byte.
    """

    def __init__(
        self,
        definition: str | Path,
        name: str,
        unknown: str | None = None,
        reads_any_script: bool = False,
    ) -> None:
        import tokenizers

        if isinstance(definition, Path):
            self.backend = tokenizers.Tokenizer.from_file(str(definition))
        else:
            self.backend = tokenizers.Tokenizer.from_str(definition)
        self.backend.no_truncation()
        self.backend.no_padding()
        added_tokens = [token.content for token in self.backend.get_added_tokens_decoder().values()]
        special_patterns = [re.escape(token) for token in added_tokens if re.match("[<[].", token)]
        self._special_token_pattern = re.compile("|".join(special_patterns) or "(?!)")
        self._unknown_token_id = self.backend.token_to_id(unknown) if unknown else None
        self._name, self._reads_any_script = name, reads_any_script

    @classmethod
    def from_transformers(
        cls, tokenizer: Any, name: str, reads_any_script: bool = False
    ) -> "HubTokenizer":
        """Wrap a transformers `tokenizer`. `name` and `reads_any_script` are as for the class."""
        definition = tokenizer.backend_tokenizer.to_str()
        return cls(definition, name, tokenizer.unk_token, reads_any_script)

    def count(self, text: str) -> int:
        """Count special tokens as ordinary text."""
        return len(self.backend.encode(self.escape_special_tokens(text), add_special_tokens=False))

    def get_token_offsets(self, text: str) -> list[tuple[int, int]]:
        """Return the start and end character offsets of each token of `text`."""
        return list(self.backend.encode(text, add_special_tokens=False).offsets)

    def encode_model_input(self, *texts: str, limit: int) -> tuple[list[int], list[int]]:
        """Return the token ids and type ids of one or two `texts`.

        They are truncated to `limit` tokens, keeping the final special token.
        """
        first, *second = (self.escape_special_tokens(text[: 32 * limit]) for text in texts)
        encoding = self.backend.encode(first, second[0] if second else None)
        ids, type_ids = encoding.ids, encoding.type_ids
        if len(ids) > limit:
            del ids[limit - 1 : -1], type_ids[limit - 1 : -1]
        return ids, type_ids

    def escape_special_tokens(self, text: str) -> str:
        """Return `text` with a space inserted into each of the model's special tokens."""
        if "<" not in text and "[" not in text:
            return text
        return self._special_token_pattern.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    def can_read(self, query: str, passages: Sequence[str]) -> bool:
        """Return whether the vocabulary covers the script of `query` and of most `passages`."""
        sample = passages[:: len(passages) // _MAX_SAMPLED_PASSAGES + 1]
        is_unreadable = self._has_unsupported_script
        return not is_unreadable(query) and 2 * sum(map(is_unreadable, sample)) <= len(sample)

    def check_readable(self, query: str, passages: Sequence[str]) -> None:
        """Raise `UnreadableTextError` unless `can_read(query, passages)`."""
        if not self.can_read(query, passages):
            raise UnreadableTextError(
                f"{self._name} cannot read this text's script, and would rank it randomly. Use a "
                "multilingual model, such as cross-encoder:BAAI/bge-reranker-v2-m3 or a hosted LLM"
            )

    def _has_unsupported_script(self, text: str) -> bool:
        """A script that the vocabulary covers only letter by letter counts as unsupported."""
        sample = text[:500]
        if sample.isascii():
            return False
        encoding = self.backend.encode(sample, add_special_tokens=False)
        pieces = zip(encoding.ids, encoding.offsets, strict=True)
        unknown = "".join(
            sample[slice(*span)] for token, span in pieces if token == self._unknown_token_id
        )
        character_count = sum(map(_is_content_character, sample))
        if sum(map(_is_content_character, unknown)) > _MAX_UNKNOWN_FRACTION * character_count:
            return True
        scripts = Counter(map(_get_script, filter(str.isalpha, sample)))
        unsupported_count = sum(
            count for script, count in scripts.items() if not self._supports_script(script)
        )
        return unsupported_count > 1 and 2 * unsupported_count > character_count

    def _supports_script(self, script: str) -> bool:
        if script == "LATIN" or self._reads_any_script:
            return True
        counts, total = self._token_counts_by_script, self._token_counts_by_script.total()
        is_multilingual = counts["LATIN"] < _LATIN_ONLY_FRACTION * total
        return 10 * counts[script] > total or (
            is_multilingual and counts[script] >= _MIN_SCRIPT_TOKEN_COUNT
        )

    @cached_property
    def _token_counts_by_script(self) -> Counter[str]:
        entries = (self.backend.decode([token]) for token in range(self.backend.get_vocab_size()))
        initials = (next(filter(str.isalpha, entry), "") for entry in entries)
        return Counter(map(_get_script, filter(None, initials)))


def _is_content_character(character: str) -> bool:
    """Return whether `character` is a letter, or a pictograph such as an emoji."""
    return character.isalpha() or (character >= "\U0001f300" and character.isprintable())


@cache
def _get_script(letter: str) -> str:
    base_letter = unicodedata.normalize("NFKD", letter)[0]
    script = re.split("[ -]", unicodedata.name(base_letter, ""))[0]
    return {"HIRAGANA": "KANA", "KATAKANA": "KANA", "MODIFIER": "LATIN"}.get(script, script)
