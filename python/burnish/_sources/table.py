"""The model that a caller hands over. Whoever holds one has imported its framework."""

import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from burnish import _core
from burnish._base.framework import Framework
from burnish._base.imports import is_a
from burnish._errors import InputError
from burnish._samples.axes import DynamicAxes
from burnish._samples.data import Spooled, is_path, read_data
from burnish._sources.adapter import Options
from burnish._sources.source import FrameworkSource


@runtime_checkable
class Source(Framework, Protocol):
    def read(self, data: Any) -> Spooled:
        """Spool the caller's batches."""


def _is_tensorflow(model: object) -> bool:
    return is_a(model, "keras", "Model") or is_a(
        model, "tensorflow", "__internal__", "tracking", "Trackable"
    )


def _hears(model: Any) -> bool:
    """Whether a model of transformers answers a window of sound, and can time its answer."""
    return (
        model.main_input_name == "input_features"
        and all(hasattr(model.config, name) for name in ("num_mel_bins", "max_source_positions"))
        and getattr(model.generation_config, "no_timestamps_token_id", None) is not None
    )


def generates_text(model: Any) -> bool:
    if "transformers" not in sys.modules or not is_a(model, "torch", "nn", "Module"):
        return False
    can_generate = getattr(model, "can_generate", bool)
    reads = getattr(model, "main_input_name", "") if can_generate() else ""
    return reads == "input_ids" or (bool(reads) and _hears(model))


def with_tokenizer(options: dict[str, object], source: Any, data: object) -> dict[str, object]:
    """Text for a model in memory is read with the tokenizer that came with it."""
    is_text = is_path(data) and not str(data).endswith((".npz", ".npy", ".safetensors"))
    if not is_text or options["tokenizer"] or not hasattr(source, "own_tokenizer"):
        return options
    return options | {"tokenizer": source.own_tokenizer()}


@dataclass(frozen=True)
class _Row:
    claims: Callable[[object], bool]
    opener: str
    """Takes the model and `Options`. Importing it imports the framework."""
    takes_params: bool = False
    generates: bool = False


# The first that claims a model has it. Keras on PyTorch makes modules too, and all can be called.
_FRAMEWORKS = (
    _Row(_is_tensorflow, "burnish._sources.tensorflow.adapter:open_object"),
    _Row(generates_text, "burnish._sources.transformers.source:open_generator", generates=True),
    _Row(
        lambda model: is_a(model, "torch", "nn", "Module"),
        "burnish._sources.torch.adapter:open_module",
    ),
    _Row(
        lambda model: is_a(model, "torch", "export", "ExportedProgram"),
        "burnish._sources.torch.files:open_program",
    ),
    _JAX := _Row(
        lambda model: callable(model) and "jax" in sys.modules,
        "burnish._sources.jax.adapter:open_function",
        takes_params=True,
    ),
)


def _row_of(model: object, generates: bool) -> _Row | None:
    rows = (row for row in _FRAMEWORKS if generates or not row.generates)
    return next((row for row in rows if row.claims(model)), None)


def is_jax_function(model: object) -> bool:
    return _row_of(model, False) is _JAX


def _in_framework(model: Any, options: Options, generates: bool) -> Source | None:
    row = _row_of(model, generates)
    if options.params is not None and not (row and row.takes_params):
        raise InputError("params is for a JAX function or a Flax module.\nLeave it out.")
    source = pkgutil.resolve_name(row.opener)(model, options) if row else model
    if isinstance(source, Source):
        return source
    if options.dynamic_axes:
        raise InputError("dynamic_axes is for a model in a framework.\nLeave it out.")
    return None


@contextmanager
def open_source(
    model: Any, data: Any, params: Any, dynamic_axes: DynamicAxes, generates: bool = False
) -> Iterator[tuple[Any, Spooled]]:
    """What the core takes for the model, and its samples. `generates` lets one that can."""
    if source := _in_framework(model, Options(params, dynamic_axes), generates):
        if is_path(data) and isinstance(source, FrameworkSource):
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
