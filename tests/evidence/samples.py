"""Documents and a reranker for the tests of evidence."""

from hypothesis import strategies as st

from llmrank import Scorer

CODE = "```python\npolicy = Retry(total=3)\n\n# Wait. Then try again.\nclient = Client(policy)\n```"
TABLE_HEADER = "| Option | Default | Meaning |\n|---|---|---|"
TIMEOUT_ROW = "| timeout | 30 | Seconds until a call is cancelled. Zero disables it. |"
MANUAL = f"""# HTTP client

The client sends requests over a shared
connection pool. It is safe to use from
several threads. The logo is green.

## Retries

To retry failed requests, pass a policy:

{CODE}

## Options

{TABLE_HEADER}
| verify | true | Whether to check certificates |
{TIMEOUT_ROW}
| proxy | none | The URL of a proxy |

The supported formats are:

- JSON. Most servers send that.
- CSV
"""
PARIS = "Paris is the capital of France, and lies on the Seine."
TRIVIA = f"Bananas are rich in potassium. {PARIS} Dogs are loyal animals. Stocks fell on Tuesday."

# Each is a query, the sentence that answers it, and a text with {} in place of that sentence.
LANGUAGE_SAMPLES = {
    "de": (
        "Wann wurde die Brücke eröffnet?",
        "Die Brücke wurde am 3. Mai 1932 eröffnet.",
        "Der Zoo hat z. B. viele Pinguine. {} Im Winter ist es kalt.",
    ),
    "ru": (
        "Когда основан Петербург?",
        "Петербург основан в 1703 г. Петром Первым.",
        "Волга впадает в Каспийское море. {} Кошки любят молоко.",
    ),
    "zh": ("长城有多长？", "长城全长两万多公里。", "熊猫喜欢吃竹子。{}今天的天气很好。"),
    "ja": (
        "富士山の高さは？",
        "富士山の高さは3776メートルです。",
        "寿司は人気の料理です。{}猫は魚が好きです。",
    ),
    "th": (
        "เมืองหลวงของไทยคืออะไร",
        "กรุงเทพมหานครเป็นเมืองหลวงของประเทศไทย",
        "ช้างเป็นสัตว์ประจำชาติที่มีขนาดใหญ่มาก {} ฤดูฝนเริ่มต้นในเดือนพฤษภาคมของทุกปี",
    ),
}

_FRAGMENTS = [
    *(
        "It is. ",
        "The cat sat. ",
        "dog",
        "Use:",
        "a: b",
        "猫。",
        "😀",
        "é",
        "\ud800",
        "\x00",
        "word " * 150,
    ),
    *(
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        "\x0c",
        "\u2028",
        "\xa0",
        " ",
        "    ",
        "\t",
        "```",
        "- ",
        "1. ",
        "• ",
    ),
    *("# ", "> ", "---", "|a|b|\n|-|-|\n", "|cat|2|", '"', "("),
]
texts = st.lists(st.sampled_from(_FRAGMENTS), max_size=25).map("".join)


class InputOrder(Scorer):
    """Keeps the input order. Its estimates are the sigmoids of `logits`, if those are given."""

    name = "input-order"

    def __init__(self, logits=None):
        self._logits, self.calibrated = logits, logits is not None

    async def score(self, context, usage):
        return self._logits or [-index for index in range(len(context.documents))]


def get_excerpts(query, documents, logits=None, **options):
    """Return the excerpts of `documents`, which are ranked in their input order."""
    ranking = InputOrder(logits).rerank(query, documents, evidence=True, **options)
    return [hit.excerpt for hit in ranking]
