"""Makes an ONNX model fail on an axis that is longer than its export holds for."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import helper

from burnish._samples.axes import Dims


def add_limits(path: Path, dims: Dims, limits: Mapping[str, int]) -> None:
    """ONNX has no assertion, so a value of the first output is then written out of range."""
    model = onnx.load(path, load_external_data=False)
    graph, output = model.graph, model.graph.output[0].name
    kept = {value.name for value in graph.input}
    value = f"{output}:unchecked"
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [value if name == output else name for name in names]

    def add(kind: str, *inputs: str, **attributes: object) -> str:
        made = f"{output}:limit_{len(graph.node)}"
        graph.node.append(helper.make_node(kind, inputs, [made], **attributes))  # type: ignore[arg-type]
        return made

    for axis, limit in limits.items():
        for name in (name for name in dims if axis in dims[name] and name in kept):
            place = add("Constant", value_ints=[dims[name].index(axis)])
            size = add("Gather", add("Shape", name), place)
            over = add("Greater", size, add("Constant", value_ints=[limit]))
            extra = add("Cast", over, to=onnx.TensorProto.INT64)
            flat = add("Reshape", value, add("Constant", value_ints=[-1]))
            span = [add("Constant", value_ints=[end]) for end in (0, 1)]
            first = add("Slice", flat, *span)
            index = add("Expand", add("Mul", extra, add("Size", value)), add("Shape", first))
            flat = add("ScatterElements", flat, index, first)
            graph.node[-1].name = f"'{axis}' of '{name}' may be at most {limit}"
            value = add("Reshape", flat, add("Shape", value))
    graph.node[-1].output[0] = output
    onnx.save(model, path)
