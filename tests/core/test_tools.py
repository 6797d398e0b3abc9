"""Tool definitions as documents."""

import json
from enum import Enum
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmrank import InputError, Retriever, read_queries, rerank_file
from llmrank.core.documents import convert_documents
from llmrank.core.tools import MAX_PARAMETER_COUNT, Tool
from llmrank.files.texts import read_corpus
from tests.helpers import make_mock_reranker

SCHEMA = {
    "type": "object",
    "properties": {
        "cityName": {"type": "string", "description": "The city,\n  such as Oslo."},
        "unit": {"enum": ["celsius", "fahrenheit"]},
    },
}
FUNCTION = {"name": "get_weather", "description": "Get the forecast."}
EXPECTED_TEXT = """get weather: Get the forecast.
- city name: The city, such as Oslo.
- unit: (celsius, fahrenheit)"""
DEFINITIONS = {
    "chat completions": {"type": "function", "function": FUNCTION | {"parameters": SCHEMA}},
    "responses": {"type": "function", **FUNCTION, "parameters": SCHEMA, "strict": True},
    "bare function": FUNCTION | {"parameters": SCHEMA},
    "anthropic": FUNCTION | {"input_schema": SCHEMA},
    "mcp": FUNCTION | {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
}


def convert_item(item, fields=None):
    return convert_documents([item], fields)[0]


def read_corpus_record(record):
    return next(read_corpus([record]))


@pytest.mark.parametrize("convert", [convert_item, read_corpus_record])
@pytest.mark.parametrize("definition", DEFINITIONS.values(), ids=DEFINITIONS)
def test_every_format_gives_the_same_document(definition, convert):
    document = convert(definition)
    assert document.passage == EXPECTED_TEXT
    assert document.is_tool
    assert document.id == "get_weather"


def test_mcp_tool_object_equals_its_json():
    types = pytest.importorskip("mcp_types")
    tool = types.Tool(**FUNCTION, title="Forecast", input_schema=SCHEMA)
    assert convert_item(tool).passage == f"Forecast: {EXPECTED_TEXT}"
    for by_alias in (True, False):
        assert (
            convert_item(tool.model_dump(by_alias=by_alias)).passage == convert_item(tool).passage
        )


def test_langchain_tool_omits_injected_arguments():
    tools = pytest.importorskip("langchain_core.tools")
    unit_type = Enum("Unit", {"C": "celsius", "F": "fahrenheit"})

    @tools.tool
    def get_weather(unit: unit_type | None, user_id: Annotated[str, tools.InjectedToolArg]):
        """Get the forecast."""

    document = convert_item(get_weather)
    assert document.passage == "get weather: Get the forecast.\n- unit: (celsius, fahrenheit)"
    assert document.id == "get_weather"


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("getHTTPStatus", "get http status"),
        ("listURLs", "list urls"),
        ("mcp__github__create-issue", "mcp github create issue"),
        ("Events_3.FindEvents", "events 3 find events"),
        ("_", "_"),
    ],
)
def test_tool_without_description_is_its_name_in_words(name, expected_text):
    assert convert_item({"type": "function", "function": {"name": name}}).text == expected_text


@pytest.mark.parametrize(
    ("definition", "expected_id", "expected_word"),
    [
        ({"type": "web_search"}, "web_search", "news"),
        ({"type": "shell"}, "shell", "terminal"),
        ({"type": "code_interpreter", "container": {"type": "auto"}}, "code_interpreter", "Python"),
        ({"type": "text_editor_20250728", "name": "str_replace"}, "str_replace", "edit"),
        ({"type": "future_20990101", "name": "read_minds", "max_uses": 1}, "read_minds", "minds"),
        ({"type": "mcp", "server_label": "dice", "server_description": "Rolls."}, "dice", "Rolls"),
        ({"type": "custom", "custom": {"name": "sql", "description": "Query."}}, "sql", "Query"),
        ({"type": "function", "function": {"name": "ping", "owner": "ops"}}, "ping", "ping"),
    ],
)
def test_tool_without_schema_is_recognized(definition, expected_id, expected_word):
    document = convert_item(definition)
    assert document.id == expected_id
    assert expected_word in document.text


@pytest.mark.parametrize(
    "extra_fields",
    [{}, {"parameters": {"color": "red"}}, {"type": "custom", "price": 3}, {"type": "computer"}],
)
def test_ordinary_record_is_not_a_tool(extra_fields):
    record = {"name": "Blue mug", "description": "Holds tea.", **extra_fields}
    with pytest.raises(InputError, match="name what to read with `fields`"):
        convert_item(record)
    assert read_corpus_record(record).text == "Holds tea."
    assert not read_corpus_record(record).is_tool
    assert not convert_item(record, ["name"]).is_tool


@pytest.mark.parametrize("convert", [convert_item, read_corpus_record])
def test_explicit_text_and_id_take_precedence(convert):
    assert convert(DEFINITIONS["mcp"] | {"text": "Mine."}).passage == "Mine."
    assert convert(DEFINITIONS["mcp"] | {"id": "t7"}).id == "t7"


def test_fields_replace_the_rendering_and_keep_the_id():
    document = convert_item(DEFINITIONS["mcp"], ["description"])
    assert document.passage == "description: Get the forecast."
    assert document.is_tool
    assert document.id == "get_weather"


def test_recursive_schema_lists_each_parameter_once():
    node = {"properties": {"label": {}, "children": {"items": {"$ref": "#/$defs/Node"}}}}
    node["properties"]["parent"] = node
    schema = {"$ref": "#/$defs/Node", "$defs": {"Node": node}}
    assert Tool("add", "", schema).render_text() == "add\n- label\n- children\n- parent"


def test_huge_schema_keeps_top_level_parameters_first():
    nested = {"properties": {f"p{index}": {"description": "x" * 9999} for index in range(1000)}}
    lines = Tool("f", "", {"properties": {"options": nested, "url": {}}}).render_text().split("\n")
    assert lines[:3] == ["f", "- options", "- url"]
    assert len(lines) == 1 + MAX_PARAMETER_COUNT
    assert max(map(len, lines)) == 202


@given(
    st.recursive(
        st.sampled_from([None, True, 1, "", "a\nb", "#/properties/items"]),
        lambda children: (
            st.lists(children, max_size=3)
            | st.dictionaries(
                st.sampled_from(["properties", "items", "$ref", "anyOf", "enum", "description"]),
                children,
            )
        ),
        max_leaves=12,
    )
)
def test_malformed_schema_renders_one_line_for_each_parameter(schema):
    header, *lines = Tool("f", "Does it.", {"properties": {"p": schema}}).render_text().split("\n")
    assert header == "f: Does it."
    assert all(line.startswith("- ") for line in lines)


def test_mixed_list_returns_the_callers_objects(provider):
    items = ["worth 1", {"name": "a", "description": "worth 3", "input_schema": {}}]
    items.append({"id": 7, "text": "worth 2"})
    ranking = make_mock_reranker(provider).rerank("q", items)
    assert [hit.id for hit in ranking] == ["a", 7, None]
    assert ranking[0].document is items[1]


def test_candidates_file_holds_tools(tmp_path):
    record = {"query": "q", "candidates": [DEFINITIONS["chat completions"], {"type": "web_search"}]}
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    [query] = read_queries(tmp_path / "in.jsonl")
    assert [document.id for document in query.documents] == ["get_weather", "web_search"]


def test_tools_stay_tools_through_retrieval_and_saved_output(provider, tmp_path):
    pytest.importorskip("bm25s")
    tools = [{"type": "function", "name": f"worth_{relevance}"} for relevance in (1, 2)]
    queries = Retriever([*tools, {"id": "note", "text": "worth 0"}]).search_many(["worth"])
    rerank_file(make_mock_reranker(provider), queries, tmp_path / "out.jsonl")
    [query] = read_queries(tmp_path / "out.jsonl")
    assert [document.is_tool for document in query.documents] == [True, True, False]
