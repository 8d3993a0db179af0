"""Arguments and StableHLO text for the functions of `stablehlo_cases`."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir

SIZES = [{"b": 1, "t": 5}, {"b": 3, "t": 4}, {"b": 4, "t": 7}]


def values(spec, sizes, seed):
    """For "f32:b,3": normal floats, small integers of either sign, or booleans."""
    dtype, _, axes = spec.partition(":")
    shape = [sizes.get(axis) or int(axis) for axis in axes.split(",") if axis]
    generator = np.random.default_rng(seed)
    if dtype.endswith(("f16", "f32", "f64")):
        numbers = generator.standard_normal(shape)
        return np.asarray(numbers, jnp.bfloat16 if dtype == "bf16" else f"float{dtype[1:]}")
    if dtype == "bool":
        return np.asarray(generator.random(shape) < 0.5)
    name = {"i": "int", "u": "uint"}[dtype[0]] + dtype[1:]
    return np.asarray(generator.integers(-7 * (dtype[0] == "i"), 8, shape), name)


def text_of(function, specs, symbolic=True):
    return _text_of(function, tuple(specs), symbolic)


@cache
def _text_of(function, specs, symbolic):
    scope = export.SymbolicScope(["t >= 3"] if symbolic and ",t" in "".join(specs) else [])
    shapes = []
    for spec in specs:
        example = values(spec, SIZES[1], 0)
        shape = export.symbolic_shape(spec.partition(":")[2], scope=scope)
        shapes.append(jax.ShapeDtypeStruct(shape if symbolic else example.shape, example.dtype))
    return export.export(jax.jit(function, keep_unused=True))(*shapes).mlir_module()


def in_generic_syntax(text):
    with mlir.make_ir_context():
        return ir.Module.parse(text).operation.get_asm(print_generic_op_form=True)
