"""The model that a caller hands over. Whoever holds one has imported its framework."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from burnish import _core
from burnish._base.framework import Framework
from burnish._base.imports import is_a
from burnish._errors import InputError
from burnish._samples.data import Spooled, is_path, read_data

DynamicAxes: TypeAlias = Mapping[str, Sequence[int]] | None


@runtime_checkable
class Source(Framework, Protocol):
    def read(self, data: Any) -> Spooled:
        """Spool the caller's batches."""


def _is_tensorflow(model: object) -> bool:
    return is_a(model, "keras", "Model") or is_a(
        model, "tensorflow", "__internal__", "tracking", "Trackable"
    )


def is_jax_function(model: object) -> bool:
    """What can be called, and belongs to no other framework."""
    is_other = _is_tensorflow(model) or is_a(model, "torch", "nn", "Module")
    is_other = is_other or is_a(model, "torch", "export", "ExportedProgram")
    return callable(model) and "jax" in sys.modules and not is_other


def generates_text(model: Any) -> bool:
    if "transformers" not in sys.modules or not is_a(model, "torch", "nn", "Module"):
        return False
    can_generate = getattr(model, "can_generate", bool)
    return bool(can_generate()) and getattr(model, "main_input_name", "") == "input_ids"


def with_tokenizer(options: dict[str, object], source: Any, data: object) -> dict[str, object]:
    """Text for a model in memory is read with the tokenizer that came with it."""
    is_text = is_path(data) and not str(data).endswith((".npz", ".npy", ".safetensors"))
    if not is_text or options["tokenizer"] or not hasattr(source, "own_tokenizer"):
        return options
    return options | {"tokenizer": source.own_tokenizer()}


def _in_framework(
    model: Any, params: Any, dynamic_axes: DynamicAxes, generates: bool
) -> Source | None:
    source: Source | None = None
    # Keras on PyTorch makes modules too.
    if _is_tensorflow(model):
        from burnish._sources.tensorflow import open_object

        source = open_object(model, dynamic_axes)
    elif generates and generates_text(model):
        from burnish._sources.transformers.source import TextModel

        if dynamic_axes:
            raise InputError(
                "a model that generates text takes any length.\nLeave out dynamic_axes."
            )
        source = TextModel(model)
    elif is_a(model, "torch", "nn", "Module"):
        from burnish._sources.torch.model import ExportOptions, TorchModel

        source = TorchModel(model, ExportOptions(dynamic_axes=dynamic_axes))
    elif is_a(model, "torch", "export", "ExportedProgram"):
        from burnish._sources.torch.files import open_program
        from burnish._sources.torch.model import ExportOptions

        options = ExportOptions(dynamic_axes=dynamic_axes)
        source = open_program(model, options, name="ExportedProgram", owned=False)
    elif is_jax_function(model):
        from burnish._sources.jax import open_function

        return open_function(model, params, dynamic_axes)
    elif isinstance(model, Source):
        source = model
    elif dynamic_axes:
        raise InputError("dynamic_axes is for a model in a framework.\nLeave it out.")
    if params is not None:
        raise InputError("params is for a JAX function or a Flax module.\nLeave it out.")
    return source


@contextmanager
def open_source(
    model: Any, data: Any, params: Any, dynamic_axes: DynamicAxes, generates: bool = False
) -> Iterator[tuple[Any, Spooled]]:
    """What the engine takes for the model, and its samples. `generates` lets one that can."""
    if source := _in_framework(model, params, dynamic_axes, generates):
        if is_path(data) and hasattr(source, "take_path"):
            source.take_path(Path(data))
        yield source, Spooled(data) if data is None or is_path(data) else source.read(data)
    elif is_path(model):
        yield model, read_data(data)
    elif is_a(model, "onnx", "ModelProto"):
        from burnish import _onnx

        scratch = _core.ScratchFolder()
        try:
            yield _onnx.save(model, scratch.path), read_data(data)
        finally:
            del scratch
    else:
        raise InputError(
            f"the model is of type {type(model).__name__}.\n"
            'Give a PyTorch, JAX or Keras model, a path, "hf:owner/name", or an onnx.ModelProto.'
        )
