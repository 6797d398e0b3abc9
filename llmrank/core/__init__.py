"""The types and utilities that every package shares. Nothing here imports from another package."""
