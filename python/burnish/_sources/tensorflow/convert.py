"""From the SavedModel that a `Program` wrote to ONNX. It imports TensorFlow and tf2onnx."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import tensorflow as tf
import tf2onnx

from burnish._errors import Unsupported
from burnish._sources.tensorflow import repairs
from burnish._sources.tensorflow.messages import printable, reason_of

_OPSET = 18


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _check_operations(model: onnx.ModelProto) -> None:
    """tf2onnx leaves in what it does not know."""
    nodes = [node for graph in _graphs(model.graph) for node in graph.node]
    unknown = {node.op_type for node in nodes if not onnx.defs.has(node.op_type, node.domain)}
    if unknown:
        raise Unsupported(f"tf2onnx cannot convert {printable(', '.join(sorted(unknown)))}.")


def _rename(model: onnx.ModelProto, inputs: list[str], outputs: list[str]) -> None:
    values = [*model.graph.input, *model.graph.output]
    names = {value.name: name for value, name in zip(values, inputs + outputs, strict=True)}
    taken = {*inputs, *outputs}

    def renamed(name: str) -> str:
        return names.get(name) or (f"{name}:inner" if name in taken else name)

    for graph in _graphs(model.graph):
        named: list[Any] = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
        for value in named:
            value.name = renamed(value.name)
        for node in graph.node:
            node.input[:] = map(renamed, node.input)
            node.output[:] = map(renamed, node.output)


def convert(saved: Path, inputs: list[str], outputs: list[str], path: Path) -> None:
    try:
        repairs.allow_inlining(saved)
        repairs.allow_scalar_addends()
        root = tf.saved_model.load(str(saved))
        specs = [
            tf.TensorSpec(spec.shape, spec.dtype, f"argument_{place}")
            for place, spec in enumerate(root.flat.input_signature)
        ]
        function = tf.function(lambda *tensors: root.flat(*tensors), autograph=False)
        model, _ = tf2onnx.convert.from_function(
            function, specs, opset=_OPSET, custom_op_handlers=repairs.MORE_OPERATIONS
        )
    except Exception as error:
        raise Unsupported(f"tf2onnx failed: {reason_of(error)}.") from error
    _check_operations(model)
    _rename(model, inputs, outputs)
    onnx.save(model, path)
