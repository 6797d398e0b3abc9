"""Rerank search results with LLMs, and distil their orderings into a cross-encoder."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so `import llmrank` and `llmrank --help` are instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
