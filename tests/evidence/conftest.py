"""Fixtures for the tests of evidence."""

import pytest

from llmrank.stages.evidence import EvidenceExtractor


@pytest.fixture
def word_overlap(monkeypatch):
    """Select evidence with no model, as the base install does."""
    monkeypatch.setattr(EvidenceExtractor, "_scorer", None)
