"""Sends the user-info and the query string of a base URL, where no log can see them.

httpx and the SDKs log each request's URL, and an SDK appends its paths after a query string. So
they get a bare base URL, and this authentication hook adds the rest to each request.
"""

from dataclasses import dataclass, field
from string import punctuation
from urllib.parse import quote, urlsplit

import httpx2

from llmrank.core.secrets import encode_basic_credentials, strip_url_secrets


class _RedactedURL(httpx2.URL):
    """A URL that prints without its query string. A transport reads `raw_path`, which has it."""

    def __str__(self) -> str:
        return strip_url_secrets(super().__str__())

    def __repr__(self) -> str:
        return f"URL({str(self)!r})"


@dataclass(frozen=True)
class URLAuth:
    """The `auth` option of an httpx2 client whose base URL, with its secrets, is `url`."""

    url: str = field(repr=False)

    def __call__(self, request: httpx2.Request) -> httpx2.Request:
        """Return `request`, with the user-info and the query string if it goes to their host."""
        if request.url.host != httpx2.URL(strip_url_secrets(self.url)).host:
            return request
        if credentials := encode_basic_credentials(self.url):
            request.headers["Authorization"] = f"Basic {credentials}"
        if query := urlsplit(self.url).query:
            parameters = quote(query, safe=punctuation).split("&")
            names = {parameter.partition("=")[0] for parameter in parameters}
            parameters += [  # the user's value replaces the SDK's, as for Azure's api-version
                parameter
                for parameter in request.url.query.decode().split("&")
                if parameter and parameter.partition("=")[0] not in names
            ]
            request.url = _RedactedURL(request.url, query="&".join(parameters).encode())
        return request
