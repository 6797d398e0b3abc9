"""Readers and writers for users' file formats. Every parse error names its file and line."""
