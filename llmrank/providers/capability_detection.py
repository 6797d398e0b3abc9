"""Corrections of a model's profile, from the errors that its server returns."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from llmrank.core.client import Client
from llmrank.core.errors import ContextLengthExceededError, FatalError, RequestRejectedError
from llmrank.core.operations import Operation
from llmrank.core.profile import ModelProfile
from llmrank.providers.hosted import Hosted
from llmrank.providers.http_errors import SCHEMA_PATTERN
from llmrank.providers.profiles import is_verified_model, set_reasoning_efforts

_REJECTION_PATTERN = (
    r"not (be )?(\w+ )?(support|allow|permit|enabled|accept|valid|available|recogni"
    r"|compatible|used)"
    r"|unsupported|unrecogni|unknown|unexpected|invalid|deprecated|forbidden|too (large|high|big)"
    r"|must |should be|cannot|can't|n't support|only |exceed|at most|less than|maximum|mandatory"
    r"|range|requires|unavailable"
)
_TOO_HIGH_PATTERN = (
    r"too (large|high|big)|at most|less than|exceed|maximum|greater than|range|between|<="
)
_OPTION_PATTERNS = {
    "limit": r"max_(completion_|output_)?tokens|maxoutputtokens",
    "logprobs": r"logprob",
    "temperature": r"temperature",
    "reasoning": r"reasoning|thinking|\beffort|chat_template|output_config(?!.format)",
    "schema": SCHEMA_PATTERN,
    "cache": r"prompt_cache_options",
    "system": r"system\W{1,2}(role|message|prompt|instruction)|role.{1,30}system|roles must"
    r"|developer instruction",
}
_PROFILE_FIELDS_WITHOUT_OPTION: dict[str, dict[str, Any]] = {
    "logprobs": {"top_logprobs": 0},
    "temperature": {"temperature": False},
    "reasoning": {"reasoning": ()},
    "schema": {"schema": "never"},
    "cache": {"cache_opt_out": False},
    "system": {"system_role": False},
}
_CONTEXT_LENGTH_PATTERN = re.compile(
    r"(?:n_ctx|context (?:length|size|window)|max_model_len)(?: is| of| only)*\W+(\d{3,})"
    r"|> (\d{3,}) maximum|request too large.*\blimit (\d{3,})|tokens allowed \((\d{3,})"
    r"|(?:max_new_tokens. must be <=|while limit is|max size:) (\d{3,})"
)
_MIN_CONTEXT_TOKENS, _MIN_OUTPUT_TOKENS, _MIN_REASONING_TOKENS = 1536, 16, 1024

logger = logging.getLogger("llmrank")


class ProfileSearch:
    """The profiles that one rejected request is resent with, until the server accepts one.

    Args:
        client: The model, whose profile all queries share.
        request: The request, before `Client.finalize_request`.
        profile: The profile that it was first sent with.
    """

    def __init__(self, client: Client, request: Operation, profile: ModelProfile) -> None:
        self._client, self._request = client, request
        self._initial_profile = self._profile = profile
        self._sent_bodies = [self._build_body(profile)]
        self._errors: list[RequestRejectedError] = []
        # The first error that named no option, with the profile that it rejected
        self._unexplained: tuple[RequestRejectedError, ModelProfile] | None = None

    def select_next_client(self, error: RequestRejectedError) -> Client:
        """Return a copy of the client with the profile to try after `error`.

        Raises:
            RequestRejectedError: No profile is left that would change the request.
            FatalError: The server rejected an option that the user set. Those are never changed.
        """
        self._errors.append(error)
        for profile in self._propose_profiles(error):
            if (body := self._build_body(profile)) not in self._sent_bodies:
                self._sent_bodies.append(body)
                self._profile = profile
                return self._client.copy_with_profile(profile)
        is_too_long = isinstance(error, ContextLengthExceededError)
        raise self._unexplained[0] if self._unexplained and not is_too_long else error

    def share_profile(self) -> None:
        """Apply the changes that the server accepted to the shared profile.

        A change that no error named is omitted if other calls have succeeded without it.
        """
        client, profile = self._client, self._profile
        if self._unexplained and self._unexplained[1] == client.accepted_profile:
            profile = self._unexplained[1]
        initial_values = vars(self._initial_profile)
        changes = {
            name: value
            for name, value in vars(profile).items()
            if value != initial_values[name] and name != "context"
        }
        error_text = " ".join(error.server_message for error in self._errors)
        if not re.search(rf"\b{profile.max_output_tokens}\b", error_text):
            changes.pop("max_output_tokens", None)  # it may suit only this prompt's length
        if changes.get("top_logprobs") == 0 and client.profile.top_logprobs:
            logger.warning(
                "%s gives no token probabilities, so equal answers will tie", client.name
            )
        if changes:
            client.profile = replace(client.profile, **changes)

    def _propose_profiles(self, error: RequestRejectedError) -> Iterator[ModelProfile]:
        client, profile = self._client, self._profile
        sent_limit = client.copy_with_profile(profile).finalize_request(self._request).max_tokens
        if isinstance(error, ContextLengthExceededError):
            # Only the judge can shorten a prompt, but a lower output limit may be enough.
            adopt_stated_context(client, error)
            yield replace(profile, context=client.profile.context)
            if error.server_message and sent_limit > _MIN_REASONING_TOKENS:
                yield replace(profile, max_output_tokens=sent_limit // 2)
        elif isinstance(client, Hosted):
            if option := _find_rejected_option(error, list(client.extra_body)):
                if user_option := _find_user_option(client, option):
                    raise FatalError(f"{error} (the server rejects `{user_option}`, which you set)")
                yield _downgrade_option(option, profile, sent_limit, error.server_message)
            elif not error.parameter:
                self._unexplained = self._unexplained or (error, profile)
            if self._unexplained:
                yield from _guess_profiles(client, self._unexplained[1])

    def _build_body(self, profile: ModelProfile) -> object:
        client = self._client.copy_with_profile(profile)
        request = client.finalize_request(self._request)
        return client.build_body(request) if isinstance(client, Hosted) else request


def adopt_stated_context(client: Client, error: ContextLengthExceededError) -> None:
    """Lower the context length of `client` to the limit that `error` states, if it states one."""
    matches = _CONTEXT_LENGTH_PATTERN.findall(error.server_message)
    context = min((int("".join(groups)) for groups in matches), default=client.profile.context)
    if context < client.profile.context:
        client.profile = replace(client.profile, context=context)


def shorten_context(client: Client, rejected_request: Operation) -> Client | None:
    """Return a copy of `client` whose context is too short for `rejected_request`.

    The server's limit is unknown, or the tokenizer undercounts this text, so the copy is for this
    request only. Returns None if the request is too short to shorten.
    """
    prompt_tokens = min(client.tokenizer.count(rejected_request.text), client.profile.context)
    context = max(int(0.7 * prompt_tokens), _MIN_CONTEXT_TOKENS)
    if context >= prompt_tokens:
        return None
    return client.copy_with_profile(replace(client.profile, context=context))


def _guess_profiles(client: Hosted, profile: ModelProfile) -> Iterator[ModelProfile]:
    """Yield `profile` at each higher reasoning effort, and then at each effort without a schema."""
    profiles = [profile]
    if not (is_verified_model(client.model) or _find_user_option(client, "reasoning")):
        while efforts := _get_higher_efforts(profiles[-1]):
            profiles.append(set_reasoning_efforts(profiles[-1], efforts))
    yield from profiles[1:]
    yield from (replace(candidate, schema="never") for candidate in profiles)


def _get_higher_efforts(profile: ModelProfile) -> tuple[str, ...]:
    return ("low",) if profile.reasoning == ("none",) else profile.reasoning[1:]


def _find_user_option(client: Hosted, option: str) -> str | None:
    """Return the name under which the user set `option`, or None if it is llmrank's choice."""
    names = [*client.extra_body, *(["reasoning"] if client.reasoning else [])]
    pattern = _OPTION_PATTERNS.get(option, option)
    return next((name for name in names if re.search(pattern, name)), None)


def _find_rejected_option(error: RequestRejectedError, extra_fields: list[str]) -> str | None:
    """Return the option that `error` rejects: the first that it names near a rejection phrase."""
    patterns = {re.escape(key): re.escape(key.lower()) for key in extra_fields} | _OPTION_PATTERNS
    if error.parameter and not error.parameter.startswith(("messages", "input")):
        parameter = error.parameter.lower()
        return next(
            (option for option, pattern in patterns.items() if re.search(pattern, parameter)), None
        )
    matches = [
        (mention.start(), option)
        for option, pattern in patterns.items()
        if option == "system" or not error.parameter
        for mention in re.finditer(pattern, error.server_message)
        for nearby_text in [error.server_message[max(mention.start() - 60, 0) : mention.end() + 60]]
        if re.search(
            _REJECTION_PATTERN, re.sub(r"invalid_request_error|invalid_argument", "", nearby_text)
        )
    ]
    return min(matches)[1] if matches else None


def _downgrade_option(
    option: str, profile: ModelProfile, sent_limit: int, error_text: str
) -> ModelProfile:
    if option == "limit":
        return _adjust_output_limit(profile, sent_limit, error_text)
    if option == "logprobs" and "top_logprobs" in error_text:
        max_count = _parse_upper_bound(error_text, profile.top_logprobs)
        return replace(profile, top_logprobs=max_count or 0)
    if option == "reasoning" and profile.reasoning:
        # If it names the value or says that the model must reason, a higher effort may work.
        pattern = rf"{profile.reasoning[0]}|disabl|\bvalue\b|mandatory|\b0\b"
        if re.search(pattern, error_text):
            profile = replace(profile, always_reasons=True)
            return set_reasoning_efforts(profile, _get_higher_efforts(profile))
    return replace(profile, **_PROFILE_FIELDS_WITHOUT_OPTION.get(option, {}))


def _adjust_output_limit(profile: ModelProfile, sent_value: int, error_text: str) -> ModelProfile:
    """An output limit is lowered or renamed, and never removed: it is what bounds the cost."""
    if not re.search(_TOO_HIGH_PATTERN, error_text):
        field_names = profile.max_tokens_fields
        return replace(profile, max_tokens_fields=field_names[1:] or field_names)
    reduced_limit = sent_value // 2 if sent_value > 256 else 3 * sent_value // 4
    limit = _parse_upper_bound(error_text, sent_value, _MIN_OUTPUT_TOKENS) or reduced_limit
    return replace(profile, max_output_tokens=limit) if limit >= _MIN_OUTPUT_TOKENS else profile


def _parse_upper_bound(error_text: str, sent_value: int, min_value: int = 1) -> int | None:
    """Return the highest bound in `error_text` from `min_value` to below `sent_value`, or None."""
    stated_values = re.findall(
        r"(?:most|equal to|than|maximum\D{0,25}|<=?|and|up to|limit|,)\W*(\d+)", error_text
    )
    return max(
        (value for value in map(int, stated_values) if min_value <= value < sent_value),
        default=None,
    )
