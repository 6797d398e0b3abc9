"""Every field that `fields` names is read, and a name that no document has is reported."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from langchain_core.documents import Document

from llmrank import InputError, Reranker
from tests.helpers import make_mock_reranker


@pytest.fixture
def render(provider):
    """A function that returns the passage that an LLM reads of a document with `fields`."""

    def render_passage(document, fields):
        provider.answer = lambda prompt: prompt.format_ranking([0, 1])
        make_mock_reranker(provider).rerank("q", [document, document], fields=fields)
        return provider.prompts[-1].passages[0]

    return render_passage


@dataclass
class Product:
    name: str
    metadata: dict


def nest_value(value, depth, wrap):
    for _ in range(depth):
        value = wrap(value)
    return value


def test_optional_field_that_no_document_has_is_skipped(render):
    assert render({"name": "tent"}, ["name", "discount"]) == "name: tent"


def test_misspelt_field_is_logged_with_nearest_name(render, caplog):
    render({"_source": {"name": "tent", "price": 5}}, ["_source.name", "_source.prcie"])
    assert "'_source.prcie': the nearest one is '_source.price'" in caplog.text


def test_missing_field_is_logged_once_per_reranker(provider, caplog):
    reranker = make_mock_reranker(provider, fields=["name", "discount"])
    reranker.rerank_many([("q", [{"name": "worth 1"}, {"name": "worth 2"}])] * 2)
    assert caplog.text.count("discount") == 1


@pytest.mark.parametrize("fields", [["nmae"], ["nmae", "note"]])
def test_fields_that_read_nothing_raise(render, fields):
    with pytest.raises(InputError, match="'nmae': the nearest one is 'name'"):
        render({"name": "tent", "note": None}, fields)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["_source.t", "_highlight.t"], "_source.t: a\n_highlight.t: b"),
        (["t", "_source.t"], "t: c\n_source.t: a"),
        (["_source.text", "text"], "_source.text: d\ntext: e"),
        (["_source.t", "_source.t"], "t: a"),
    ],
)
def test_fields_with_same_last_name_are_all_read(render, fields, expected):
    hit = {"_source": {"t": "a", "text": "d"}, "_highlight": {"t": ["b"]}, "t": "c", "text": "e"}
    assert render(hit, fields) == expected


@pytest.mark.parametrize("name", ["type", "id", "json", "copy"])
def test_metadata_precedes_framework_attribute(render, name):
    document = Document("body", id="d1", metadata={name: "faq"})
    assert render(document, ["page_content", name]) == f"page_content: body\n{name}: faq"


def test_framework_class_name_is_no_field(render):
    assert render(Document("body"), ["page_content", "type"]) == "page_content: body"


def test_own_attribute_precedes_metadata_in_object_without_text(render):
    assert render(Product("tent", {"name": "other"}), ["name"]) == "name: tent"


@pytest.mark.parametrize(
    ("document", "path", "expected"),
    [
        ({"a.b": {"c": 1}}, "a.b.c", "1"),
        ({"a": {"b.c": 1, "b": {"c": 2}}}, "a.b.c", "1"),
        ({"a": [{"b": 1}, {}, {"b": 2}]}, "a.b", "1, 2"),
        ({"a": [[1, 2], [3, 4]]}, "a.1", "3, 4"),
        ({"page_content": "body", "metadata": {"a": 1}}, "a", "1"),
        ({"content": "body", "meta": {"a": 1}}, "a", "1"),
        ({"a": ({"b": 1}, {"b": 2})}, "a.b", "1, 2"),
        ({"a": np.array([{"b": 1}, {"b": 2}])}, "a.b", "1, 2"),
    ],
)
def test_path_reads_dotted_keys_lists_and_metadata(render, document, path, expected):
    assert render(document, [path]) == f"{path}: {expected}"


def test_object_is_rendered_as_json(render):
    value = {"é": [1, 2.5, {"b": None}, ()], 3: {True: 'a "b"', None: {}}}
    assert render({"a": value}, ["a"]) == f"a: {json.dumps(value, ensure_ascii=False)}"


def test_lookups_do_not_grow_with_field_count(render):
    lookup_counts = Counter()

    class Variant(dict):
        def __contains__(self, key):
            lookup_counts[id(self)] += 1
            return super().__contains__(key)

        def keys(self):
            lookup_counts[id(self)] += 1
            return super().keys()

    document = {"variants": [Variant(f0=index) for index in range(3)]}
    render(document, [f"variants.f{index}" for index in range(100)])
    assert max(lookup_counts.values()) < 10


@pytest.mark.parametrize("path", ["a", "a.b"])
@pytest.mark.parametrize("depth", [100, 5000])
def test_deeply_nested_list_raises(render, path, depth):
    with pytest.raises(InputError, match="document 0: `fields` .* 64 levels"):
        render({"a": nest_value("x", depth, lambda value: [value])}, [path])


def test_cyclic_mapping_raises(render):
    document = {}
    document["a"] = document
    with pytest.raises(InputError, match="64 levels"):
        render(document, ["a"])


@pytest.mark.parametrize("fields", [[f"f{index}" for index in range(1001)], ["a" + ".a" * 16]])
def test_constructor_limits_field_count_and_path_length(fields):
    with pytest.raises(InputError, match="fields.* more than"):
        Reranker("openai:m", fields=fields)
