"""Each kind of model as a `Program`. It imports TensorFlow."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from burnish._base.calls import Arguments, Call, Namer, Parameters
from burnish._base.tensor_info import ValueInfo, type_name
from burnish._base.trees import Constant, Leaf, Tree
from burnish._errors import InputError, Unsupported
from burnish._sources.tensorflow.contents import operations, serving_graph
from burnish._sources.tensorflow.interface import Interface
from burnish._sources.tensorflow.layout import DEFAULT_SIGNATURE, newest
from burnish._sources.tensorflow.messages import printable, reason_of
from burnish._sources.tensorflow.program import Program, number_type

_INFERENCE = {"training": Constant("False", False)}
# These depend on what else the process has built.
_AUTOMATIC_NAME = re.compile(r"(keras_tensor|input_layer)(_\d+)?")


def _interface(name: str, parameters: Parameters, **known: Any) -> Interface:
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    threads = threads or int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0))
    threads = threads or len(os.sched_getaffinity(0))
    known = {"arguments": None, "inputs": [], **known}
    return Interface(printable(name), tf.__version__, threads, parameters, **known)


def _info(name: str, spec: Any) -> ValueInfo:
    shape = tf.TensorShape(spec.shape)
    dtype = number_type(spec, f"the input '{name}'")
    return name, type_name(dtype), None if shape.rank is None else tuple(shape.as_list())


def _is_double(variables: Any) -> bool:
    return any(tf.as_dtype(variable.dtype) == tf.float64 for variable in variables)


def _tracer(call: Callable[..., Any], autograph: bool = False) -> Callable[..., Any]:
    """It runs the Python code each time."""
    return lambda *a, **k: tf.function(call, autograph=autograph).get_concrete_function(*a, **k)


def _of_subclass(model: Any, name: str) -> Program:
    own = Parameters.of(model.call)
    inference = {"training": False} if "training" in own.named or own.more_named else {}
    trace = _tracer(lambda *a, **k: model(*a, **(inference | k)))
    own.defaults.update(_INFERENCE)
    interface = _interface(name, own, is_keras=True, is_double=_is_double(model.weights))
    return Program(model, trace, interface)


def _layers(model: Any) -> list[Any]:
    return [each for layer in getattr(model, "layers", ()) for each in (layer, *_layers(layer))]


def _of_keras(model: Any, name: str) -> Program:
    if not model.built:
        raise InputError(f"{name} has no weights yet.\nBuild it, and train it or load its weights.")
    if stateful := [each.name for each in _layers(model) if getattr(each, "stateful", False)]:
        raise Unsupported(
            f"{name} keeps state between calls in {stateful}, which a package would not.\n"
            "Pass that state in and out, with initial_state and return_state."
        )
    keras = sys.modules["keras"]
    if not isinstance(model, keras.Sequential | keras.Function):
        return _of_subclass(model, name)
    structure = model.inputs if isinstance(model, keras.Sequential) else model.input
    specs = keras.tree.flatten(structure)
    by_key = isinstance(structure, Mapping)
    given = structure if by_key or len(specs) > 1 else specs[0]
    names = [spec.name for spec in specs]
    namer = Namer(None if by_key or any(map(_AUTOMATIC_NAME.fullmatch, names)) else names)
    if by_key and len(structure) == len(specs):
        namer = Namer(sorted(structure))
    parameters = Parameters(["inputs"], ["inputs"], ["inputs"], _INFERENCE)
    example = Call(keras.tree.map_structure(lambda _: np.empty(0), given))
    arguments = Arguments.of(parameters, example, namer)
    inputs = [_info(name, spec) for name, spec in zip(namer.tensors, specs, strict=True)]
    if isinstance(model, keras.Sequential):
        # One without an Input records the batch size of its first call.
        inputs = [(name, dtype, shape and (None, *shape[1:])) for name, dtype, shape in inputs]

    def call(inputs: Any) -> Any:
        if given is not structure and not isinstance(model, keras.Sequential):
            inputs = keras.tree.pack_sequence_as(structure, [inputs])
        return model(inputs, training=False)

    interface = _interface(name, parameters, arguments=arguments, inputs=inputs, is_keras=True)
    return Program(model, _tracer(call), interface)


def _refuse_jax(graph: Any, name: str) -> None:
    if "XlaCallModule" in operations(graph):
        raise Unsupported(
            f"{name} was written from JAX, and tf2onnx cannot convert the XLA program in it.\n"
            "Optimize the JAX function itself: burnish.optimize(function, data, params=params)."
        )


def _of_signatures(model: Any, name: str) -> Program:
    keys = sorted(model.signatures)
    if DEFAULT_SIGNATURE not in keys and len(keys) > 1:
        raise Unsupported(
            f"{name} has the signatures {keys}, and no '{DEFAULT_SIGNATURE}'.\n"
            "Save it with the one to optimize as its default."
        )
    key = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in keys else keys[0]
    signature = model.signatures[key]
    _refuse_jax(signature.graph.as_graph_def(), name)
    specs = signature.structured_input_signature[1]
    names = sorted(specs)
    if not names:
        raise Unsupported(f"{name} takes no input.\nSave it with a signature that takes one.")
    # A signature's inputs have no order.
    parameters = Parameters(names if len(names) == 1 else [], names, names, {})
    trees: dict[str, Tree] = {name: Leaf(name) for name in names}
    interface = _interface(
        name,
        parameters,
        arguments=Arguments(parameters.positional, trees, {}),
        inputs=[_info(name, specs[name]) for name in names],
        notes=(f"Of its {len(keys)} signatures, only '{key}' is optimized.",) * (len(keys) > 1),
    )
    return Program(model, lambda **_: signature, interface)


def of_object(model: Any, name: str = "") -> Program:
    keras = sys.modules.get("keras")
    if keras is not None and isinstance(model, keras.Model):
        return _of_keras(model, name or model.name)
    if getattr(model, "signatures", None):
        return _of_signatures(model, name or "the SavedModel")
    name = name or type(model).__name__
    if not callable(model):
        raise InputError(
            f"{name} has no signature, and cannot be called.\n"
            "Give a model with a __call__ method, or save it with a serving signature."
        )
    # inspect does not see through a tf.function that is a method.
    method = model if isinstance(model, tf.types.experimental.Callable) else model.__call__
    trace = _tracer(lambda *args, **kwargs: model(*args, **kwargs), autograph=True)
    is_double = _is_double(getattr(model, "variables", ()))
    interface = _interface(name, Parameters.of(method), is_double=is_double)
    return Program(model, trace, interface)


def of_path(path: Path, name: str, threads: int | None) -> Program:
    if threads:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
    if is_folder := path.is_dir():
        path = newest(path)
        graph = serving_graph(path)
        _refuse_jax(graph.graph_def, name)
    try:
        if is_folder:
            model = tf.saved_model.load(str(path), list(graph.meta_info_def.tags))
        else:
            import keras

            model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:
        raise InputError(
            f"{name} cannot be loaded: {reason_of(error)}.\n"
            "No code from a file is run. If it has layers or operations of its own, load it in "
            "Python and give the model to burnish.optimize."
        ) from error
    return of_object(model, name)
