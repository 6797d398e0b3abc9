"""An export's model card."""

import re
from pathlib import Path

from llmrank.backends.hub import Checkpoint
from llmrank.deployment.result import ExportedModel

_CARD_TEMPLATE = """---
library_name: sentence-transformers
pipeline_tag: text-ranking
tags: [cross-encoder, reranker, llmrank, onnx, text-embeddings-inference]
---

# A cross-encoder exported by llmrank

{origin}

## Files and scores

The safetensors weights are in float32, and `onnx/model.onnx` is in {result.precision}. Its inputs are
`input_ids` and `attention_mask`, of shape [batch, sequence] and padded on the right. Its output is
`logits`, of shape [batch, 1]. llmrank's score is the sigmoid of the logit.

{result.parity}{int8_note}

llmrank scores a long document as its best chunk. The other runtimes truncate a query with its
document to {result.max_length} tokens, so their scores differ for longer inputs. They also differ for a text that
spells out one of the tokenizer's special tokens, which only llmrank escapes.

## Usage

Replace `exported` with the path of this directory.

### sentence-transformers

It runs the safetensors weights, and returns llmrank's scores.

```python
from sentence_transformers import CrossEncoder

model = CrossEncoder("exported")
scores = model.predict([("why do tides turn", "The Moon's gravity causes tides.")])
```

### fastembed

It runs the ONNX model, and returns logits.

```python
from math import exp

from fastembed.common.model_description import ModelSource
from fastembed.rerank.cross_encoder import TextCrossEncoder

TextCrossEncoder.add_custom_model("local/reranker", sources=ModelSource(hf="local/reranker"))
model = TextCrossEncoder("local/reranker", specific_model_path="exported")
logits = model.rerank("why do tides turn", ["The Moon's gravity causes tides."])
scores = [1 / (1 + exp(-logit)) for logit in logits]
```

### text-embeddings-inference

It runs the ONNX model on a CPU, and the safetensors weights on a GPU. It returns llmrank's scores,
or logits with `"raw_scores": true`. These commands follow its source, and have not been run.

```sh
text-embeddings-router --model-id exported --auto-truncate --port 8080
curl localhost:8080/rerank -H 'Content-Type: application/json' \\
  -d '{{"query": "why do tides turn", "texts": ["The Moon causes tides."]}}'
```

### llmrank

```python
from llmrank import Reranker

ranker = Reranker("cross-encoder:exported")
ranking = ranker.rerank("why do tides turn", ["The Moon's gravity causes tides."])
scores = [hit.score for hit in ranking]
```
"""  # noqa: E501
_INT8_NOTE = " In int8, a score can vary slightly with the rest of its batch."
# The front matter, the title, the plot, and the instructions that load the student's directory.
_OMITTED_PARAGRAPH_PREFIXES = ("---", "# ", "![", "Load this")
# A path up to its last separator, if it starts at a root, a home or a parent directory.
_PARENT_PATH_PATTERN = re.compile(
    r"(?<![\w/.])(?:(?:~|\.\.)?/|[A-Za-z]:\\)(?:[^\s/\\`][^\n/\\`|:,]*[/\\])*(?=[\w.])"
)


def write_model_card(
    directory: Path, result: ExportedModel, source: Checkpoint, has_record: bool
) -> None:
    """Write README.md, with only the last component of any local path.

    Args:
        directory: The directory that receives the file.
        result: The result of the export.
        source: The model that was exported.
        has_record: Whether `distill` wrote `source`. Its card's verdict and teacher are then kept.
    """
    source_name = source.directory.name if Path(source.name).expanduser().is_dir() else source.name
    paragraphs = [f"This is an export of `{source_name}`.", *result.caveats]
    if has_record:
        paragraphs += [
            _PARENT_PATH_PATTERN.sub("", paragraph)
            for paragraph in source.read_model_card().strip().split("\n\n")
            if paragraph and not paragraph.startswith(_OMITTED_PARAGRAPH_PREFIXES)
        ]
    card = _CARD_TEMPLATE.format(
        origin="\n\n".join(paragraphs),
        result=result,
        int8_note=_INT8_NOTE if result.int8 else "",
    )
    (directory / "README.md").write_text(card, "utf-8", "backslashreplace")
