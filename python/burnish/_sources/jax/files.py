"""A file of StableHLO text as the core's source, with XLA as its reference."""

import json
from pathlib import Path

import numpy as np

from burnish import _core
from burnish._base.framework import Bound, Export, Exporter, Shapes
from burnish._base.tensor_info import tensor_infos
from burnish._errors import Error, InputError, first_line
from burnish._sources.jax.export import write_onnx
from burnish._sources.jax.runner import Jitted, xla_threads
from burnish._sources.jax.xla import WIDENED, Program, has_narrow_floats

_UNSEEN_BATCH = 7


class MlirModel:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self._text = text
        self.inputs, self._outputs = _core.stablehlo_interface(text)
        self.optional_inputs: list[str] = []

    def _unseen_shapes(self) -> list[Shapes]:
        """The text does not say which other sizes go together, so only the batch is varied."""
        shapes = {name: shape or () for name, _, shape in self.inputs}
        if not all(isinstance(size, int) for shape in shapes.values() for size in shape[1:]):
            return []
        return [
            {
                name: tuple(size if isinstance(size, int) else _UNSEEN_BATCH for size in shape)
                for name, shape in shapes.items()
            }
        ]

    def bind(self, samples: _core.Samples) -> Bound:
        names = [name for name, _, _ in self._outputs]
        types = {info.name: np.dtype(info.dtype) for info in tensor_infos(self.inputs)}

        def write(folder: Path) -> Export:
            return write_onnx(folder, self._text, self.inputs, names, self._unseen_shapes())

        return Bound(
            self.inputs,
            self._outputs,
            json.dumps({"kind": "named"}),
            xla_threads(),
            0.0,
            [Jitted(Program(lambda *_: self._text), [], types, names, x64=True)],
            [Exporter("imported", write)],
            [WIDENED] if has_narrow_floats(self._text) else [],
        )


def open_mlir(path: Path) -> MlirModel:
    try:
        return MlirModel(path.name, path.read_text(encoding="utf-8"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} cannot be read as text: {first_line(error)}.\n"
            "Give a file that holds jax.export.export(...).mlir_module()."
        ) from error
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
