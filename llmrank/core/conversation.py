"""A list of chat messages as a query."""

from collections.abc import Sequence

from llmrank.core.errors import InputError
from llmrank.core.follow_ups import is_follow_up
from llmrank.core.messages import TOOL_CALL_ROLE, Turn, parse_messages

_MAX_TURN_COUNT = 6  # on each side of the user's last message
_MAX_TURN_CHARACTERS = 600
_MAX_FOLLOW_UP_COUNT = 20
_MAX_CONTEXT_MESSAGE_COUNT = 3
_MAX_LATER_CHARACTERS = 600  # for a scoring model, whose query is short


def convert_conversation(messages: Sequence[object]) -> tuple[str, str]:
    """Return two queries made from the chat `messages`: for a scoring model, and for an LLM.

    Both start with the user's last message, and include the turns after it. An LLM also gets the
    turns before it. A scoring model cannot tell context from the question, so it gets the user's
    earlier messages only after a follow-up, such as "and in winter?". System messages are omitted.

    Raises:
        InputError: A message has no role, or a part that is not text, or none is from the user.
    """
    turns = parse_messages(messages)
    user_indices = [index for index, turn in enumerate(turns) if turn.role == "user"]
    if not user_indices:
        raise InputError("a query that is a list of messages needs one from the user")
    last_index = user_indices[-1]
    last_message, later_turns = turns[last_index].text, turns[last_index + 1 :][-_MAX_TURN_COUNT:]
    earlier_turns = [turn for turn in turns[:last_index] if turn.role != TOOL_CALL_ROLE]
    llm_query = (
        last_message
        + _format_turns("It follows this conversation", earlier_turns[-_MAX_TURN_COUNT:])
        + _format_turns("These turns came after it", later_turns)
    )
    # The latest turn comes first, because a scoring model truncates the end of a query.
    later_texts = [turn.text for turn in reversed(later_turns) if turn.role != TOOL_CALL_ROLE]
    max_characters = _MAX_LATER_CHARACTERS // (len(later_texts) or 1)
    parts = [
        last_message,
        *(_shorten_text(text, max_characters) for text in later_texts),
        *_select_context(turns, user_indices[-_MAX_FOLLOW_UP_COUNT:]),
    ]
    return " ".join(parts), llm_query


def _select_context(turns: Sequence[Turn], user_indices: Sequence[int]) -> list[str]:
    """Return the messages that the user's last one follows up, back to a self-contained one."""
    context = []
    for index, previous_index in zip(user_indices[:0:-1], user_indices[-2::-1], strict=True):
        reply = turns[index - 1].text if turns[index - 1].role == "assistant" else ""
        if not is_follow_up(turns[index].text, reply):
            break
        context.append(turns[previous_index].text[:_MAX_TURN_CHARACTERS])
    if len(context) > _MAX_CONTEXT_MESSAGE_COUNT:  # the earliest names the topic, so it stays
        del context[_MAX_CONTEXT_MESSAGE_COUNT - 1 : -1]
    return context


def _format_turns(heading: str, turns: Sequence[Turn]) -> str:
    lines = (
        f"{role}: {_shorten_text(text, _MAX_TURN_CHARACTERS)}"
        if role == "tool"
        else f"{role}: {text[:_MAX_TURN_CHARACTERS]}"
        for role, text in turns
    )
    return "\n".join(["", f"{heading}:", *lines]) if turns else ""


def _shorten_text(text: str, max_characters: int) -> str:
    """Keep the start and the end of `text`, since a tool's output often ends with its error."""
    half = max_characters // 2
    return text if len(text) <= max_characters else f"{text[:half]} … {text[-half:]}"
