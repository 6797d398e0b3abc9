"""Every example in the docs and every notebook runs, with small models and a loopback server."""

import ast
import inspect
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from typer.testing import CliRunner

import llmrank
from llmrank import local_models
from llmrank.cli import app
from llmrank.config import RerankerConfig
from llmrank.providers.registry import PROVIDERS
from llmrank.strategies import METHODS
from tests.helpers import FLAN

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK_PATTERN = re.compile(
    r"(?<!<!-- not run -->\n)^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL
)
PAGES_WITH_EXAMPLES = [page for page in PAGES if CODE_BLOCK_PATTERN.search(page.read_text())]


def answer_by_length(prompt):
    """Rank longer passages first, and give any other prompt an arbitrary valid reply."""
    if prompt.labels:
        return prompt.format_ranking(
            sorted(range(len(prompt.labels)), key=lambda index: -len(prompt.passages[index]))
        )
    if prompt.passages:
        return str(len(prompt.text) % 4) if "Grade" in prompt.text else "Yes"
    return " ".join(prompt.text.split()[:6])


@pytest.mark.model
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_page_examples_run(page, provider, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(local_models, "DEFAULT_LLM", FLAN)
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, provider.url)
    # An example registers "acme". This makes monkeypatch remove the entry afterwards.
    monkeypatch.setitem(PROVIDERS, "acme", PROVIDERS["groq"])
    provider.answer = answer_by_length
    namespace = {}
    for language, code in CODE_BLOCK_PATTERN.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "toml":  # the first line is a comment with the file name
            Path(code.split()[1]).write_text(code)
        else:
            for command in re.findall("^llmrank (.*)", code.replace("\\\n", ""), re.MULTILINE):
                result = CliRunner().invoke(
                    app, shlex.split(command, comments=True), catch_exceptions=False
                )
                assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_page_links_resolve(page):
    for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(("option", "registry"), [("method", METHODS), ("model", PROVIDERS)])
def test_option_help_lists_every_registered_name(option, registry):
    help_text = RerankerConfig.get_specs()[option].help_text
    assert [name for name in registry if name not in help_text] == []


def test_api_reference_covers_every_public_name_and_option():
    reference = (ROOT / "docs" / "api.md").read_text()
    names = [*llmrank.__all__, *inspect.signature(llmrank.Reranker).parameters]
    assert [name for name in names if f"`{name}" not in reference] == []


@pytest.mark.model
@pytest.mark.slow
@pytest.mark.parametrize("name", ["choosing", "relabeling", "distilling"])
def test_notebook_runs_and_displays_results(name):
    notebook = nbformat.read(ROOT / "eval" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": ROOT / "eval"}}).execute()
    mime_types = {
        mime_type
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        for mime_type in output.get("data", [])
    }
    assert "text/html" in mime_types
    assert ("image/png" in mime_types) == (name != "relabeling")


def test_imports_follow_documented_layer_order():
    """A package may import only from those before it, as docs/architecture.md lists them."""
    layers = re.findall(
        r"^\| `(\w+)/`", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE
    )
    packages = {path.parent.name for path in ROOT.glob("llmrank/*/__init__.py")}
    assert set(layers) == packages
    for file in ROOT.glob("llmrank/*/**/*.py"):
        layer_index = layers.index(file.relative_to(ROOT / "llmrank").parts[0])
        for node in ast.walk(ast.parse(file.read_text())):
            parts = (getattr(node, "module", None) or "").split(".")
            if parts[0] == "llmrank" and parts[1:] and parts[1] in layers:
                assert layers.index(parts[1]) <= layer_index, f"{file} imports {node.module}"
