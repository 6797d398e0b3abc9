"""`python -m llmrank`: the command line."""

from llmrank.cli import main

main()
