"""However a judgment is written, the result is that judgment or a format retry, never another."""

import random

import pytest

from llmrank import Reranker
from llmrank.strategies import Outcome, Question
from tests.formats import reply_generator as generator

PASSAGES = [f"text {letter}" for letter in "abcdef"]
CASE_COUNT = 100


def draw_grades(rng):
    ids, grades = rng.sample(range(1, 7), rng.randint(1, 6)), rng.sample(range(2, 10), 6)
    judgment = dict(zip(ids, sorted(grades, reverse=True), strict=False))
    return judgment, generator.write_grades(rng, judgment)


def draw_order(rng):
    ids = rng.sample(range(1, 7), rng.randint(3, 6))
    return ids, generator.write_order(rng, ids)


def draw_pick(rng):
    id_ = rng.randint(1, 6)
    return id_, generator.write_pick(rng, id_)


def draw_yes_no(rng):
    score = rng.randrange(2)
    return score, generator.write_label(rng, ["No", "Yes"][score])


def draw_grade(rng):
    grade = rng.randrange(4)
    return grade, generator.write_label(rng, str(grade))


class AskOnce:
    """A strategy that asks one question, and records the answer."""

    def __init__(self, asks):
        self.asks, self.answer = asks, None

    def __call__(self, task):
        items = (0,) if self.asks in ("yes-no", "grade") else tuple(range(task.size))
        [self.answer] = yield [Question(items, 1 if self.asks == "pick" else len(items))]
        return Outcome(list(range(task.size)), 0)


def convert_grades(answer):
    return {i + 1: round(9 * value) for i, value in zip(answer.order, answer.values, strict=False)}


FORMATS = {
    "grades": (draw_grades, convert_grades),
    "order": (draw_order, lambda answer: [index + 1 for index in answer.order]),
    "pick": (draw_pick, lambda answer: answer.order[0] + 1),
    "yes-no": (draw_yes_no, lambda answer: answer.values[0]),
    "grade": (draw_grade, lambda answer: round(3 * answer.values[0])),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_reply_gives_its_judgment_or_a_format_retry(kind):
    (draw_judgment, convert_answer), rng = FORMATS[kind], random.Random(kind)
    strategy, replies, misread_replies, parsed_count = AskOnce(kind), [], [], 0

    async def send_reply(request):
        return replies.pop() if replies else ""

    reranker = Reranker(send_reply, method=strategy, on_error="keep", hedge=False)
    for _ in range(CASE_COUNT):
        (judgment, answer_text), (_, other_text) = draw_judgment(rng), draw_judgment(rng)
        replies[:] = [reply := generator.surround_answer(rng, answer_text, other_text)]
        strategy.answer = None
        reranker.rerank("q", PASSAGES)
        if strategy.answer:
            parsed_count += 1
            misread_replies += [reply] if convert_answer(strategy.answer) != judgment else []
    assert misread_replies == []
    assert parsed_count > CASE_COUNT / 4
