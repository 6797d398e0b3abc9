"""Matching paths against Git's ignore patterns, whether or not they are tracked."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self


class _Pattern(NamedTuple):
    """One line of an ignore file, which applies to the paths under `directory`."""

    directory: Path
    regex: re.Pattern[str]
    is_negated: bool
    requires_directory: bool


@dataclass(frozen=True)
class IgnoreRules:
    """The patterns that apply to the entries of one directory.

    Attributes:
        patterns: In decreasing order of precedence.
        regex_flags: `re.IGNORECASE` if the repository sets `core.ignoreCase`.
    """

    patterns: tuple[_Pattern, ...] = ()
    regex_flags: int = 0

    @classmethod
    def load_ancestors(cls, directory: Path) -> Self:
        """Return the rules of the parent of the resolved `directory`, within its repository."""
        if _is_repository_root(directory) or not any(map(_is_repository_root, directory.parents)):
            return cls()
        return cls.load_ancestors(directory.parent).enter_directory(directory.parent)

    def enter_directory(self, directory: Path) -> Self:
        """Return the rules of `directory`, given that these are the rules of its parent."""
        files, flags = [directory / ".gitignore"], self.regex_flags
        if _is_repository_root(directory):
            files += _find_exclude_files(directory)
            ignores_case = _query_git(directory, "config", "--bool", "core.ignoreCase") == "true"
            flags = re.IGNORECASE if ignores_case else 0
        patterns = [pattern for file in files for pattern in _read_patterns(file, directory, flags)]
        return replace(self, patterns=(*patterns, *self.patterns), regex_flags=flags)

    def is_ignored(self, path: Path) -> bool:
        """Return whether `path` itself is ignored. Its parent directories are not considered."""
        posix_path = path.as_posix()
        for pattern in self.patterns:
            relative_path = posix_path.removeprefix(pattern.directory.as_posix()).lstrip("/")
            match = pattern.regex.search(relative_path)
            # pathspec's only named group matches if the pattern selects a parent of the path.
            if match and not match.lastgroup and (not pattern.requires_directory or path.is_dir()):
                return not pattern.is_negated
        return False


def _is_repository_root(directory: Path) -> bool:
    return os.path.exists(directory / ".git")  # a file, in a worktree or a submodule


def _find_exclude_files(root: Path) -> list[Path]:
    """Return the `info/exclude` file of the repository at `root`, and the global excludes file."""
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    local_file = _query_git(root, "rev-parse", "--git-path", "info/exclude")
    global_file = _query_git(root, "config", "--path", "core.excludesFile")
    return [
        root / (local_file or ".git/info/exclude"),
        root / (global_file or config_home / "git" / "ignore"),
    ]


def _query_git(root: Path, *arguments: str) -> str:
    """Return the output of a Git command for the repository at `root`, or "" without Git."""
    try:
        process = subprocess.run(
            ["git", "--git-dir=.git", *arguments], cwd=root, capture_output=True
        )
    except FileNotFoundError:
        return ""
    return os.fsdecode(process.stdout).removesuffix("\n")


def _read_patterns(file: Path, directory: Path, flags: int) -> list[_Pattern]:
    """Return the patterns of `file`, last first, or none if it does not exist."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    text = file.read_text("utf-8-sig", "surrogateescape") if os.path.isfile(file) else ""
    patterns = []
    for line in reversed(text.split("\n")):
        with suppress(ValueError, re.error):  # as in Git, an invalid pattern matches nothing
            glob, slash_count = re.subn(r"/ *$", "", line)
            regex, is_excluded = GitIgnoreSpecPattern.pattern_to_regex(glob)
            if regex:
                compiled = re.compile(regex, flags | re.DOTALL)
                patterns.append(_Pattern(directory, compiled, not is_excluded, slash_count > 0))
    return patterns
