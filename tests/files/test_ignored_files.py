"""Files that must not enter a corpus. The expected results follow gitignore(5)."""

import shutil
import subprocess

import pytest

from llmrank import InputError, Retriever

requires_git = pytest.mark.skipif(not shutil.which("git"), reason="Git is not installed")


def write_files(root, contents):
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read_paths(directory):
    return [document.id for document in Retriever(directory).documents]


def run_git(directory, *arguments):
    subprocess.run(["git", "-C", directory, *arguments], check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    root = tmp_path / "repo"
    write_files(root, {"src/app.py": "public", "src/secrets.py": "private"})
    write_files(
        root, {".git/HEAD": "ref: refs/heads/main\n", ".git/objects/x": "", ".git/refs/x": ""}
    )
    return root


@pytest.fixture(params=[pytest.param("git", marks=requires_git), "no_git"])
def with_and_without_git(request, monkeypatch):
    if request.param == "no_git":
        monkeypatch.setenv("PATH", "")


@pytest.mark.usefixtures("with_and_without_git")
@pytest.mark.parametrize(
    ("pattern_file", "patterns"),
    [
        (".gitignore", "secrets.py"),
        (".gitignore", "/src/sec*"),
        (".gitignore", "*.py\n!app.py\n"),
        (".gitignore", "\ufeffsecrets.py\r\n"),
        (".git/info/exclude", "src/secrets.py"),
        ("../config/git/ignore", "secrets.py"),
        ("src/.gitignore", "build\\\n!\nsecrets.py\n"),
        ("src/.gitignore", b"# caf\xe9\nsecrets.py\n"),
    ],
)
def test_corpus_omits_ignored_file(repository, pattern_file, patterns):
    write_files(repository, {pattern_file: patterns})
    assert read_paths(repository / "src") == ["app.py"]


@requires_git
@pytest.mark.parametrize("config_file", ["../gitconfig", ".git/config"])
def test_corpus_applies_configured_excludes_file(repository, tmp_path, config_file):
    config = f"[core]\nexcludesFile = {tmp_path.as_posix()}/excludes\n"
    write_files(repository, {config_file: config, "../excludes": "secrets.py"})
    assert read_paths(repository / "src") == ["app.py"]


@pytest.mark.usefixtures("with_and_without_git")
@pytest.mark.parametrize(
    "pattern_files",
    [
        {".gitignore": "*.py", "src/.gitignore": "!app.py"},
        {".git/info/exclude": "*.py", ".gitignore": "!app.py"},
        {".git/info/exclude": "secrets.py", ".gitignore": "!src/"},
        {".gitignore": "*\n!*/\n!app.py"},
        {".gitignore": "app.py/\nsrc/**/secrets.py"},
    ],
)
def test_corpus_applies_pattern_of_highest_precedence(repository, pattern_files):
    write_files(repository, pattern_files)
    assert read_paths(repository) == ["src/app.py"]


@requires_git
def test_corpus_applies_ignore_case_setting(repository):
    write_files(repository, {".git/config": "[core]\nignoreCase = true", ".gitignore": "SECRETS.*"})
    assert read_paths(repository / "src") == ["app.py"]


@requires_git
def test_corpus_applies_main_repository_excludes_in_worktree(repository, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run_git(repository, *identity, "commit", "--allow-empty", "-m", "Initial commit")
    run_git(repository, "worktree", "add", tmp_path / "worktree")
    write_files(repository, {".git/info/exclude": "secrets.py"})
    shutil.copytree(repository / "src", tmp_path / "worktree/src")
    assert read_paths(tmp_path / "worktree/src") == ["app.py"]


def test_corpus_applies_outer_and_nested_repository_patterns(repository):
    nested_files = {"src/.git/info/exclude": "token.py", "src/token.py": "private"}
    write_files(repository, {".gitignore": "/src/secrets.py", **nested_files})
    assert read_paths(repository) == ["src/app.py"]


def test_corpus_applies_no_pattern_from_above_repository(repository):
    write_files(repository, {"../.gitignore": "app.py", ".gitignore": "secrets.py"})
    assert read_paths(repository / "src") == ["app.py"]


@pytest.mark.usefixtures("with_and_without_git")
def test_corpus_reads_explicitly_selected_ignored_directory(repository):
    write_files(repository, {".gitignore": "src/\nsecrets.py\n"})
    assert read_paths(repository / "src") == ["app.py"]


def test_error_for_fully_ignored_corpus_names_working_negation(repository):
    write_files(repository, {".gitignore": "src/*"})
    with pytest.raises(InputError, match="negate their pattern"):
        read_paths(repository / "src")
    write_files(repository, {"src/.gitignore": "!app.py"})
    assert read_paths(repository / "src") == ["app.py"]


def test_corpus_applies_patterns_through_symlinked_argument(repository, tmp_path):
    write_files(repository, {".gitignore": "secrets.py"})
    (tmp_path / "alias").symlink_to(repository / "src")
    assert read_paths(tmp_path / "alias") == ["app.py"]


def test_corpus_matches_file_names_literally(repository):
    names = [":(top)a.md", "*.md", "é\n.md"]
    write_files(repository, dict.fromkeys([*names, "é.txt"], "text") | {".gitignore": "src\né.txt"})
    assert read_paths(repository) == sorted(names)


def test_corpus_runs_no_command_from_repository_config(repository, tmp_path):
    command = f"touch {tmp_path}/executed"
    write_files(repository, {".git/config": f"[core]\nfsmonitor = {command}\npager = {command}\n"})
    read_paths(repository / "src")
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize(
    "target",
    [".env", ".ssh/key.txt", "secrets.py", "build/out.md", "../outside.md", "chained", "link.md"],
)
def test_corpus_omits_symlink_to_excluded_file(repository, target):
    source = repository / "src"
    private_files = [".env", ".ssh/key.txt", "build/out.md", "../outside.md"]
    write_files(source, dict.fromkeys(private_files, "private") | {".gitignore": "sec*\nbuild/"})
    (source / "chained").symlink_to(".env")
    (source / "link.md").symlink_to(target)
    assert read_paths(source) == ["app.py"]


def test_corpus_reads_symlink_to_included_file(repository):
    (repository / "src/link.py").symlink_to("app.py")
    assert "link.py" in read_paths(repository / "src")
