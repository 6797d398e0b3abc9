"""Fuzz the reply parsers with atheris: `python -m eval.fuzz_replies -max_total_time=600`.

For every format, a reply must raise only `ResponseParseError`, or give unique passages of the
window with values in 0..1. A reply that is repeated to 20,000 characters must take linear time.
"""

import sys
import time
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["llmrank.formats"]):
    from llmrank.core.errors import ResponseParseError
    from llmrank.core.operations import Reply, Request
    from llmrank.judges.templates import load_template
    from llmrank.strategies import Question

# Coverage does not reach inside a regular expression, so bytes from 128 up stand for syntax.
FRAGMENTS = [
    *("[1]", "[2]", "[12]", "[B]", "[", "]", " > ", ", ", "\n", " ", "1. ", "2. ", "3", "0.5", "-"),
    *('{"2":9}', '{"1":4,', '"3":0', "{", "}", '"', '"id":2,', '"grade":7', '{"grades":[', ": "),
    *(
        '{"ranking":[',
        '{"answer":"',
        '"reason":"',
        "Passage ",
        " is the best",
        " says ",
        "Yes",
        "No",
    ),
    *("<think>", "</think>", "<answer>", "Final answer: ", "Grade: ", "```json\n", ". Wait, "),
    *(" out of ", "scale of 0 to ", "２", "٣", "İ", "\ud800", "\\", " = ", "Draft: ", "true"),
]
WINDOW = Question(tuple(range(100, 112)), keep=2, requires_exact_count=False)
QUESTIONS = [
    *((load_template(name), WINDOW) for name in ("grades", "order", "pick")),
    (load_template("pick"), Question((100, 101))),
    (load_template("t5-duo"), Question((100, 101))),
    *((load_template(name), Question((100,))) for name in ("yes-no", "grade")),
]
REQUEST = Request('[1] a {"3":0}\n[2] b\nAs in {"2":9,"1":4} or [2] > [1] > [3].')
LONG_REPLY_CHARACTERS = 20_000
MAX_CPU_SECONDS = 2.0  # the slowest linear inputs take a fraction of this


def check_reply(reply: Reply) -> None:
    """Parse `reply` in every format, and raise `AssertionError` if an answer is invalid."""
    for template, question in QUESTIONS:
        started_at = time.process_time()
        with suppress(ResponseParseError):
            answer, repair_count = template.answer_format.parse_response(
                template, question, reply, REQUEST
            )
            assert len(set(answer.order)) == len(answer.order)
            assert set(answer.order) <= set(question.items)
            assert all(0 <= value <= 1 for value in answer.values)
            assert list(answer.values) == sorted(answer.values, reverse=True)
            assert repair_count >= 0
        assert time.process_time() - started_at < MAX_CPU_SECONDS, "super-linear time"


def check_input(data: bytes) -> None:
    """Check the reply that `data` encodes. Its first byte selects truncation and repetition."""
    if len(data) < 2:
        return
    pieces = [chr(byte) if byte < 128 else FRAGMENTS[byte % len(FRAGMENTS)] for byte in data[1:]]
    text = "".join(pieces)
    if sum(data) % 100 == 0:  # a hash of the input, since long replies are slow
        split = data[0] % len(pieces)
        unit = "".join(pieces[split : split + 4])
        text = "".join(
            [*pieces[:split], unit * (LONG_REPLY_CHARACTERS // len(unit)), *pieces[split + 4 :]]
        )
    check_reply(Reply(text, truncated=data[0] % 4 == 0))


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], "-max_len=48", "-len_control=0", *sys.argv[1:]], check_input)
    atheris.Fuzz()
