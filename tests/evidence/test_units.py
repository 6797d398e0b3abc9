"""How a document is split into units."""

import pytest

from llmrank.evidence.sentences import MAX_SENTENCE_CHARACTERS
from llmrank.evidence.spans import join_spans
from llmrank.evidence.units import split_units
from tests.evidence.samples import CODE


def split_texts(text):
    return [text[slice(*unit.span)] for unit in split_units(text, (0, len(text)))]


def get_last_context(text):
    return [text[slice(*span)] for span in split_units(text, (0, len(text)))[-1].context]


@pytest.mark.parametrize(
    ("separator", "expected"),
    [
        (" ", ["Héllo 😀 wörld.", "Dr. Smith paid 3.5 euros, e.g. in coins.", "Bye."]),
        ("\r\n", ["A line that is\r\nWrapped here.", "Next one."]),
        ("\r\r", ["No period", "Next paragraph"]),
        ("\n", ["- One. Two.\n  - nested", "- Three\n  wrapped"]),
        ("\n", ["• One. Two.", "• Three"]),
        ("\n", ["name: Ann", "city: Oslo"]),
        ("\n", ["| a. B | c |", "| d | e |"]),
        ("\n\n", ["Text.", CODE, "More."]),
        ("\n\n", ["Text.", "    x = 1. Y\n\n    y = 2", "More."]),
        ("", ["今天很好。", "明天呢？", "不知道。"]),
    ],
)
def test_units_have_expected_boundaries(separator, expected):
    assert split_texts(separator.join(expected)) == expected


def test_indented_prose_is_split_into_sentences():
    assert split_texts("\tFirst sentence. Second one.") == ["First sentence.", "Second one."]


def test_sentences_are_whole_across_segmenter_windows():
    sentences = [f"Sentence número {index} is here." for index in range(500)]
    assert split_texts(" ".join(sentences)) == sentences


def test_text_without_punctuation_is_split_between_words():
    pieces = split_texts("word " * 1000)
    assert max(map(len, pieces)) <= MAX_SENTENCE_CHARACTERS
    assert " ".join(pieces).split() == ["word"] * 1000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cats purr. Ann was born. In 1903 she won.", ["Ann was born."]),
        ("Ann was born. She left. She read. She won.", ["Ann was born.", "She read."]),
        ("Ann was born. Bob won.", []),
        ("长城在北方。它很长。", ["长城在北方。"]),
        ("Die Brücke ist alt. Sie ist lang.", ["Die Brücke ist alt."]),
        ("Ann was born.\n\n# Title\n\nIt rains.", ["# Title"]),
        ("Intro. Run this.\n\n```\nx\n```", ["Run this."]),
        ("The formats are:\n\n- a\n- b", ["The formats are:"]),
        ("Unrelated.\n\n- a\n- b", []),
        ("get weather: Get a forecast.\n- city", ["get weather: Get a forecast."]),
        ("# T\n\nLimits:\n\n|a|b|\n|-|-|\n|1|2|\n|3|4|", ["|a|b|\n|-|-|", "Limits:", "# T"]),
    ],
)
def test_unit_has_expected_context(text, expected):
    assert get_last_context(text) == expected


@pytest.mark.parametrize("separator", [" ", "\n", "\n\n"])
def test_separator_repeats_line_breaks_of_omitted_text(separator):
    text = f"A. B.{separator}C."
    assert join_spans(text, [(0, 2), (len(text) - 2, len(text))]) == f"A.{separator}C."
