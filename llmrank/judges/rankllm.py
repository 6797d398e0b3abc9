"""RankLLM's YAML prompts, as the fields of a template that renders the same text."""

import json
import re
from collections.abc import Mapping
from string import Formatter

_ONE_LINE_EXPRESSION = '{}.split() | join(" ")'.format  # RankLLM renders each passage on one line
_LISTWISE_VARIABLES = {
    "query": "query",
    "num": "count",
    "psg_ids": '"[PASSAGE" ~ passages | join(", PASSAGE", "label") ~ "]"',
}
_PASSAGE_VARIABLES = {"rank": "passage.label", "candidate": _ONE_LINE_EXPRESSION("passage.text")}
_POINTWISE_VARIABLES = {"query": "query", "doc_content": _ONE_LINE_EXPRESSION("passage")}
_PAIRWISE_VARIABLES = {
    "query": "query",
    "doc1": _ONE_LINE_EXPRESSION("passages[0].text"),
    "doc2": _ONE_LINE_EXPRESSION("passages[-1].text"),
}


def parse_template_fields(text: str) -> dict[str, object]:
    """Return the `Template` fields for the RankLLM YAML prompt in `text`.

    Raises:
        ValueError: `text` is not valid YAML, or not a RankLLM prompt of a supported method.
    """
    import yaml

    try:
        sections = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    if not isinstance(sections, dict) or not {"method", "body"} & sections.keys():
        raise ValueError("a RankLLM prompt has a `method` and a `body`")

    def convert_section(name: str, variables: Mapping[str, str]) -> str:
        if not isinstance(section := sections.get(name) or "", str):
            raise ValueError(f"{name} must be a string, not {section!r}")
        return _convert_to_jinja(name, section, variables)

    method = sections.get("method")
    fields: dict[str, object] = {
        "system": _quote_literal(str(sections.get("system_message") or ""))
    }
    if method == "pointwise":  # monoT5 answers "true" or "false", and a chat model what it is told
        asks_for_yes = re.search(r"\byes\b", f"{fields['system']} {sections.get('body')}", re.I)
        return fields | {
            "kind": "yes-no",
            "labels": ["no", "yes"] if asks_for_yes else ["false", "true"],
            "user": convert_section("body", _POINTWISE_VARIABLES),
        }
    if method == "pairwise":  # duoT5
        return fields | {
            "kind": "pick",
            "labels": ["true", "false"],
            "user": convert_section("body", _PAIRWISE_VARIABLES),
        }
    if method not in ("singleturn_listwise", "listwise"):
        raise ValueError(
            f"method={method!r} is unsupported: llmrank sends one message, and supports "
            "singleturn_listwise, pointwise and pairwise"
        )
    passage_loop = (
        "{% for passage in passages %}"
        + convert_section("body", _PASSAGE_VARIABLES)
        + "{% endfor %}"
    )
    fields["user"] = (
        convert_section("prefix", _LISTWISE_VARIABLES)
        + passage_loop
        + convert_section("suffix", _LISTWISE_VARIABLES)
    )
    # A FIRST model labels passages with letters, and is read from its first token's logits.
    if "A-Z" in str(sections.get("output_extraction_regex")):
        return fields | {"kind": "pick", "letters": True, "lead_in": "["}
    return fields | {"kind": "order", "whole": True}


def _convert_to_jinja(name: str, section: str, variables: Mapping[str, str]) -> str:
    pieces = []
    for literal_text, placeholder, _, _ in Formatter().parse(section):
        if placeholder is not None and placeholder not in variables:
            raise ValueError(f"{name} has {{{placeholder}}}, and may have {', '.join(variables)}")
        pieces += [
            _quote_literal(literal_text),
            "{{ " + variables[placeholder] + " }}" if placeholder else "",
        ]
    return "".join(pieces)


def _quote_literal(literal_text: str) -> str:
    return "{{ " + json.dumps(literal_text, ensure_ascii=False) + " }}" if literal_text else ""
