"""The prompt templates, installed as `llmrank.prompts`."""
