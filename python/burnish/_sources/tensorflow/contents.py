"""What a SavedModel's graph file says. It imports TensorFlow, but runs nothing of the model."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from burnish._errors import InputError
from burnish._sources.tensorflow.layout import DEFAULT_SIGNATURE, GRAPH_FILE


def serving_graph(folder: Path) -> Any:
    """The MetaGraphDef that a server would load."""
    model = saved_model_pb2.SavedModel()
    try:
        model.ParseFromString((folder / GRAPH_FILE).read_bytes())
    except (DecodeError, OSError):
        model.Clear()
    if not model.meta_graphs:
        raise InputError(
            f"{folder / GRAPH_FILE} cannot be read as a SavedModel.\n"
            "Copy or download that file again."
        )
    return min(model.meta_graphs, key=lambda graph: list(graph.meta_info_def.tags) != ["serve"])


def operations(graph: Any) -> set[str]:
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    return {node.op for nodes in bodies for node in nodes}


def _tensor(name: str, dtype: int, shape: Any) -> dict[str, Any]:
    sizes = None if shape.unknown_rank else [None if d.size < 0 else d.size for d in shape.dim]
    return {"name": name, "dtype": tf.as_dtype(dtype).name if dtype else "", "shape": sizes}


def _tensors(infos: Any) -> list[dict[str, Any]]:
    return [_tensor(name, infos[name].dtype, infos[name].tensor_shape) for name in sorted(infos)]


def _variables(graph: Any) -> list[dict[str, Any]]:
    if graph.object_graph_def.nodes:
        saved = [n.variable for n in graph.object_graph_def.nodes if n.HasField("variable")]
        return [_tensor(v.name, v.dtype, v.shape) | {"trainable": v.trainable} for v in saved]
    # TensorFlow 1 wrote no objects.
    return [
        _tensor(node.name, node.attr["dtype"].type, node.attr["shape"].shape) | {"trainable": None}
        for node in graph.graph_def.node
        if node.op in ("VarHandleOp", "VariableV2")
    ]


def contents(folder: Path) -> dict[str, Any]:
    graph = serving_graph(folder)
    signatures = graph.signature_def
    names = [name for name in signatures if not name.startswith("__saved_model_")]
    return {
        "tensorflow_version": graph.meta_info_def.tensorflow_version,
        "tags": list(graph.meta_info_def.tags),
        "signatures": [
            {
                "name": name,
                "inputs": _tensors(signatures[name].inputs),
                "outputs": _tensors(signatures[name].outputs),
            }
            for name in sorted(names, key=lambda name: (name != DEFAULT_SIGNATURE, len(name), name))
        ],
        "variables": _variables(graph),
    }
