"""A mock server on loopback for the APIs of OpenAI, Azure and Anthropic, including batches.

`MockProviderServer(answer)` calls `answer(prompt)` for every completion. `answer` returns the
reply's text, a `MockResponse`, a `MockError` or a raw JSON body, and may be a coroutine function.
A request's JSON schema is validated as the provider does, and is counted as input tokens.
"""

import asyncio
import inspect
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

# From pydantic-ai's profiles/openai.py, and the Anthropic SDK's lib/_parse/_transform.py.
OPENAI_UNSUPPORTED_KEYWORDS = {
    *("patternProperties", "unevaluatedProperties", "propertyNames", "minProperties"),
    *("maxProperties", "unevaluatedItems", "contains", "minContains", "maxContains"),
    *("uniqueItems", "oneOf", "allOf", "not"),
}
BOUND_KEYWORDS = {"minimum", "maximum", "minItems", "maxItems"}  # fine-tuned models reject these
ANTHROPIC_SUPPORTED_KEYWORDS = {
    *("type", "enum", "const", "anyOf", "allOf", "$ref", "$defs", "title", "description"),
    *("properties", "required", "additionalProperties", "items", "minItems", "format"),
}


def count_tokens(text: str) -> int:
    """Count mock tokens in `text`: up to six word characters, or a run of punctuation."""
    return len(re.findall(r"\w{1,6}|[^\w\s]+", text))


def dump_json(value: object) -> str:
    """Return `value` as compact JSON."""
    return json.dumps(value, separators=(",", ":"))


@dataclass
class ReceivedPrompt:
    """A completion request, with the passages and the answer format parsed from its text."""

    body: dict[str, Any]
    headers: dict[str, str] = field(default_factory=dict)
    path: str = ""

    def __post_init__(self) -> None:
        message_texts = [message["content"] for message in self.body.get("messages", [])]
        self.text = "\n".join(
            [self.body.get("system", ""), self.body.get("input", ""), *message_texts]
        )
        labeled_passages = re.findall(
            r"^\[(\d+|[A-Z])\] ?(.*(?:\n    .*)*)", self.text, re.MULTILINE
        )
        self.labels = [label for label, _ in labeled_passages]
        passage_texts = [text for _, text in labeled_passages] or re.findall(
            "Passage: (.*(?:\n    .*)*)", self.text
        )
        self.passages = [text.replace("\n    ", "\n") for text in passage_texts]
        count_match = re.search(r"(?:List the top|JSON object of at most) (\d+)", self.text)
        self.keep = 1 if "Which one passage" in self.text else count_match and int(count_match[1])
        self.expects_grades = "JSON object" in self.text
        grade_match = re.search(r"Leave out grades below (\d)", self.text)
        self.min_grade = int(grade_match[1]) if grade_match else 0
        self.is_anthropic = bool(re.search("/messages|/invoke|rawPredict", self.path))
        output_format = self.body.get("output_config", {}).get("format")
        output_format = output_format or self.body.get("response_format", {}).get("json_schema")
        self.schema = output_format["schema"] if output_format else None

    def count_input_tokens(self) -> int:
        """Count the tokens of the messages and the schema, which hosted APIs bill as input."""
        return count_tokens(self.text) + (
            count_tokens(dump_json(self.schema)) if self.schema else 0
        )

    def format_ranking(self, order: list[int], grades: list[int] | None = None) -> str:
        """Return `order` in the schema's shape, or else in the format that the text requests.

        `grades` are indexed by prompt position.
        """
        grade_by_index = dict(enumerate(grades or ())) or {
            index: 9 - 10 * rank // len(order) for rank, index in enumerate(order)
        }
        listed_indices = order[: self.keep]
        if self.expects_grades:
            listed_indices = [
                index for index in listed_indices if grade_by_index[index] >= self.min_grade
            ]
        labels = [self.labels[index] for index in listed_indices]
        if self.schema:
            return dump_json(self._fill_schema(self.schema, listed_indices, grade_by_index))
        if self.expects_grades:
            return dump_json(
                {self.labels[index]: grade_by_index[index] for index in listed_indices}
            )
        if "JSON list" in self.text:
            return f"[{','.join(labels)}]"
        return " > ".join(f"[{label}]" for label in labels)

    def format_label(self, label: str) -> str:
        """Return `label`, such as "Yes", in the schema's shape if the request has a schema."""
        if not self.schema:
            return label
        return dump_json(dict.fromkeys(self.schema.get("properties", ()), label) or label)

    def _fill_schema(
        self, schema: dict[str, Any], indices: list[int], grades: dict[int, int]
    ) -> Any:
        """Like llama.cpp's grammar, emit every property in the schema's order."""
        if schema["type"] == "array":
            listed_indices = indices[: schema.get("maxItems")]
            return [self._fill_schema(schema["items"], [index], grades) for index in listed_indices]
        if schema["type"] != "object":
            label = self.labels[indices[0]]
            return int(label) if schema["type"] == "integer" else label
        values = {}
        for name, child in schema["properties"].items():
            if name == "grade" or name in self.labels:
                values[name] = grades[indices[0] if name == "grade" else self.labels.index(name)]
            else:
                values[name] = self._fill_schema(child, indices, grades)
        return values


@dataclass
class MockResponse:
    """A successful completion. `input_tokens` overrides the reported token count."""

    text: str | None
    finish: str = "stop"
    refusal: str | None = None
    logprobs: dict[str, float] | None = None  # of the first token's alternatives
    input_tokens: int | None = None


@dataclass
class MockError:
    """An error response. Status 0 aborts the connection, or in a batch expires the request."""

    status: int
    message: str = "it failed"
    error: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None  # replaces the whole body, for a server with another error format


class MockProviderServer:
    """The server, as a context manager. With `keep_prompts`, `prompts` records each request."""

    def __init__(
        self, answer: Callable[[ReceivedPrompt], Any], keep_prompts: bool = True, port: int = 0
    ) -> None:
        self.answer, self.keep_prompts, self._port = answer, keep_prompts, port
        self.prompts: list[ReceivedPrompt] = []
        self.batches: dict[str, dict[str, Any]] = {}
        self.static_responses: dict[str, Any] = {}  # by path, such as a server's settings
        self.max_batch_tokens = 10**12  # the maximum tokens in an OpenAI batch
        self.hold_batches = False  # while true, no batch completes
        self.on_batch: Callable[[], MockError | None] = lambda: None  # after a batch is accepted
        self.calls = self.input_tokens = self.output_tokens = 0
        self.in_flight_count = self.peak_in_flight_count = 0
        self.files: dict[str, bytes] = {}

    def __enter__(self) -> "MockProviderServer":
        app = web.Application(client_max_size=2**28)
        app.add_routes(
            [
                web.post("/v1/files", self._upload_file),
                web.get("/v1/files/{id}/content", self._download_file),
                web.post("/v1/{kind:(messages/)?}batches", self._create_batch),
                web.get("/v1/{kind:(messages/)?}batches", self._list_batches),
                web.get("/v1/{kind:(messages/)?}batches/{id}", self._get_batch),
                web.post("/{path:.*}", self._handle_completion),
                web.get("/{path:.*}", self._handle_static_path),
            ]
        )
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(
            web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        )
        self.root_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.root_url}/v1"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _handle_static_path(self, request: web.Request) -> web.Response:
        return self._build_http_response(
            request, self.static_responses.get(request.path, MockError(404))
        )

    async def _handle_completion(self, request: web.Request) -> web.Response:
        if request.path in self.static_responses:
            return await self._handle_static_path(request)
        prompt = ReceivedPrompt(await request.json(), request.headers.copy(), request.path_qs)
        self.in_flight_count += 1
        self.peak_in_flight_count = max(self.peak_in_flight_count, self.in_flight_count)
        try:
            response = await self._generate_response(prompt)
        finally:
            self.in_flight_count -= 1
        return self._build_http_response(request, response)

    def _build_http_response(self, request: web.Request, response: Any) -> web.Response:
        if not isinstance(response, MockError):
            return web.json_response(response)
        if not response.status and request.transport:
            request.transport.abort()
        return web.json_response(
            _format_error(response), status=response.status or 500, headers=response.headers
        )

    async def _generate_response(self, prompt: ReceivedPrompt) -> Any:
        self.calls += 1
        if self.keep_prompts:
            self.prompts.append(prompt)
        if prompt.schema and (schema_error := _validate_schema(prompt)):
            return schema_error
        response = self.answer(prompt)
        response = await response if inspect.isawaitable(response) else response
        if isinstance(response, MockError | dict | list):
            return response
        response = response if isinstance(response, MockResponse) else MockResponse(response)
        input_tokens = (
            prompt.count_input_tokens() if response.input_tokens is None else response.input_tokens
        )
        output_tokens = count_tokens(response.text or "")
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        format_body = (
            _format_anthropic_message if prompt.is_anthropic else _format_openai_completion
        )
        return format_body(response, input_tokens, output_tokens)

    async def _upload_file(self, request: web.Request) -> web.Response:
        form: Any = await request.post()
        return web.json_response(
            {"id": self._store_file(form["file"].file.read()), "object": "file"}
        )

    async def _download_file(self, request: web.Request) -> web.Response:
        return web.Response(body=self.files[request.match_info["id"]])

    def _store_file(self, content: bytes) -> str:
        self.files[file_id := f"file-{len(self.files)}"] = content
        return file_id

    async def _create_batch(self, request: web.Request) -> web.Response:
        body, output_rows, error_rows = await request.json(), [], []
        is_anthropic = "requests" in body
        items = body.get("requests") or [
            json.loads(line) for line in self.files[body["input_file_id"]].splitlines()
        ]
        token_count = sum(count_tokens(ReceivedPrompt(item.get("body", {})).text) for item in items)
        if token_count > self.max_batch_tokens:
            message = (
                f"Enqueued token limit reached. Limit: {self.max_batch_tokens:,} enqueued tokens."
            )
            errors = {"data": [{"code": "token_limit_exceeded", "message": message}]}
            rejected_batch = {
                "id": f"batch-{len(self.batches)}",
                "status": "failed",
                "errors": errors,
            }
            self.batches[rejected_batch["id"]] = rejected_batch | {"created_at": int(time.time())}
            return web.json_response(rejected_batch)
        format_result = (
            _format_anthropic_batch_result if is_anthropic else _format_openai_batch_result
        )
        for item in reversed(items):  # results come in no particular order
            response = await self._generate_response(
                ReceivedPrompt(item.get("params") or item["body"], path=request.path)
            )
            row = {"custom_id": item["custom_id"], **format_result(response)}
            is_error_row = isinstance(response, MockError) and not is_anthropic
            (error_rows if is_error_row else output_rows).append(json.dumps(row))
        output_file_id, error_file_id = (
            self._store_file("\n".join(rows).encode()) if rows else None
            for rows in (output_rows, error_rows)
        )
        batch: dict[str, Any] = {"id": f"batch-{len(self.batches)}"}
        if is_anthropic:
            batch["created_at"] = datetime.now(UTC).isoformat()
            batch["request_counts"] = {"processing": len(output_rows), "succeeded": 0, "errored": 0}
            batch["results_url"] = f"{self.url}/files/{output_file_id}/content"
        else:
            batch |= {"created_at": int(time.time()), "metadata": body.get("metadata")}
            batch |= {"output_file_id": output_file_id, "error_file_id": error_file_id}
        self.batches[batch["id"]] = batch
        return self._build_http_response(request, self.on_batch() or batch)

    async def _get_batch(self, request: web.Request) -> web.Response:
        status = ("in_progress",) * 2 if self.hold_batches else ("completed", "ended")
        batch = self.batches[request.match_info["id"]]
        return web.json_response({"status": status[0], "processing_status": status[1], **batch})

    async def _list_batches(self, request: web.Request) -> web.Response:
        newest_first = [] if request.query.keys() - {"limit"} else [*self.batches.values()][::-1]
        return web.json_response({"data": newest_first, "has_more": False})


def _validate_schema(prompt: ReceivedPrompt) -> MockError | None:
    """Return the error with which Anthropic, or OpenAI's strict mode, rejects `prompt.schema`."""
    model, problems = prompt.body.get("model", ""), []
    is_openai_model = re.match(r"gpt-|o\d|ft:", model) or "/openai/" in prompt.path
    if is_openai_model and prompt.schema["type"] != "object":  # self-hosted servers accept any root
        problems.append("the root must have the type 'object'")
    for node in _iter_schema_nodes(prompt.schema):
        if prompt.is_anthropic:
            keywords = node.keys() - ANTHROPIC_SUPPORTED_KEYWORDS
            keywords |= {"minItems"} if node.get("minItems", 0) > 1 else set()
        else:
            keywords = node.keys() & OPENAI_UNSUPPORTED_KEYWORDS
            keywords |= node.keys() & BOUND_KEYWORDS if model.startswith("ft:") else set()
            if node.get("properties", {}).keys() != set(node.get("required", ())):
                problems.append("'required' must include every key in 'properties'")
        problems += [f"'{keyword}' is not supported" for keyword in sorted(keywords)]
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            problems.append("'additionalProperties' must be false")
    if not problems:
        return None
    if prompt.is_anthropic:
        return MockError(400, f"output_config.format.schema: {problems[0]}")
    message = f"Invalid schema for response_format: {problems[0]}"
    return MockError(400, message, {"param": "response_format"})


def _iter_schema_nodes(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for child in filter(None, [*children, schema.get("items")]):
        yield from _iter_schema_nodes(child)


def _format_openai_completion(
    response: MockResponse, input_tokens: int, output_tokens: int
) -> dict[str, Any]:
    message = {"role": "assistant", "content": response.text, "refusal": response.refusal}
    choice: dict[str, Any] = {"index": 0, "message": message, "finish_reason": response.finish}
    if response.logprobs:
        top_logprobs = [
            {"token": token, "logprob": value} for token, value in response.logprobs.items()
        ]
        choice["logprobs"] = {
            "content": [
                {
                    **max(top_logprobs, key=lambda entry: entry["logprob"]),
                    "top_logprobs": top_logprobs,
                }
            ]
        }
    usage = {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    metadata = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": "loopback"}
    return {**metadata, "choices": [choice], "usage": usage}


def _format_anthropic_message(
    response: MockResponse, input_tokens: int, output_tokens: int
) -> dict[str, Any]:
    thinking_block = {"type": "thinking", "thinking": "[1] > [2], perhaps", "signature": ""}
    return {
        "id": "msg_0",
        "type": "message",
        "role": "assistant",
        "content": [thinking_block]
        + ([{"type": "text", "text": response.text}] if response.text else []),
        "stop_reason": {"stop": "end_turn", "length": "max_tokens"}.get(
            response.finish, response.finish
        ),
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    }


def _format_error(error: MockError) -> dict[str, Any]:
    if error.body is not None:
        return error.body
    error_type = "invalid_request_error" if error.status == 400 else "api_error"
    return {"type": "error", "error": {"type": error_type, "message": error.message, **error.error}}


def _format_openai_batch_result(response: Any) -> dict[str, Any]:
    if not isinstance(response, MockError):
        return {"response": {"status_code": 200, "body": response}, "error": None}
    if not response.status:
        return {"response": None, "error": {"code": "batch_expired", "message": "expired"}}
    return {
        "response": {"status_code": response.status, "body": _format_error(response)},
        "error": None,
    }


def _format_anthropic_batch_result(response: Any) -> dict[str, Any]:
    if not isinstance(response, MockError):
        return {"result": {"type": "succeeded", "message": response}}
    return {
        "result": {"type": "errored", "error": _format_error(response)}
        if response.status
        else {"type": "expired"}
    }
