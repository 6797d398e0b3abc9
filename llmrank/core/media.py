"""Detection of images and other binary content, which no model here can rank."""

import mimetypes
import re
from collections.abc import Mapping
from functools import lru_cache
from io import BufferedIOBase, RawIOBase
from typing import Any

from llmrank.core.errors import InputError
from llmrank.core.field_paths import get_field

# A text that embeds a data URI is only an image if the URI is long and the rest is a short wrapper.
_MIN_EMBEDDED_URI_CHARACTERS = 1000
_MAX_WRAPPER_CHARACTERS = 200

_BASE64_PAYLOAD = r"(?:[a-z0-9+/=_%-]{60,}+\r?\n)*+[a-z0-9+/=_%-]*+"
_DATA_URI_PATTERN = re.compile(rf"data:[^\s,:]{{0,200}};base64,{_BASE64_PAYLOAD}", re.IGNORECASE)
_ENCODED_MEDIA_PATTERN = re.compile(
    rf"\s*+(?:data:[^\s,]{{0,200}};\s?base64,{_BASE64_PAYLOAD}\W*+"
    r"|data:(?:image|audio|video)/[^\s,]{1,200},(?:<.*>|\S++)\s*+"
    # Bare base64, by the file signatures of PNG, JPEG, GIF, WebP or WAV, and PDF.
    rf"|(?-i:iVBORw0KGgo|/9j/|R0lGOD|UklGR|JVBERi0)(?=\S{{40}}){_BASE64_PAYLOAD}\s*+)",
    re.IGNORECASE | re.DOTALL,
)
_MEDIA_KINDS = ("image", "audio", "video")
# The keys and attributes under which APIs and frameworks hold a document's media.
_MEDIA_KEYS = (
    *(f"{kind}{suffix}" for kind in _MEDIA_KINDS for suffix in ("", "_url", "_path", "_resource")),
    *("input_audio", "image_base64", "base64_image", "inline_data", "inlineData", "blob"),
)
# The content parts of the chat APIs of OpenAI and Anthropic, and of LangChain.
_PART_TYPE_PATTERN = re.compile(r"(?:input_)?(?:image|audio|video|file|document)(?:_url)?")
_PAYLOAD_KEYS = frozenset({*_MEDIA_KEYS, "source_type", "base64", "file", "file_id", "file_data"})
_PART_KEYS = _PAYLOAD_KEYS | {"type", "url", "data", "mime_type", "detail", "cache_control"}
_MEDIA_CLASS_PATTERN = re.compile(
    r"PIL\.|(?:haystack|llama_index)\..*\."
    r"(?:ByteStream|MediaResource|(?:Image|Audio|Video|File|Document)(?:Block|Content))$"
)


def check_text(value: object, name: str) -> None:
    """Raise `InputError` if `value`, which the message calls `name`, is binary content.

    That is bytes, a data URI, an image object, a pixel array, or a content part that holds media.
    A text that mentions a data URI, or embeds one among other content, is accepted.
    """
    if is_encoded_media(value) if isinstance(value, str) else _is_media_object(value):
        raise create_media_error(name)


def check_textless_document(item: Any, name: str) -> None:
    """Raise `InputError` if the document `item`, called `name`, has media in place of a text."""
    item = getattr(item, "node", item)  # LlamaIndex's `NodeWithScore`
    check_text(item, name)
    if isinstance(item, list | tuple):
        values = list(item)
    elif hasattr(item, "keys"):
        values = list(dict(item).values())
    else:
        values = [get_field(item, "content", "page_content", "text")]
    for value in values:
        for part in value if isinstance(value, list) else [value]:
            check_text(part, name)
    path = get_field(getattr(item, "meta", None), "file_path")  # Haystack's reference to an image
    has_media_path = path and (mimetypes.guess_type(str(path))[0] or "").startswith(_MEDIA_KINDS)
    media = (get_field(item, key) for key in _MEDIA_KEYS)
    if has_media_path or any(
        _is_media_object(value) or (isinstance(value, str | Mapping) and value) for value in media
    ):
        raise create_media_error(name)


def create_media_error(name: str) -> InputError:
    """Return the error for the argument `name`, which is not text."""
    return InputError(
        f"{name} is an image or other binary content, and only text is supported: "
        "pass its caption, its transcript or its decoded text"
    )


def is_encoded_media(text: str) -> bool:
    """Return whether `text` is a data URI or a file in base64, with at most a short wrapper."""
    if _ENCODED_MEDIA_PATTERN.fullmatch(text):
        return True
    if ";base64," not in text:
        return False
    wrapper, uri_count = _DATA_URI_PATTERN.subn("", text)
    if len(text) - len(wrapper) < _MIN_EMBEDDED_URI_CHARACTERS:
        return bool(uri_count) and not any(map(str.isalnum, wrapper))
    return len(wrapper) <= _MAX_WRAPPER_CHARACTERS


def _is_media_object(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_media_part(value)
    value_type: type = type(value)
    dimension_count = value.ndim if hasattr(value_type, "ndim") else 0
    is_grayscale = dimension_count == 2 and "uint8" in str(getattr(value, "dtype", ""))
    return dimension_count > 2 or is_grayscale or _is_media_class(value_type)


def _is_media_part(part: dict[str, Any]) -> bool:
    """A content part has a payload. Metadata with a `type` and a `url` or a `source` has none."""
    if not (isinstance(kind := part.get("type"), str) and _PART_TYPE_PATTERN.fullmatch(kind)):
        return False
    has_media_source = get_field(part.get("source"), "type") in ("base64", "url", "file")
    return has_media_source or (part.keys() <= _PART_KEYS and not _PAYLOAD_KEYS.isdisjoint(part))


@lru_cache(maxsize=256)
def _is_media_class(value_type: type) -> bool:
    return issubclass(
        value_type, bytes | bytearray | memoryview | BufferedIOBase | RawIOBase
    ) or any(
        _MEDIA_CLASS_PATTERN.match(f"{base.__module__}.{base.__name__}")
        for base in value_type.__mro__
    )
