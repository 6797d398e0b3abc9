"""Models that score a query with a passage, and the backends that run them."""
