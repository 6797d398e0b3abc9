"""Removal of the prompt and of API keys from a server's error text, which reaches logs."""

import re

_PLACEHOLDER = "[input]"
_MAX_TEXT_CHARACTERS = 20_000
_MIN_ECHO_WORD_COUNT = 3  # consecutive words that an error must share with the prompt
_WORD_PATTERN = re.compile(r"[A-Za-z0-9_]+|\w")  # other scripts may not separate their words
_ESCAPE_PATTERN = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_SHORT_TEXT_PATTERN = re.compile(r"(?mi)^(?:\[\w+\]|passage:|query:) (\S{4,}(?: \S+)?)$")
# A quotation, or a word such as an address or an account number
_FRAGMENT_PATTERN = re.compile(
    r"""(?<=['"`“])[^'"`”]{3,}(?=['"`”])|(?=[\w.+-]*[\d@])\w[\w.@+-]{4,}\w"""
)
_API_KEY_PATTERN = re.compile(r"\b(?:sk-|gsk_|AIza|(?<=Bearer ))[\w*-]{12,}")


def remove_prompt_echo(text: str, prompt: str) -> str:
    """Return `text` with a placeholder for each phrase that it quotes of `prompt`."""
    text = _ESCAPE_PATTERN.sub(_decode_escape, text[:_MAX_TEXT_CHARACTERS])
    words = list(_WORD_PATTERN.finditer(text))
    prompt_words = _WORD_PATTERN.findall(prompt.lower())
    offsets = range(_MIN_ECHO_WORD_COUNT)
    prompt_ngrams = set(zip(*(prompt_words[offset:] for offset in offsets), strict=False))
    characters = list(text)
    for ngram in zip(*(words[offset:] for offset in offsets), strict=False):
        if tuple(word[0].lower() for word in ngram) in prompt_ngrams:
            start, end = ngram[0].start(), ngram[-1].end()
            characters[start:end] = "\0" * (end - start)
    text = re.sub(r"\0(?:\W*\0)?", _PLACEHOLDER, "".join(characters))
    for short_text in _SHORT_TEXT_PATTERN.findall(prompt):
        text = re.sub(re.escape(short_text), _PLACEHOLDER, text, flags=re.IGNORECASE)
    return text


def redact_error_text(text: str, prompt: str) -> str:
    """Return the start of `text` for a message, without API keys or any fragment of `prompt`.

    It removes more than `remove_prompt_echo`, so its result cannot show what the server rejected.
    """
    text = _API_KEY_PATTERN.sub("[key]", remove_prompt_echo(text, prompt)[:1000])
    lowercase_prompt = prompt.lower()
    return _FRAGMENT_PATTERN.sub(
        lambda match: _PLACEHOLDER if match[0].lower() in lowercase_prompt else match[0], text
    )[:400]


def _decode_escape(match: re.Match[str]) -> str:
    character = chr(int(match[1], 16)) if match[1] else " "
    return character if character.isprintable() else " "
