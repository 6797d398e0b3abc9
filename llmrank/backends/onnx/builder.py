"""Construction of an ONNX graph from torch layers, with its weights in an external file.

ONNX Runtime memory-maps that file, so only the vocabulary rows that are used take memory.
Conversion holds one matrix at a time, and protobuf's limit of 2 GB does not apply.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from llmrank.backends.parity import UnsupportedModelError

CONTRIB_DOMAIN = "com.microsoft"  # the operators that are specific to ONNX Runtime

_ALIGNMENT_BYTES = 65_536  # every operating system can map a file from a multiple of this

Operand = str | torch.Tensor | NDArray[Any] | Sequence[int]


class OnnxGraphBuilder:
    """Builds the model at `path`.

    Each `add_` method returns the name of its output, which later nodes take as an input.

    Attributes:
        nodes: The nodes so far, in topological order.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._weights_path = path, path.with_suffix(".weights")
        self._weights_path.write_bytes(b"")
        self.nodes: list[onnx.NodeProto] = []
        self._initializers: list[TensorProto] = []

    def add_op(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        """Add an `op_type` node with `attributes`. Its `inputs` are names or constants."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = f"{self._path.stem}.{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [output], **attributes))
        return output

    def add_constant(self, value: Operand, name: str = "") -> str:
        """Add `value` as an initializer, under `name` or a generated name."""
        array = value.detach().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
        name = name or f"{self._path.stem}.w{len(self._initializers)}"
        store = numpy_helper.from_array if array.nbytes < _ALIGNMENT_BYTES else self._write_weight
        self._initializers.append(store(array, name))
        return name

    def add_linear(self, hidden: str, *layers: torch.nn.Linear) -> str:
        """Apply `layers` to `hidden` in one matrix product, with their outputs concatenated."""
        product = self.add_op("MatMul", hidden, torch.cat([layer.weight for layer in layers]).T)
        if layers[0].bias is None:
            return product
        return self.add_op("Add", product, torch.cat([layer.bias for layer in layers]))

    def add_projections(self, hidden: str, *layers: torch.nn.Linear) -> list[str]:
        """Apply `layers` to `hidden` like `add_linear`, but with an output for each layer."""
        return self.add_split(self.add_linear(hidden, *layers), len(layers))

    def add_split(self, hidden: str, count: int) -> list[str]:
        """Split the channels of `hidden` into `count` equal parts."""
        outputs = [f"{hidden}.{index}" for index in range(count)]
        self.nodes.append(helper.make_node("Split", [hidden], outputs, axis=2, num_outputs=count))
        return outputs

    def add_first_token(self, hidden: str) -> str:
        """Select the first token of `hidden`."""
        return self.add_op("Slice", hidden, [0], [1], [1])

    def add_attention(
        self,
        projections: Sequence[str],
        head_count: int,
        bias: str = "",
        scale: float | None = None,
    ) -> str:
        """Apply attention with `head_count` heads to the query, key and value in `projections`.

        `bias` is added to the logits, whose `scale` is by default 1 / sqrt(head size).
        """
        inputs = [*projections, "", "", bias] if bias else projections
        return self.add_op(
            "MultiHeadAttention", *inputs, num_heads=head_count, scale=scale, domain=CONTRIB_DOMAIN
        )

    def add_layers(self, hidden: str, *layers: torch.nn.Module) -> str:
        """Apply `layers` to `hidden` in turn. Raises `UnsupportedModelError` for an unknown one."""
        for layer in layers:
            match layer:
                case torch.nn.Linear():
                    hidden = self.add_linear(hidden, layer)
                case torch.nn.LayerNorm():
                    hidden = self.add_layer_norm(hidden, layer)
                case torch.nn.GELU():
                    hidden = self.add_gelu(hidden)
                case torch.nn.Tanh():
                    hidden = self.add_op("Tanh", hidden)
                case _ if not isinstance(layer, torch.nn.Identity):
                    raise UnsupportedModelError(f"it has the layer {layer}")
        return hidden

    def add_layer_norm(self, hidden: str, layer: torch.nn.LayerNorm) -> str:
        """Apply the normalization `layer` to `hidden`."""
        return self.add_op("LayerNormalization", hidden, *layer.parameters(), epsilon=layer.eps)

    def add_gelu(self, hidden: str) -> str:
        """Apply GELU to `hidden`."""
        return self.add_op("Gelu", hidden, domain=CONTRIB_DOMAIN)

    def save_model(self, output: str) -> None:
        """Write the model with `output`, and the inputs `ids` and `types`, of shape [1, tokens]."""
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
            for name in ("ids", "types")
        ]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        self._write_model(inputs, outputs, {"": 18}, ir_version=8)

    def save_rewritten_model(self, source: onnx.ModelProto) -> None:
        """Write the model with the inputs, outputs and versions of `source`."""
        versions = {opset.domain: opset.version for opset in source.opset_import}
        self._write_model(source.graph.input, source.graph.output, versions, source.ir_version)

    def _write_model(
        self,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
        versions: dict[str, int],
        ir_version: int,
    ) -> None:
        if any(node.domain == CONTRIB_DOMAIN for node in self.nodes):
            versions = {CONTRIB_DOMAIN: 1} | versions
        model = helper.make_model(
            helper.make_graph(self.nodes, "encoder", inputs, outputs, self._initializers),
            opset_imports=[helper.make_opsetid(*opset) for opset in versions.items()],
            ir_version=ir_version,
        )
        onnx.save(model, self._path)

    def _write_weight(self, array: NDArray[Any], name: str) -> TensorProto:
        with self._weights_path.open("ab") as file:
            file.write(bytes(-file.tell() % _ALIGNMENT_BYTES))
            entries = {
                "location": self._weights_path.name,
                "offset": file.tell(),
                "length": array.nbytes,
            }
            file.write(np.ascontiguousarray(array).data)
        return TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(value)} for key, value in entries.items()],
        )


def read_weight(tensor: TensorProto, model_path: Path) -> NDArray[Any]:
    """Return the initializer `tensor` of the model at `model_path`, memory-mapped if external."""
    if not (entries := {entry.key: entry.value for entry in tensor.external_data}):
        return numpy_helper.to_array(tensor)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    path, offset = model_path.with_name(entries["location"]), int(entries.get("offset", 0))
    return np.memmap(path, dtype, "r", offset, tuple(tensor.dims))
