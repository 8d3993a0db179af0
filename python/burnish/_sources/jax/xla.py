"""StableHLO text, run by XLA on the processor with its 16-bit floats widened."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.extend.backend
import jax.extend.mlir
import numpy as np
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from burnish._sources.jax.arrays import processor

WIDENED = "The model has 16-bit floats. The reference and the baseline compute them in float32."

_NARROW_TYPE = re.compile(r"(?<=[<x])b?f16(?=>)|(?<=_type = )b?f16\b")
_NARROW_CONSTANT = re.compile(r"dense<([^<>]*)> : tensor<((?:\d+x)*)(b?f16)>")
_TYPES = {"f16": np.dtype(np.float16), "bf16": np.dtype(jax.numpy.bfloat16)}


def has_narrow_floats(text: str) -> bool:
    return _NARROW_TYPE.search(text) is not None


def _wide_constant(constant: re.Match[str]) -> str:
    """Decimal numbers stay. Large constants, infinities and NaN are written as their bits."""
    values, sizes, name = constant.groups()

    def one(bits: re.Match[str]) -> str:
        value = np.array(int(bits[0], 16), np.uint16).view(_TYPES[name])
        return f"0x{value.astype(np.float32).view(np.uint32):08X}"

    if values.startswith('"0x'):
        array = np.frombuffer(bytes.fromhex(values[3:-1]), _TYPES[name])
        values = f'"0x{array.astype("<f4").tobytes().hex()}"'
    else:
        values = re.sub(r"0x[0-9A-Fa-f]+", one, values)
    return f"dense<{values}> : tensor<{sizes}f32>"


def widened(text: str) -> str:
    return _NARROW_TYPE.sub("f32", _NARROW_CONSTANT.sub(_wide_constant, text))


def _fix_sizes(module: Any, shapes: Sequence[Sequence[int]]) -> None:
    """Gives @main static arguments, from which refinement finds every other size."""
    main: Any = ir.SymbolTable(module.operation)["main"]
    with ir.InsertionPoint.at_block_begin(main.entry_block):
        for argument, shape in zip(main.arguments, shapes, strict=True):
            declared = ir.RankedTensorType(argument.type)
            if not declared.has_static_shape:
                argument.set_type(ir.RankedTensorType.get(shape, declared.element_type))
                loose = stablehlo.ConvertOp(declared, argument).operation
                argument.replace_all_uses_except(loose.result, loose)
    kind = ir.FunctionType.get([argument.type for argument in main.arguments], main.type.results)
    main.attributes["function_type"] = ir.TypeAttr.get(kind)


def _compile(text: str, shapes: Sequence[Sequence[int]]) -> Any:
    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(widened(text))
        _fix_sizes(module, shapes)
        code = mlir.module_to_bytecode(module)
    code = jax.extend.mlir.refine_polymorphic_shapes(
        code, enable_shape_assertions=True, validate_static_shapes=True, enable_shardy=True
    )
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    return processor().client.compile_and_load(code, [processor()], options)


class Program:
    """Compiles `text_for(*arguments)` once for each set of shapes."""

    def __init__(self, text_for: Callable[..., str]) -> None:
        self._text_for = text_for
        self._compiled: dict[tuple[tuple[int, ...], ...], Any] = {}

    def __call__(self, weights: list[Any], *inputs: Any) -> list[Any]:
        shapes = tuple(array.shape for array in inputs)
        if shapes not in self._compiled:
            text = self._text_for(weights, *inputs)
            self._compiled[shapes] = _compile(text, [array.shape for array in [*weights, *inputs]])
        outputs: list[Any] = self._compiled[shapes].execute([*weights, *inputs])
        return outputs
