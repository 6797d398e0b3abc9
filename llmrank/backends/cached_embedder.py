"""An embedding model that concurrent queries share, with an LRU cache of document embeddings."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from weakref import WeakSet

from llmrank.backends.batcher import Batcher
from llmrank.backends.embedder import BaseEmbedder
from llmrank.backends.hub import Checkpoint
from llmrank.backends.model_cache import get_or_load_model
from llmrank.backends.onnx.session import FloatArray
from llmrank.core.fork import per_process
from llmrank.core.tokens import HubTokenizer

_MAX_CACHE_BYTES = 128 * 2**20
_ENTRY_OVERHEAD_BYTES = 300

EmbedderClass = type[BaseEmbedder[FloatArray | list[FloatArray]]]

_instances: "WeakSet[CachedEmbedder]" = WeakSet()


class CachedEmbedder:
    """Runs `embedder` in batches, and caches the embeddings of recently used documents."""

    def __init__(self, embedder: BaseEmbedder[FloatArray | list[FloatArray]]) -> None:
        self._embedder = embedder
        self.tokenizer: HubTokenizer = embedder.tokenizer
        self._cache: OrderedDict[bytes, FloatArray] = OrderedDict()  # least recently used first
        self._cache_bytes = 0
        self._batcher = Batcher[tuple[str, bool], FloatArray](
            self._embed_batch,
            lambda item: len(item[0]) + 1,
            embedder.backend.batch_characters,
            embedder.backend.workers,
        )
        _instances.add(self)

    @classmethod
    def load(
        cls, embedder_class: EmbedderClass, checkpoint: Checkpoint, device: str | None
    ) -> "CachedEmbedder":
        """Return the process's one instance for `embedder_class`, `checkpoint` and `device`."""
        return get_or_load_model(
            (embedder_class, checkpoint.key, device),
            lambda: cls(embedder_class(checkpoint.name, device, checkpoint.trust_remote_code)),
        )

    async def embed_query_and_passages(
        self, query: str, passages: Sequence[str]
    ) -> tuple[FloatArray, list[FloatArray]]:
        """Return the embedding of `query`, and that of each of `passages`."""
        embeddings = await self._batcher.map([(query, True), *((text, False) for text in passages)])
        return embeddings[0], embeddings[1:]

    def clear(self) -> None:
        """Empty the cache of document embeddings."""
        with self._lock:
            self._cache.clear()
            self._cache_bytes = 0

    @per_process
    def _lock(self) -> threading.Lock:
        return threading.Lock()

    def _embed_batch(self, items: list[tuple[str, bool]]) -> list[FloatArray]:
        keys = {text: _hash_text(text) for text, is_query in items if not is_query}
        with self._lock:
            embeddings = {
                text: self._cache[key] for text, key in keys.items() if key in self._cache
            }
        if new_texts := [text for text in keys if text not in embeddings]:
            # Copied, because a cached view would keep the whole batch alive.
            copies = (embedding.copy() for embedding in self._embedder.embed_documents(new_texts))
            embeddings.update(zip(new_texts, copies, strict=True))
        with self._lock:
            for text, embedding in embeddings.items():
                if keys[text] not in self._cache:
                    self._cache[keys[text]] = embedding
                    self._cache_bytes += embedding.nbytes + _ENTRY_OVERHEAD_BYTES
                self._cache.move_to_end(keys[text])
            while self._cache_bytes > _MAX_CACHE_BYTES:
                _, evicted = self._cache.popitem(last=False)
                self._cache_bytes -= evicted.nbytes + _ENTRY_OVERHEAD_BYTES
        return [
            self._embedder.embed_queries([text])[0] if is_query else embeddings[text]
            for text, is_query in items
        ]


def clear_embedding_caches() -> None:
    """Empty the cache of every loaded embedding model, so that a timing includes its work."""
    for embedder in list(_instances):
        embedder.clear()


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
