"""What tf2onnx needs for common Keras layers. It imports TensorFlow and tf2onnx."""

from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.core.protobuf import saved_model_pb2
from tf2onnx import utils
from tf2onnx.optimizer.transpose_optimizer import TransposeOptimizer

from burnish._sources.tensorflow.layout import GRAPH_FILE


def allow_inlining(saved: Path) -> None:
    """A function with jit_compile, such as Keras's grouped convolution, would stay a call."""
    model = saved_model_pb2.SavedModel.FromString((saved / GRAPH_FILE).read_bytes())
    for function in model.meta_graphs[0].graph_def.library.function:
        for each in (function, *function.node_def):
            for name in ("_XlaMustCompile", "_noinline"):
                each.attr.pop(name, None)
    (saved / GRAPH_FILE).write_bytes(model.SerializeToString())


def allow_scalar_addends() -> None:
    """A scalar that is added to a convolution, as in hard swish, makes tf2onnx give up on all of a
    model's transposes."""
    original = TransposeOptimizer._add_handler

    def handle(optimizer: Any, transpose: Any, add: Any) -> Any:
        addend = add.inputs[1]
        if addend.is_const() and addend.get_tensor_value(as_list=False).ndim == 0:
            return optimizer._handle_node_having_branches(transpose, add)
        return original(optimizer, transpose, add)

    TransposeOptimizer._add_handler = handle


def _erfc(graph: Any, node: Any, _name: str, _arguments: object) -> None:
    """erfc(x) = 1 - erf(x). TensorFlow's exact GELU has it."""
    dtype = utils.map_onnx_to_numpy_type(graph.get_dtype(node.input[0]))
    one = graph.make_const(utils.make_name("one"), np.ones((), dtype))
    erf = graph.make_node("Erf", list(node.input))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


MORE_OPERATIONS: dict[str, Any] = {"Erfc": (_erfc, [])}
