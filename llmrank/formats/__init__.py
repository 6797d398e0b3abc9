"""One `AnswerFormat` for each kind of judgment.

A kind is the string in a template's `kind`, a strategy's `asks` and a question's `asks`. Other
packages look its format up here, and never branch on the string.
"""

from llmrank.core.errors import InputError
from llmrank.core.operations import Request
from llmrank.formats.base import AnswerFormat
from llmrank.formats.grammars import GradesGrammar, OrderGrammar
from llmrank.formats.labels import GradeFormat, PickFormat, PointwiseFormat
from llmrank.formats.lists import GradesFormat, OrderFormat
from llmrank.formats.text import TextFormat

TEXT_FORMAT = TextFormat(default_method=None, is_single_passage=True)
FORMATS: dict[str, AnswerFormat] = {
    "order": OrderFormat(
        "heats", is_comparison=True, estimates_relevance=False, grammar_class=OrderGrammar
    ),
    "pick": PickFormat(
        "swiss", is_comparison=True, estimates_relevance=False, has_styled_prompts=True
    ),
    "grades": GradesFormat(
        "graded",
        is_comparison=True,
        follow_up_prompts={"order": "final"},
        grammar_class=GradesGrammar,
    ),
    "yes-no": PointwiseFormat("yes-no", is_single_passage=True, has_styled_prompts=True),
    "grade": GradeFormat("grade", is_single_passage=True),
    "decisions": GradeFormat("decisions", uses_decisions_api=True),
    "text": TEXT_FORMAT,
}


def get_format(kind: str) -> AnswerFormat:
    """Return the format of `kind`, or raise `InputError` if there is none."""
    if kind not in FORMATS:
        raise InputError(f"the kind of judgment must be one of {', '.join(FORMATS)}, not {kind!r}")
    return FORMATS[kind]


def get_request_format(request: Request) -> AnswerFormat:
    """Return the format that supplies the grammar and synthetic reply of `request`.

    A request does not record its kind. The kinds that are answered with a label share both,
    so "pick" represents them.
    """
    if request.labels:
        return FORMATS["pick"]
    if request.grades:
        return FORMATS["grades"]
    return FORMATS["order"] if request.permutation else TEXT_FORMAT
