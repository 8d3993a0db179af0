"""Refuses a model that keeps state between calls. It imports TensorFlow."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from burnish._errors import Unsupported
from burnish._inspection.state import State
from burnish._inspection.stateless import keeps_state
from burnish._sources.tensorflow.contents import operations

_WRITES = (
    "Assign",
    "LookupTableInsert",
    "LookupTableRemove",
    "ResourceApply",
    "ResourceScatter",
    "ResourceStridedSliceAssign",
)


def refuse_writes(name: str, function: Any, run: Callable[[], object]) -> None:
    """Whatever a graph writes is lost in ONNX. `run` calls it once, to find the variables."""
    if not any(op.startswith(_WRITES) for op in operations(function.graph.as_graph_def())):
        return
    before = [(variable, variable.numpy()) for variable in function.variables]
    with contextlib.suppress(Exception):
        run()
    changed = [(v, then) for v, then in before if not np.array_equal(v.numpy(), then)]
    for variable, then in changed:
        variable.assign(then)
    raise keeps_state(name, [v.name.removesuffix(":0") for v, _ in changed] or ["a variable"])


def traced_once(name: str, model: Any, trace: Callable[[], Any]) -> Any:
    """The function that `trace` makes anew, if the model's Python code keeps nothing that it reads.

    A tf.function runs that code once. What it keeps is a tensor of the graph, which a second trace
    cannot read, or a number or a list that the second trace changes again.
    """
    before, count = State(model), len(getattr(model, "variables", ()))
    function = trace()
    once = before.now()
    if not (changed := before.differences(once)):
        return function
    try:
        captured = trace().captured_inputs
        if restless := once.differences(once.now()):
            raise keeps_state(name, restless)
        if any(map(tf.is_symbolic_tensor, captured)):
            raise keeps_state(name, changed)
    except Unsupported:
        raise
    except Exception as error:  # A model's own code may raise anything.
        raise keeps_state(name, changed) from error
    finally:
        # Layers that the trace has built stay so.
        if len(getattr(model, "variables", ())) == count:
            before.restore()
    return function
