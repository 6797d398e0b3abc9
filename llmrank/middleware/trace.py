"""Recording of each call, in the query's trace and as an OpenTelemetry span."""

from llmrank.core.context import Call, Send
from llmrank.core.loop import get_time
from llmrank.core.operations import Reply, Request, Response
from llmrank.core.telemetry import is_telemetry_enabled, send_in_span


async def trace_call(call: Call, send: Send) -> Response:
    """Pass `call` to `send`, and write its prompt, timing and error to `call.record`."""
    record, request, started_at = call.record, call.request, get_time()
    if call.policy.trace is not None:
        call.policy.trace.append(record)
        record.started = started_at - call.policy.deadline.started_at
        record.prompt = request.prompt if isinstance(request, Request) else request.text
        record.system = request.system if isinstance(request, Request) else ""
        record.error = "the call was still in flight when the query ended"
    try:
        response = await (send_in_span(call, send) if is_telemetry_enabled() else send(call))
    except Exception as error:
        record.error = str(error)
        raise
    finally:
        record.seconds = get_time() - started_at
    record.error = None
    return response


def record_response(call: Call, response: Response) -> None:
    """Write `response` to the trace of `call`. It precedes validation, so invalid ones show too."""
    if call.policy.trace is not None:
        call.record.reply = response.text if isinstance(response, Reply) else str(response.values)
