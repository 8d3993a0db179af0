"""ONNX models whose cost is known."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# ResNet-50's widths and numbers of blocks.
STAGES = [(64, 3), (128, 4), (256, 6), (512, 3)]


class OnnxBuilder:
    def __init__(self, **inputs: Sequence[int | str]) -> None:
        self.inputs = [helper.make_tensor_value_info(n, 1, shape) for n, shape in inputs.items()]
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def weight(self, *shape: int) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
        return name

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def conv(self, x: str, shape: Sequence[int], strides: Sequence[int]) -> str:
        return self.add("Conv", x, self.weight(*shape), strides=strides, auto_pad="SAME_UPPER")

    def save(self, path: Path, functions: Sequence[onnx.FunctionProto] = ()) -> Path:
        output = helper.make_tensor_value_info(self.nodes[-1].output[0], 1, None)
        graph = helper.make_graph(self.nodes, "model", self.inputs, [output], self.weights)
        domains = {node.domain for node in self.nodes} - {""}
        opsets = [helper.make_opsetid("", 17), *(helper.make_opsetid(d, 1) for d in domains)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8, functions=functions)
        onnx.save(model, path)
        return path


def onnx_resnet50(path: Path) -> Path:
    net = OnnxBuilder(x=[1024, 3, 224, 224])

    def conv(x: str, channels: int, width: int, size: int, stride: int) -> str:
        return net.conv(x, [width, channels, size, size], [stride, stride])

    x = conv("x", 3, 64, 7, 2)
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for width, blocks in STAGES:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = conv(conv(x, channels, width, 1, 1), width, width, 3, stride)
            y = conv(y, width, 4 * width, 1, 1)
            x = net.add("Add", y, conv(x, channels, 4 * width, 1, stride) if block == 0 else x)
            channels = 4 * width
    net.add("Gemm", net.add("Flatten", net.add("GlobalAveragePool", x)), net.weight(2048, 1000))
    return net.save(path)
