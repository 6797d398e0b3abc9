"""Turns questions into prompts and replies into answers, with a retry if a reply does not parse."""
