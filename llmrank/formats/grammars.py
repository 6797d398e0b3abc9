"""Grammars that constrain a local model to a valid order, or valid grades, with no id repeated."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from llmrank.strategies.base import MAX_GRADE

if TYPE_CHECKING:
    from torch import Tensor

Entry = tuple[int, int]  # a passage id, and its grade


class Grammar:
    """A `prefix_allowed_tokens_fn` for transformers' `generate`.

    Args:
        passage_count: The ids run from 1 to this.
        keep_count: The number of entries in a reply.
        encode: Returns the token ids of a text, as the model would generate them.
        eos_token_id: The end-of-text token.
        offset: The index of the reply's first token in each generated sequence.

    Attributes:
        max_token_count: The length of the longest reply, including the end-of-text token.
    """

    _grades: Sequence[int] = (0,)
    _first_pattern, _next_pattern, _suffix = "", "", ""  # format strings for (id, grade)

    def __init__(
        self,
        passage_count: int,
        keep_count: int,
        encode: Callable[[str], list[int]],
        eos_token_id: int,
        offset: int,
    ) -> None:
        ids = range(1, passage_count + 1)
        entries = [(passage_id, grade) for passage_id in ids for grade in self._grades]
        self._first_tokens = {
            entry: encode(self._first_pattern.format(*entry)) for entry in entries
        }
        # Tokenization depends on context, so the other entries are encoded after a first one.
        prefix = self._first_pattern.format(*entries[0])
        prefix_length = len(encode(prefix))
        self._next_tokens = {
            entry: encode(prefix + self._next_pattern.format(*entry))[prefix_length:]
            for entry in entries
        }
        self._keep_count, self._eos_token_id, self._offset = keep_count, eos_token_id, offset
        encodings = [*self._first_tokens.values(), *self._next_tokens.values()]
        self.max_token_count = keep_count * max(map(len, encodings)) + 1

    def __call__(self, batch_index: int, token_ids: "Tensor") -> list[int]:
        """Return the tokens that may follow `token_ids`, whatever the `batch_index`."""
        return self._match_tokens(token_ids[self._offset :].tolist())[1]

    def decode_reply(self, token_ids: Iterable[int]) -> str:
        """Return the text of `token_ids`, rebuilt because some vocabularies lack its characters."""
        entries, _ = self._match_tokens(token_ids)
        texts = (
            (self._next_pattern if index else self._first_pattern).format(*entry)
            for index, entry in enumerate(entries)
        )
        return "".join(texts) + self._suffix

    def _match_tokens(self, token_ids: Iterable[int]) -> tuple[list[Entry], list[int]]:
        """Return the complete entries in `token_ids`, and the tokens that may follow."""
        entries: list[Entry] = []
        candidates, depth = self._first_tokens, 0
        for token_id in token_ids:
            candidates = {
                entry: tokens for entry, tokens in candidates.items() if tokens[depth] == token_id
            }
            depth += 1
            complete_entries = (
                entry for entry, tokens in candidates.items() if len(tokens) == depth
            )
            if complete_entry := next(complete_entries, None):
                entries.append(complete_entry)
                if len(entries) == self._keep_count:
                    return entries, [self._eos_token_id]
                candidates, depth = self._get_next_candidates(entries), 0
        allowed_ids = sorted({tokens[depth] for tokens in candidates.values()})
        return entries, allowed_ids or [self._eos_token_id]

    def _get_next_candidates(self, entries: list[Entry]) -> dict[Entry, list[int]]:
        used_ids, max_grade = {passage_id for passage_id, _ in entries}, entries[-1][1]
        return {
            entry: tokens
            for entry, tokens in self._next_tokens.items()
            if entry[0] not in used_ids and entry[1] <= max_grade
        }


class OrderGrammar(Grammar):
    """Generates `[2] > [1]`."""

    _first_pattern, _next_pattern = "[{0}]", " > [{0}]"


class GradesGrammar(Grammar):
    """Generates `{"2":9,"1":4}`, with grades that never increase."""

    _grades = range(MAX_GRADE + 1)
    _first_pattern, _next_pattern, _suffix = '{{"{0}":{1}', ',"{0}":{1}', "}"
