"""Prompt files: TOML with Jinja in it, or RankLLM's YAML, validated when loaded."""

import hashlib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from llmrank.core.errors import InputError, check_count
from llmrank.formats import FORMATS
from llmrank.formats.base import AnswerFormat, FormatOptions
from llmrank.judges import rankllm

_FIELD_TYPES = {
    "kind": str,
    "user": str,
    "system": str,
    "labels": list,
    "lead_in": str,
    "question": str,
    "letters": bool,
    "whole": bool,
    "json_list": bool,
    "max_tokens": int,
}
_REASONS_PATTERN = re.compile(
    r"(?<!not )(?<!no )(?<!n't )(?<!without )(?<!or )"
    r"\b(?:reason|expla|justif|rationale|think|step.by.step|analy[sz]|why\b)",
    re.IGNORECASE,
)
# By packaged template: the words that state the reply's syntax, and their replacement in a request
# with a JSON schema. A replacement has no example values, which a small model would copy.
_SCHEMA_WORDING = {
    "grades": ('{"2":9,"1":4}', '{"grades":[{"id":number,"grade":grade},...]}'),
    "order": ("in the form [2] > [1] > [3].", 'as a JSON list: {"ranking":[number,...]}'),
    "final": ("as a JSON list like [2,1,3].", 'as a JSON list: {"ranking":[number,...]}'),
    "pick": ("in brackets.", 'in JSON: {"answer":"..."}'),
    "yes-no": ("Yes or No.", 'Yes or No, in JSON: {"answer":"..."}'),
    "grade": ("from 0 to 3.", 'from 0 to 3, in JSON: {"answer":"..."}'),
}


class Passage(NamedTuple):
    """A passage as a template receives it: its `label` in the prompt, and its `text`."""

    label: str
    text: str


@dataclass(frozen=True)
class Template(FormatOptions):
    """A prompt template. It also has the fields of `FormatOptions`.

    Attributes:
        kind: The kind of judgment, which selects the answer format.
        user: The Jinja source of the user message.
        system: The Jinja source of the system message.
        question: For the Decisions API, the Jinja source of the question about each passage.
        schema_wording: The words of the user message that a request with a JSON schema replaces,
            and their replacement. Only a packaged template has it, so no other gets a schema.
    """

    kind: str
    user: str
    system: str = ""
    question: str = ""
    schema_wording: tuple[str, str] | None = None

    @property
    def answer_format(self) -> AnswerFormat:
        """The format that `kind` selects."""
        return FORMATS[self.kind]

    def hash(self, instruction: str | None = None) -> str:
        """Return a hash of the template and `instruction`.

        It is stored in job keys and in labels, so the names and their order are fixed here.
        The fields that only select a reply's syntax are omitted.
        """
        names = "kind", "user", "system", "labels", "lead_in", "question", "letters", "whole"
        parts = [f"{name}={getattr(self, name)!r}" for name in names]
        parts += [f"max_tokens={self.max_tokens}"] if self.max_tokens else []
        serialized = f"Template({', '.join(parts)}, instruction={instruction or ''!r})"
        return hashlib.sha256(serialized.encode()).hexdigest()[:16]

    def render(
        self,
        query: str,
        passages: Sequence[Passage],
        keep: int = 1,
        instruction: str | None = None,
        exactly: bool = True,
        least_grade: int = 0,
    ) -> tuple[str, str]:
        """Return the system message and the user message.

        Args:
            query: The sanitized query.
            passages: The sanitized passages. A single-passage kind receives only the first.
            keep: How many passages the reply must name.
            instruction: The user's instruction, if any.
            exactly: Whether every passage must be graded.
            least_grade: The lowest grade that the reply must include.
        """
        values: dict[str, object] = {"query": query, "instruction": instruction or ""}
        if self.answer_format.is_single_passage:
            values["passage"] = passages[0].text
        else:
            values |= {
                "passages": passages,
                "count": len(passages),
                "keep": keep,
                "exactly": exactly,
                "least_grade": least_grade,
            }
        system, user = (_compile_jinja(part).render(values) for part in (self.system, self.user))
        return system.strip(), user.strip()

    @cached_property
    def renders_instruction(self) -> bool:
        """Whether a rendered message includes the instruction."""
        return "\0" in "".join(self.render("", [Passage("", "")], instruction="\0"))

    def render_questions(self, passages: Sequence[Passage]) -> tuple[str, ...]:
        """Return `question` rendered for each of `passages`."""
        return tuple(
            _compile_jinja(self.question).render(label=passage.label) for passage in passages
        )


def load_template(prompt: str | Path, instruction: str | None = None) -> Template:
    """Load and validate a template.

    Args:
        prompt: The name of a packaged template, or the path of a TOML or RankLLM YAML file.
        instruction: If it is set, the template must render the instruction.

    Raises:
        InputError: The file is missing or invalid, or omits something that the model must read.
    """
    packaged_files = {path.name: path for path in files("llmrank.prompts").iterdir()}
    source = packaged_files.get(f"{prompt}.toml") or Path(prompt).expanduser()
    try:
        text = source.read_text("utf-8-sig")
        is_yaml = source.name.lower().endswith((".yaml", ".yml"))
        fields: dict[str, Any] = (
            rankllm.parse_template_fields(text) if is_yaml else tomllib.loads(text)
        )
        for name, value in fields.items():
            if name not in _FIELD_TYPES:
                raise ValueError(
                    f"unknown field {name!r}; the fields are {', '.join(_FIELD_TYPES)}"
                )
            if not isinstance(value, _FIELD_TYPES[name]):
                raise ValueError(f"{name} must be a {_FIELD_TYPES[name].__name__}, not {value!r}")
        if fields.get("kind") not in FORMATS or "user" not in fields:
            raise ValueError(
                f"it needs `user`, and a `kind` out of {', '.join(FORMATS)} "
                f"(kind={fields.get('kind')!r})"
            )
        wording = f"{fields.get('system', '')} {fields['user']}"
        template = Template(
            **fields,
            schema_wording=_SCHEMA_WORDING.get(str(prompt)),
            asks_for_reasons="max_tokens" in fields or bool(_REASONS_PATTERN.search(wording)),
        )
        _validate_template(template, instruction)
    except FileNotFoundError:
        names = sorted(
            name.removesuffix(".toml") for name in packaged_files if name.endswith(".toml")
        )
        raise InputError(
            f"prompt {prompt} is neither a file nor one of {', '.join(names)}"
        ) from None
    except (OSError, ValueError, TypeError, jinja2.TemplateError) as error:
        raise InputError(f"prompt {prompt}: {error}") from None
    return template


def _validate_template(template: Template, instruction: str | None) -> None:
    """Render a sample, and raise `ValueError` if it omits something that the model must read."""
    answer_format = template.answer_format
    passage_count = 1 if answer_format.is_single_passage else 2
    passages = [Passage(f"\0label {index}", f"\0passage {index}") for index in range(passage_count)]
    rendered = "".join(template.render("\0query", passages))
    required_markers = {"query": "\0query", "passages": passages[-1].text}
    if answer_format.default_method is None:
        required_markers = {"query or the passage": "\0"}
    if answer_format.requires_passage_labels(template):
        required_markers["passages' labels"] = passages[-1].label
    for name, marker in required_markers.items():
        if marker not in rendered:
            raise ValueError(f"it never shows the {name}")
    if instruction and not template.renders_instruction:
        raise ValueError("it never shows the instruction")
    if template.max_tokens is not None:
        check_count("max_tokens", template.max_tokens)
        if answer_format.uses_decisions_api or answer_format.default_method is None:
            raise ValueError(f"`max_tokens` does not apply to kind={template.kind!r}")
    answer_format.validate_options(template)
    if answer_format.uses_decisions_api != (len(set(template.render_questions(passages))) == 2):
        raise ValueError(
            "`question` is required for kind 'decisions' only, and must render {{ label }} "
            f"(kind={template.kind!r}, question={template.question!r})"
        )


@cache
def _compile_jinja(source: str) -> jinja2.Template:
    return jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).from_string(source)
