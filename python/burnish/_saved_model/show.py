"""`burnish show` for a SavedModel."""

import json
import math
from pathlib import Path
from typing import Any

from burnish._base.imports import require
from burnish._base.tensor_info import TensorInfo
from burnish._sources.tensorflow.layout import newest
from burnish._sources.tensorflow.messages import printable
from burnish._sources.tensorflow.process import Process


def _line(tensor: dict[str, Any]) -> str:
    info = TensorInfo(tensor["name"], tensor["dtype"], tensor["shape"])
    return f"{info}, trainable" if tensor.get("trainable") else str(info)


def _text(found: dict[str, Any]) -> str:
    lines = [f"{found['folder']}: a SavedModel from TensorFlow {found['tensorflow_version']}"]
    for signature in found["signatures"]:
        lines += ["", f"Signature {signature['name']}"]
        lines += [f"  input   {_line(tensor)}" for tensor in signature["inputs"]]
        lines += [f"  output  {_line(tensor)}" for tensor in signature["outputs"]]
    if not found["signatures"]:
        lines += ["", "No signatures"]
    variables = found["variables"]
    count = sum(math.prod(size or 0 for size in each["shape"] or ()) for each in variables)
    lines += ["", f"Variables: {len(variables)}, with {count:,} values"]
    lines += [f"  {_line(variable)}" for variable in variables]
    return "".join(f"{printable(line)}\n" for line in lines)


def describe(folder: Path, as_json: bool) -> str:
    """The signatures and variables of a SavedModel, or of a model's newest version."""
    folder = newest(folder)
    require(["tensorflow"], str(folder), "tensorflow")
    with Process() as process:
        found = process.call("burnish._sources.tensorflow.contents:contents", folder)
    found = {"kind": "saved_model", "folder": str(folder), **found}
    return json.dumps(found, indent=2) + "\n" if as_json else _text(found)
