"""Stages: an LLM, a scoring model, and their compositions, behind one interface."""
