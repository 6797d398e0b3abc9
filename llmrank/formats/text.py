"""The format of generated text, such as a query or a summary: "text"."""

from llmrank.core.errors import ResponseParseError
from llmrank.core.operations import Operation, Reply, Response
from llmrank.formats.base import AnswerFormat
from llmrank.formats.reply_text import check_refusal, strip_reasoning


class TextFormat(AnswerFormat):
    """Free text. It has no schema or grammar, and answers no strategy's question."""

    def parse_text(self, reply: Response, request: Operation, allow_truncated: bool) -> str:
        """Return the text of `reply` on one line, without its reasoning.

        Args:
            reply: The model's reply.
            request: What `reply` answers. Free text may repeat it, so it is not read.
            allow_truncated: Whether to accept a reply that reached the output token limit. A
                hosted model may have spent the limit on reasoning, and is better asked again.

        Raises:
            ResponseParseError: The reply is a refusal, is empty, or is truncated.
        """
        assert isinstance(reply, Reply)
        check_refusal(reply)
        if reply.truncated and not allow_truncated:
            raise ResponseParseError("the reply has no text: it ran out of tokens")
        if not (text := " ".join(strip_reasoning(reply.text).split())):
            raise ResponseParseError("the reply is empty")
        return text
