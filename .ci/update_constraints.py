"""Generate the three constraints files with uv. `make constraints` runs this script.

Usage: python .ci/update_constraints.py [UV_OPTION...]. Without `--upgrade` or
`--upgrade-package NAME`, uv keeps every existing pin that pyproject.toml still allows.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def compile_constraints(output_file: str, *arguments: str, stdin: str | None = None) -> None:
    """Pin the requirements in `arguments` for every platform and supported Python version."""
    command = [
        *(sys.executable, "-m", "uv", "pip", "compile", *arguments, *sys.argv[1:]),
        *("--universal", "--python-version", PROJECT["requires-python"].removeprefix(">=")),
        *("--quiet", "--no-annotate", "--custom-compile-command", "make constraints"),
        *("--output-file", output_file),
    ]
    subprocess.run(command, input=stdin, text=True, cwd=ROOT, check=True)


if __name__ == "__main__":
    compile_constraints(
        "constraints.txt", "pyproject.toml", "--extra=all", "--group=dev", "--group=toolchain"
    )
    floors = "\n".join(requirement.replace(">=", "==") for requirement in PROJECT["dependencies"])
    compile_constraints(".ci/constraints-floors.txt", "-", "--group=test", stdin=floors)
    compile_constraints(
        "eval/peers/constraints.txt", "eval/peers/requirements.txt", "--group=toolchain"
    )
