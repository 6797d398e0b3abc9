"""RankLLM's YAML files as prompts."""

import pytest

from llmrank import InputError
from llmrank.judges.templates import Passage, load_template

LISTWISE_YAML = """\
method: "singleturn_listwise"
system_message: "You sort {{ things }}."
prefix: |
  Sort {num} texts, {{% as if %}} for "{query}".
body: |
  [{rank}] {candidate}
suffix: |-
  Of {psg_ids}: {query}
output_extraction_regex: r"\\[(\\d+)\\]"
"""
PASSAGES = [Passage("1", "One\n  {{ query }}"), Passage("2", "Två")]


def load_yaml_template(tmp_path, text, name="prompt.yaml"):
    (tmp_path / name).write_bytes(text.encode())
    return load_template(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "name"),
    [(LISTWISE_YAML, "a.yaml"), ("\ufeff\n" + LISTWISE_YAML.replace("\n", "\r\n"), "A.YML")],
)
def test_listwise_prompt_renders_as_in_rankllm(tmp_path, text, name):
    template = load_yaml_template(tmp_path, text, name)
    assert template.kind == "order"
    assert template.whole is True
    system, user = template.render("why", PASSAGES)
    assert system == "You sort {{ things }}."
    assert user == (
        'Sort 2 texts, {% as if %} for "why".\n[1] One {{ query }}\n[2] Två\n'
        "Of [PASSAGE1, PASSAGE2]: why"
    )


def test_lettered_prompt_becomes_pick_template(tmp_path):
    template = load_yaml_template(tmp_path, LISTWISE_YAML.replace("\\d+", "[A-Z]"))
    assert template.kind == "pick"
    assert template.lead_in == "["
    assert template.answer_format.get_passage_labels(template, 3) == ["A", "B", "C"]


def test_pointwise_and_pairwise_prompts_use_true_false_labels(tmp_path):
    pointwise = load_yaml_template(
        tmp_path, 'method: pointwise\nbody: "Q: {query} D: {doc_content} R: "'
    )
    assert pointwise.labels == ["false", "true"]
    assert pointwise.render("q", PASSAGES[1:])[1] == "Q: q D: Två R:"
    pairwise = load_yaml_template(tmp_path, 'method: pairwise\nbody: "{query}: {doc2} or {doc1}"')
    assert pairwise.answer_format.get_passage_labels(pairwise, 2) == ["true", "false"]
    assert pairwise.render("q", PASSAGES)[1] == "q: Två or One {{ query }}"
    with pytest.raises(InputError, match="compares 2 passages, not 4"):
        pairwise.answer_format.get_passage_labels(pairwise, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has a `method`"),
        ("method: [", "line 1"),
        ("method: multiturn_listwise", "sends one message"),
        ("method: pointwise\nbody: 3", "body must be a string"),
        ("method: pointwise\nbody: '{query} {score}'", "body has {score}"),
        ("method: pointwise\nbody: '{query}'", "never shows the passages"),
    ],
)
def test_load_template_rejects_unsupported_prompt(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"(?s)prompt.yaml.*{cause}"):
        load_yaml_template(tmp_path, text)
