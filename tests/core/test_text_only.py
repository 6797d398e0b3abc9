"""Images and other binary content raise an error. Text that mentions them is ranked."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from llmrank import Document, InputError, Reranker
from tests.helpers import make_mock_reranker

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
PAYLOAD = base64.b64encode(PNG).decode()
DATA_URI = f"data:image/png;base64,{PAYLOAD}"
SMALL_DATA_URI = "data:image/gif;base64,R0lGODlhAQABAAAAACw="
IMAGE_PART = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}

BINARY_VALUES = {
    "data URI": DATA_URI,
    "small data URI": f" {SMALL_DATA_URI}\n",
    "upper case": DATA_URI.upper(),
    "wrapped lines": f"data:application/pdf;base64,{base64.encodebytes(PNG).decode()}",
    "SVG": "data:image/svg+xml;utf8,<svg width='1'></svg>",
    "bare base64": PAYLOAD,
    "Markdown image": f"![chart]({DATA_URI})",
    "bytes": PNG,
    "file": io.BytesIO(PNG),
    "PIL": Image.new("RGB", (2, 2)),
    "pixels": np.zeros((2, 2, 3)),
    "OpenAI part": IMAGE_PART,
    "Anthropic part": {"type": "image", "source": {"type": "url", "url": "https://example.com"}},
    "mixed parts": [{"type": "text", "text": "worth 2"}, IMAGE_PART],
}


@pytest.fixture(params=BINARY_VALUES.values(), ids=BINARY_VALUES)
def binary_value(request):
    return request.param


@pytest.fixture
def reranker():
    return Reranker(lambda request: "[2] > [1]")


def test_binary_document_raises(reranker, binary_value):
    with pytest.raises(InputError, match="document 1: .* only text is supported"):
        reranker.rerank("q", ["worth 1", binary_value])


def test_binary_text_value_raises(reranker, binary_value):
    with pytest.raises(InputError, match="only text is supported"):
        reranker.rerank("q", ["worth 1", {"content": binary_value}])


@pytest.mark.parametrize("fields", [["name", "media.photo"], ["media"], dict], ids=str)
def test_binary_field_raises(reranker, binary_value, fields):
    with pytest.raises(InputError, match="the field 'media.* only text is supported"):
        reranker.rerank("q", [{"name": "tent", "media": {"photo": binary_value}}], fields=fields)


@pytest.mark.parametrize(
    "document",
    [Document(DATA_URI), {"image": "https://example.com/a.png"}, {"text": "", "image": PNG}],
    ids=["Document", "Jina", "empty text"],
)
def test_document_with_only_image_raises(reranker, document):
    with pytest.raises(InputError, match="only text is supported"):
        reranker.rerank("q", ["worth 1", document])


@pytest.mark.parametrize("query", [DATA_URI, PNG, IMAGE_PART], ids=["URI", "bytes", "part"])
def test_binary_query_raises(reranker, query):
    with pytest.raises(InputError, match="the query .* only text is supported"):
        reranker.rerank(query, ["worth 1", "worth 2"])


@pytest.mark.parametrize(
    "document",
    [
        "data:image/png;base64, starts an inline image, worth 2",
        f"{SMALL_DATA_URI} is the smallest GIF, worth 2",
        f"worth 2 {{ background: url({SMALL_DATA_URI}) }}",
        "data: worth 2",
        f"{'An article worth 2. ' * 20}![chart]({DATA_URI})",
        {"text": "worth 2", "image": DATA_URI, "type": "image"},
    ],
    ids=["mention", "leading", "CSS", "prefix", "article", "caption"],
)
def test_text_beside_image_is_ranked(provider, document):
    assert make_mock_reranker(provider).rerank("q", ["worth 1", document])[0].index == 1


@pytest.mark.parametrize(
    "metadata",
    [{"type": "document", "source": "a.md"}, {"type": "video", "url": "https://example.com"}],
    ids=["source", "url"],
)
def test_metadata_that_names_media_type_is_read(provider, metadata):
    documents = [{"text": text, "metadata": metadata} for text in ("worth 1", "worth 2")]
    make_mock_reranker(provider).rerank("q", documents, fields=["text", "metadata"])
    assert metadata["type"] in provider.prompts[0].passages[0]
