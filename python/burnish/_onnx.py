"""What Burnish asks of the onnx package."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
import onnx.inliner
import onnx.version_converter
from google.protobuf.message import DecodeError, EncodeError

from burnish._errors import RuntimeFailure, Unsupported, first_line


def _read(path: Path) -> onnx.ModelProto:
    return onnx.load(path, format="protobuf", load_external_data=False)


def _write(model: onnx.ModelProto, path: Path) -> None:
    try:
        path.write_bytes(model.SerializeToString())
    except OSError as error:
        raise RuntimeFailure(
            f"{path} could not be written: {error.strerror}.\nFree some space, or set TMPDIR."
        ) from error


def convert(source: Path, target: Path, opset: int) -> None:
    """Write the model with its local functions inlined, converted to `opset`."""
    model = _read(source)
    step = "the model's local functions could not be inlined"
    try:
        if model.functions:
            model = onnx.inliner.inline_local_functions(model, convert_version=True)
        versions = [o.version for o in model.opset_import if o.domain in ("", "ai.onnx")]
        if versions and versions[0] != opset:
            step = f"the model could not be converted from opset {versions[0]} to {opset}"
            model = onnx.version_converter.convert_version(model, opset)
    except Exception as error:  # onnx's errors have no common base.
        # Its assertions start with a source line and the condition.
        reason = first_line(error).rpartition("` failed: ")[2]
        raise Unsupported(f"{step}: {reason}.\nExport it again with opset {opset}.") from error
    _write(model, target)


def save(model: onnx.ModelProto, folder: Path) -> Path:
    """Write the model into an empty folder, and leave the caller's object as it is."""
    path = folder / "model.onnx"
    try:
        _write(model, path)
    except (EncodeError, ValueError):
        # Over protobuf's 2 GB. Saving with external data strips the tensors that it is given.
        copy = onnx.ModelProto()
        copy.CopyFrom(model)
        onnx.save(copy, path, save_as_external_data=True, location="model.onnx.data")
    return path


def _node_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for node in nodes:
        for attribute in node.attribute:
            yield attribute.t
            yield from attribute.tensors
            for graph in (attribute.g, *attribute.graphs):
                yield from graph.initializer
                yield from _node_tensors(graph.node)


def external_files(path: Path) -> list[str]:
    """The data files that a model names. A damaged model names none; the core reports it."""
    try:
        model = _read(path)
    except DecodeError:
        return []
    tensors = [*model.graph.initializer, *_node_tensors(model.graph.node)]
    for function in model.functions:
        tensors.extend(_node_tensors(function.node))
    return sorted({e.value for t in tensors for e in t.external_data if e.key == "location"})
