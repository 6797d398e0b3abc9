"""Download the models that the tests use, so that no test waits for one."""

from llmrank.backends import hub

for name in (
    hub.DEFAULT_CROSS_ENCODER,
    hub.SCREENING_CROSS_ENCODER,
    hub.SECOND_CROSS_ENCODER,
    hub.MULTILINGUAL_CROSS_ENCODER,
    hub.DEFAULT_EMBEDDER,
    hub.MULTILINGUAL_EMBEDDER,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "colbert-ir/colbertv2.0",
    "google/flan-t5-small",
):
    hub.resolve_model_directory(name)
