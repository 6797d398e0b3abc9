"""Rewriting of any float32 ONNX model so that its products with weights run in int8."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import NodeProto, helper
from torch import Tensor

from llmrank.backends.onnx.builder import CONTRIB_DOMAIN, OnnxGraphBuilder, read_weight
from llmrank.backends.onnx.session import FloatArray, ModelInput, OnnxSession
from llmrank.backends.quantization import HADAMARD_BLOCK_SIZE, HADAMARD_MATRIX, quantize_weight

_SMOOTHING_ALPHA = 0.75  # the fraction of a channel's range that moves to the weights
_MIN_PEAK_QUANTILE = 0.75  # a channel below it may have been small only on the calibration inputs
_MIN_QUANTIZED_DIMENSION = 16  # a head that outputs a few logits stays in float32


class QuantizationPlan(NamedTuple):
    """One trade-off between speed and accuracy.

    The down projections, which narrow a feed-forward block, lose the most accuracy.

    Attributes:
        kind: The plan's name. It is stored with the model, and is part of job keys.
        per_token: Whether down projections scale each token separately.
        rotate: Whether all products do so, after a Hadamard rotation.
        skip_down_projections: Whether down projections stay in float32.
        skip_all: Whether all products stay in float32.
    """

    kind: str
    per_token: bool = False
    rotate: bool = False
    skip_down_projections: bool = False
    skip_all: bool = False


PLANS = (  # fastest first
    QuantizationPlan("onnx-int8"),
    QuantizationPlan("onnx-int8-by-token", per_token=True),
    QuantizationPlan("onnx-int8-turned", rotate=True),
    QuantizationPlan("onnx-mostly-int8", rotate=True, skip_down_projections=True),
    QuantizationPlan("onnx-float32", skip_all=True),
)


class Quantizer:
    """Quantizes the float32 model at `source_path`, with ranges from `calibration_inputs`.

    With `standard_operators`, it adds none that are specific to ONNX Runtime. With
    `float32_head`, it skips the products on a single token, which cost little and amplify errors.
    """

    def __init__(
        self,
        source_path: Path,
        calibration_inputs: Sequence[ModelInput],
        standard_operators: bool = False,
        float32_head: bool = False,
    ) -> None:
        self._source_path = source_path
        self._add_product = _add_standard_product if standard_operators else _add_fused_product
        self._model = onnx.load(source_path, load_external_data=False)
        self._weights = {tensor.name: tensor for tensor in self._model.graph.initializer}
        self._matmuls = list(filter(self._is_quantizable, self._model.graph.node))
        self._peaks, pooled_inputs = self._profile_inputs(calibration_inputs)
        self._float32_inputs = pooled_inputs if float32_head else set()

    def write_model(self, plan: QuantizationPlan, path: Path) -> None:
        """Write the model to `path`, quantized according to `plan`."""
        graph = OnnxGraphBuilder(path)
        quantized_outputs = {
            node.output[0]
            for node in self._matmuls
            if not plan.skip_all
            if not (plan.skip_down_projections and self._is_down_projection(node))
            if node.input[0] not in self._float32_inputs
        }
        bias_nodes = self._find_bias_nodes(quantized_outputs)
        fused_outputs = {node.output[0] for node in bias_nodes.values()}
        copied_weights: set[str] = set()
        for node in self._model.graph.node:
            if node.output[0] in quantized_outputs:
                bias_node = bias_nodes.get(node.output[0])
                bias = self._read_weight(bias_node.input[1]) if bias_node else None
                output = self._add_int8_matmul(graph, node, bias, plan)
                graph.nodes.append(
                    helper.make_node("Identity", [output], (bias_node or node).output)
                )
            elif node.output[0] not in fused_outputs:
                for name in sorted(self._weights.keys() & set(node.input) - copied_weights):
                    copied_weights.add(graph.add_constant(self._read_weight(name), name))
                graph.nodes.append(node)
        graph.save_rewritten_model(self._model)

    def _add_int8_matmul(
        self,
        graph: OnnxGraphBuilder,
        node: NodeProto,
        bias: FloatArray | None,
        plan: QuantizationPlan,
    ) -> str:
        """Add `node` in int8, with outlier channels scaled into the weights (Xiao et al., 2023)."""
        weight, input_peak = self._read_weight(node.input[1]), self._peaks[node.input[0]].clip(1e-2)
        weight_peak = np.abs(weight).max(axis=1).clip(1e-4)
        input_peak = input_peak.clip(np.quantile(input_peak, _MIN_PEAK_QUANTILE))
        rotate = plan.rotate and len(weight) % HADAMARD_BLOCK_SIZE == 0
        alpha = 0.5 if rotate else _SMOOTHING_ALPHA
        smoothing = (input_peak**alpha / weight_peak ** (1 - alpha)).astype(np.float32)
        hidden = graph.add_op("Mul", node.input[0], 1 / smoothing)
        weight = weight * smoothing[:, None]
        if rotate:
            blocks = graph.add_op("Reshape", hidden, [-1, HADAMARD_BLOCK_SIZE])
            rotated = graph.add_op("MatMul", blocks, HADAMARD_MATRIX)
            hidden = graph.add_op("Reshape", rotated, graph.add_op("Shape", hidden))
            weight_blocks = weight.reshape(-1, HADAMARD_BLOCK_SIZE, weight.shape[1])
            weight = (HADAMARD_MATRIX @ weight_blocks).reshape(weight.shape)
        values, scale = quantize_weight(torch.from_numpy(weight).T)
        if not (plan.rotate or (plan.per_token and self._is_down_projection(node))):
            return self._add_product(graph, hidden, values.T, scale, bias)
        token_scale = graph.add_op("ReduceMax", graph.add_op("Abs", hidden), [-1])
        token_scale = graph.add_op("Max", token_scale, np.array(1e-12, np.float32))
        scaled = graph.add_op("Div", hidden, token_scale)
        product = self._add_product(graph, scaled, values.T, scale, None)
        output = graph.add_op("Mul", product, token_scale)
        return output if bias is None else graph.add_op("Add", output, bias)

    def _find_bias_nodes(self, matmul_outputs: set[str]) -> dict[str, NodeProto]:
        """Map each of `matmul_outputs` whose only consumer adds a constant row to that consumer."""
        consumers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self._model.graph.node:
            for name in matmul_outputs.intersection(node.input):
                consumers[name].append(node)
        return {
            name: nodes[0]
            for name, nodes in consumers.items()
            if [node.op_type for node in nodes] == ["Add"]
            and len(self._get_weight_shape(nodes[0].input[1])) == 1
        }

    def _profile_inputs(
        self, calibration_inputs: Sequence[ModelInput]
    ) -> tuple[dict[str, FloatArray], set[str]]:
        """Return the channel peaks of each product's input, and the inputs that have one row."""
        peaks = {node.input[0]: np.zeros(1, np.float32) for node in self._matmuls}
        pooled_inputs = set(peaks)
        probe_model, probe_path = onnx.ModelProto(), self._source_path.with_name("probe.onnx")
        probe_model.CopyFrom(self._model)
        probe_model.graph.output.extend(map(helper.make_empty_tensor_value_info, peaks))
        onnx.save(probe_model, probe_path)
        for outputs in map(OnnxSession(probe_path).compute_outputs, calibration_inputs):
            for name, activation in zip(peaks, outputs[1:], strict=True):
                rows = np.abs(activation).reshape(-1, activation.shape[-1])
                peaks[name] = np.maximum(peaks[name], rows.max(axis=0))
                if len(rows) > 1:
                    pooled_inputs.discard(name)
        return peaks, pooled_inputs

    def _is_quantizable(self, node: NodeProto) -> bool:
        shape = self._get_weight_shape(node.input[1]) if node.op_type == "MatMul" else ()
        return len(shape) == 2 and min(shape) >= _MIN_QUANTIZED_DIMENSION

    def _is_down_projection(self, node: NodeProto) -> bool:
        input_size, output_size = self._get_weight_shape(node.input[1])
        return input_size > output_size

    def _get_weight_shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of the weight `name`, or () if the graph computes that value."""
        return tuple(self._weights[name].dims) if name in self._weights else ()

    def _read_weight(self, name: str) -> NDArray[Any]:
        return read_weight(self._weights[name], self._source_path)


def _add_fused_product(
    graph: OnnxGraphBuilder, hidden: str, values: Tensor, scale: Tensor, bias: FloatArray | None
) -> str:
    """Quantize `hidden`, multiply it by the int8 `values` with column `scale`, and add `bias`."""
    bias_inputs = () if bias is None else ("", bias)
    return graph.add_op(
        "DynamicQuantizeMatMul", hidden, values, scale, *bias_inputs, domain=CONTRIB_DOMAIN
    )


def _add_standard_product(
    graph: OnnxGraphBuilder, hidden: str, values: Tensor, scale: Tensor, bias: FloatArray | None
) -> str:
    """Add the standard operators that ONNX Runtime fuses into `_add_fused_product`'s."""
    outputs = [f"{hidden}.{name}" for name in ("quantized", "scale", "zero_point")]
    graph.nodes.append(helper.make_node("DynamicQuantizeLinear", [hidden], outputs))
    quantized, input_scale, zero_point = outputs
    product = graph.add_op("MatMulInteger", quantized, values, zero_point)
    product = graph.add_op("Cast", product, to=onnx.TensorProto.FLOAT)
    output = graph.add_op("Mul", product, graph.add_op("Mul", input_scale, scale))
    return output if bias is None else graph.add_op("Add", output, bias)
