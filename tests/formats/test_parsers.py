"""The parsers of rankings, grades and labels."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmrank.core.errors import ResponseParseError
from llmrank.core.operations import Reply
from llmrank.formats.label_parser import parse_label
from llmrank.formats.list_parser import parse_listing
from llmrank.formats.lists import rank_listed_items


def parse_grades(reply, labels, keep_count):
    """Return the grade of each id that `reply` lists, and the number of dropped entries."""
    listing = parse_listing(Reply(reply), labels, keep_count, prompt="")
    grades = rank_listed_items(listing, range(1, len(labels) + 1))
    return grades, len(listing.ids) - len(grades)


def make_labels(count):
    return [str(index + 1) for index in range(count)]


def parse_ids(reply, passage_count=3):
    grades, dropped_count = parse_grades(reply, make_labels(passage_count), passage_count)
    return list(grades), dropped_count + passage_count - len(grades)


@pytest.mark.parametrize(
    "reply",
    [
        "[2] > [1] > [3]",
        "Here are the 3 passages: [2] > [1] > [3]. Overall [2] wins.",
        "<think>[3] is weak</think>[2] > [1] > [3]",
        "[3] > [1] > [2], I first thought</think>\n[2] > [1] > [3]",
        "［２］ ＞ ［１］ ＞ ［３］",
        "【2】>【1】>【3】",
        "[2, 1, 3]",
        '```json\n{"ranking": ["2", "1", "3"]}\n```',
        "2 > 1 > 3.",
        "2, 1, 3",
        "[2] > [1] > [3] because it answers.",
        "[2], [1], [3]",
        "Ranking: [2] [1] [3]",
        "**[2]** > **[1]** > **[3]**",
        "2] > [1] > [3]",
        "2 > [1] > [3]",
        "100% sure. [2] > [1] > [3]",
        "1. [2] 2. [1] 3. [3]",
        "1. [2] since it has 3 facts\n2. [1] comes close\n3. [3] is off topic",
        "1. Passage 2\n2. Passage 1\n3. Passage 3",
        "1. 2\n2. 1\n3. 3",
        "Passage 2 > Passage 1 > Passage 3",
        "[1] > [2] > [3]\nOn second thought:\n[2] > [1] > [3]",
        "[2] > [1] > [3]\n[2] has the answer.",
        "[1] is fair and [3] is not, so [2] > [1] > [3]",
    ],
)
def test_parse_ranking_accepts_syntax_variants(reply):
    assert parse_ids(reply) == ([2, 1, 3], 0)


@pytest.mark.parametrize(
    ("reply", "passage_count", "expected_ids", "expected_repair_count"),
    [
        ("[0] > [2] > [7]", 3, [2], 4),
        ("[3]", 3, [3], 2),
        ("Passage [3] is the best.", 3, [3], 2),
        ("[2] > [2] > [1] > [3]", 3, [2, 1, 3], 1),
        ("[12] > [1]", 12, [12, 1], 10),
        ("[2] > [3] > [1", 12, [2, 3], 10),
        ("1. [3] > 2. [2] > 3", 3, [3, 2], 1),
    ],
)
def test_parse_ranking_counts_repairs(reply, passage_count, expected_ids, expected_repair_count):
    ids, repair_count = parse_ids(reply, passage_count)
    assert ids == expected_ids
    assert repair_count == expected_repair_count


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Nothing here fits, sorry.",
        "<think>[2] > [1] > [3]",
        "3 passages are provided.",
        "None of [1], [2], [3] answers the query.",
        "I cannot rank passages [1] to [3].",
        "Passage [2] is not the best.",
        "[1] The first passage, echoed.\n[2] And the second.",
        "[] > []",
        "[7] > [8]",
        "[" + "9" * 5000 + "]",
    ],
)
def test_parse_ranking_rejects_reply_without_ranking(reply):
    with pytest.raises(ResponseParseError):
        parse_ids(reply)


@pytest.mark.parametrize("reply", ["B", "[B]", "(B)", "Passage B", "[B] is the best."])
def test_parse_ranking_accepts_letter_labels(reply):
    assert parse_grades(reply, "ABC", 1) == ({2: 0}, 0)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Yes", 1),
        ("**no**", 0),
        ("Yes, it does.", 1),
        ("Answer: No", 0),
        ("<think>no</think>yes", 1),
    ],
)
def test_parse_label_finds_label(reply, label):
    assert parse_label(reply, ["No", "Yes"]) == label


@pytest.mark.parametrize("reply", ["Nothing", "No idea", "strong", "6", "2.5", "3 passages", "0-3"])
def test_parse_label_rejects_reply_without_label(reply):
    with pytest.raises(ResponseParseError):
        parse_label(reply, ["No", "Yes", "0", "1", "2", "3"])


@given(st.permutations(range(1, 21)), st.sampled_from([" > ", ">", ", ", "\n", " "]))
def test_parse_ranking_round_trips_any_permutation(order, separator):
    assert parse_ids(separator.join(f"[{passage_id}]" for passage_id in order), 20) == (order, 0)


FRAGMENTS = [*"[]<>,.:\n -%123A٣²", "10", "think>", "</", "Passage ", "best"]


@settings(max_examples=1500)
@given(st.one_of(st.text(), st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)))
def test_parse_ranking_returns_valid_ids_or_raises(reply):
    with suppress(ResponseParseError):
        order, _ = parse_ids(reply)
        assert len(set(order)) == len(order)
        assert set(order) <= {1, 2, 3}


@pytest.mark.parametrize(
    "reply",
    [
        '{"3":9,"1":4}',
        '{"grades": [\n  {"id": 3, "grade": 9}\n]}\n',
        "[3] > [1]",
        "[3,1,2]",
        '{"ranking": [3, 1]}',
        '{"answer": "3"}',
    ],
)
def test_requested_syntax_needs_no_lenient_parser(monkeypatch, reply):
    monkeypatch.delattr("llmrank.formats.list_parser._parse_leniently")
    assert parse_ids(reply)[0][0] == 3


def test_parse_ranking_starts_no_list_inside_another():
    """Starting one at each of these lines would lose the first id, and take quadratic time."""
    with pytest.raises(ResponseParseError):
        parse_ids("x 3,\n2,\n1")


def read_recorded_replies(data, name):
    lines = (data / "dl19" / "replies" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line)["reply"] for line in lines]


@pytest.mark.parametrize(
    "name", ["rankvicuna", "rankvicuna-no-first-bracket", "early-checkpoint", "vicuna-7b"]
)
def test_parse_ranking_matches_recorded_replies(data, name):
    for reply in read_recorded_replies(data, name):
        ids = [int(passage_id) for passage_id in re.findall(r"^\d+(?= >)|\d+(?=\])", reply)]
        expected = [passage_id for passage_id in dict.fromkeys(ids) if 1 <= passage_id <= 20]
        if expected:
            assert parse_ids(reply, 20) == (expected, len(ids) + 20 - 2 * len(expected))
        else:
            with pytest.raises(ResponseParseError):
                parse_ids(reply, 20)


def test_parse_ranking_rejects_recorded_replies_without_ranking(data):
    for reply in read_recorded_replies(data, "vicuna-13b"):
        if "[1] > [2]" not in reply:
            with pytest.raises(ResponseParseError):
                parse_ids(reply, 20)


JSON_FRAGMENTS = [
    *FRAGMENTS,
    *'{}"/=9',
    "Grade",
    " is ",
    "Yes",
    '"grade":',
    "<answer>",
    "e400",
    "sorry",
]


@settings(max_examples=1500)
@given(st.one_of(st.text(), st.lists(st.sampled_from(JSON_FRAGMENTS), max_size=30).map("".join)))
def test_grade_parsers_return_valid_grades_or_raise(reply):
    with suppress(ResponseParseError):
        grades, _ = parse_grades(reply, make_labels(3), 3)
        assert set(grades) <= {1, 2, 3}
        assert all(0 <= grade <= 1 for grade in grades.values())
    with suppress(ResponseParseError):
        assert parse_label(reply, ["0", "1", "2", "3"]) in range(4)


@given(st.dictionaries(st.integers(1, 20), st.integers(0, 9)), st.sampled_from([None, 2]))
def test_parse_grades_round_trips_any_grades(expected, indent):
    grades, repair_count = parse_grades(json.dumps(expected, indent=indent), make_labels(20), 20)
    assert {id_: round(9 * grade) for id_, grade in grades.items()} == expected
    assert repair_count == 0
    assert list(grades.values()) == sorted(grades.values(), reverse=True)
