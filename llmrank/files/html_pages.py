"""Converting an HTML page to Markdown."""

import logging
import re

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag, UnicodeDammit
from bs4.element import PageElement
from markdownify import MarkdownConverter

from llmrank.core.errors import InputError

# Browsers read these as comments. html.parser keeps the first, and rejects the second.
_BOGUS_COMMENT_PATTERN = re.compile(r"<(\?|!\[(?!CDATA\[))[^<>]*>?")
_NON_CONTENT_SELECTOR = "title, script, style, template, noscript, nav, svg, [hidden]"
_CONTENT_TAGS = ["main", "article", "section", "p", "pre", "table", *(f"h{n}" for n in range(1, 7))]

logger = logging.getLogger("llmrank")


class _Page(BeautifulSoup):
    """A parse tree that marks each element that has its own end tag."""

    def handle_endtag(self, name: str, nsprefix: str | None = None) -> None:
        if self.open_tag_counter.get(name):
            next(tag for tag in reversed(self.tagStack) if tag.name == name)["data-closed"] = ""
        super().handle_endtag(name, nsprefix)


def convert_html(content: bytes, encoding: str) -> tuple[str, str]:
    """Return the title and the visible text of the page `content`.

    If the page is not valid in `encoding`, Beautiful Soup reads the encoding that it declares.
    The text is Markdown, so that chunks end at headings and tables keep their rows.

    Raises:
        InputError: The parser rejects `content`.
    """
    html = UnicodeDammit(content, [encoding], is_html=True).unicode_markup or ""
    html = re.sub(r"\r\n?", "\n", html)
    try:  # without the newline, bs4 warns about a text that resembles a path
        page = _Page(_BOGUS_COMMENT_PATTERN.sub("", html) + "\n", "html.parser")
    except (ParserRejectedMarkup, ValueError) as error:
        raise InputError(f"not valid HTML: {str(error).splitlines()[-1].strip():.200}") from None
    title = (
        " ".join("".join(page.title.find_all(string=True, recursive=False)).split())
        if page.title
        else ""
    )
    for element in page.select(_NON_CONTENT_SELECTOR):
        if element.has_attr("data-closed") or element.name in ("script", "style"):
            element.extract()
        else:
            _remove_unclosed_element(element)
    converter = MarkdownConverter(
        heading_style="ATX", strip=["a", "img"], escape_asterisks=False, escape_underscores=False
    )
    try:
        return title, converter.convert_soup(page)
    except (RecursionError, ValueError) as error:  # unclosed tags nest to any depth
        logger.info("cannot convert the page %r to Markdown, so it is plain text: %r", title, error)
        return title, page.get_text("\n")


def _remove_unclosed_element(element: Tag) -> None:
    """Remove the children of `element` up to where the page's content starts, and keep the rest."""
    children = list(element.children)
    end = next((index for index, child in enumerate(children) if _starts_content(child)), None)
    if end is None and element.name == "nav":
        children = [child for child in children if getattr(child, "name", "") in ("a", "ul", "ol")]
    for child in children[:end]:
        child.extract()
    element.name = "div"


def _starts_content(element: PageElement) -> bool:
    """Return whether `element` has content, or is a navigation bar that is handled separately."""
    return isinstance(element, Tag) and (
        element.name in _CONTENT_TAGS
        or (element.name == "nav" and not element.has_attr("data-closed"))
        or element.find(_CONTENT_TAGS) is not None
    )
