"""Flax models whose cost is known."""

import contextlib
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np

import burnish
from tests.support.cost_onnx import STAGES

Bits = tuple[int | str, int | str]


def marked(bits: Bits, weight: bool = True) -> contextlib.AbstractContextManager[Any]:
    return jax.named_scope(f"layer_quant_lhs{bits[0]}_rhs{bits[1]}_lw{int(weight)}")


class Dense(nn.Module):
    features: int
    bits: Bits

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        with marked(self.bits):
            return nn.Dense(self.features)(x)


class Conv(nn.Module):
    kernel: Sequence[int]
    strides: Sequence[int] | int
    bits: Bits
    features: int = 16

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        with marked(self.bits):
            return nn.Conv(self.features, self.kernel, self.strides, use_bias=False)(x)


class TwoInputs(nn.Module):
    bits: Bits

    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        with marked(self.bits, weight=False):
            return a @ b


class ResNet50(nn.Module):
    bits: Bits
    outer_bits: Bits

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        def conv(x: jax.Array, width: int, size: int, stride: int, bits: Bits = self.bits) -> Any:
            x = Conv((size, size), stride, bits, width)(x)
            return nn.BatchNorm(use_running_average=not train)(x)

        x = nn.max_pool(nn.relu(conv(x, 64, 7, 2, self.outer_bits)), (3, 3), (2, 2), "SAME")
        for width, blocks in STAGES:
            for block in range(blocks):
                stride = 2 if block == 0 and width > 64 else 1
                y = nn.relu(conv(nn.relu(conv(x, width, 1, 1)), width, 3, stride))
                y = conv(y, 4 * width, 1, 1)
                x = nn.relu(y + (conv(x, 4 * width, 1, stride) if block == 0 else x))
        return Dense(1000, self.outer_bits)(x.mean((1, 2)))


def state_of(module: nn.Module, shapes: Sequence[Sequence[int]], **kwargs: Any) -> Any:
    inputs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return jax.eval_shape(lambda *x: module.init(jax.random.key(0), *x, **kwargs), *inputs)


def proto_of(module: nn.Module, *shapes: Sequence[int], **kwargs: Any) -> bytes:
    state = state_of(module, shapes, **kwargs)
    return burnish.load_hlo_proto_from_model(module, state, shapes, **kwargs)
