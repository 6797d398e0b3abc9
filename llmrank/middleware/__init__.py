"""Middleware around every model call. `ClientPipeline` chains them."""
