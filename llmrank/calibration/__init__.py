"""Maps a reranker's scores to probabilities of relevance, and measures thresholds on them."""
