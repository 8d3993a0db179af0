"""Four architectures in Flax Linen, from tiny to full size, with seeded variables."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

Norm = functools.partial(nn.BatchNorm, use_running_average=True)


def conv(features: int, size: int, stride: int, name: str) -> nn.Conv:
    return nn.Conv(features, (size, size), stride, size // 2, use_bias=False, name=name)


class Bottleneck(nn.Module):
    width: int
    stride: int

    @nn.compact
    def __call__(self, x):
        y = nn.relu(Norm(name="bn1")(conv(self.width, 1, 1, "conv1")(x)))
        y = nn.relu(Norm(name="bn2")(conv(self.width, 3, self.stride, "conv2")(y)))
        y = Norm(name="bn3")(conv(4 * self.width, 1, 1, "conv3")(y))
        if self.stride != 1 or x.shape[-1] != y.shape[-1]:
            x = Norm(name="downsample_1")(conv(4 * self.width, 1, self.stride, "downsample_0")(x))
        return nn.relu(x + y)


class ResNet(nn.Module):
    """ResNet-50 by default. Its layers have timm's names, with "_" before a number's dot."""

    stages: tuple[int, ...] = (3, 4, 6, 3)
    width: int = 64
    classes: int = 1000

    @nn.compact
    def __call__(self, x):
        x = nn.relu(Norm(name="bn1")(conv(self.width, 7, 2, "conv1")(x)))
        x = nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, blocks in enumerate(self.stages):
            for block in range(blocks):
                stride = 2 if stage and not block else 1
                x = Bottleneck(self.width << stage, stride, name=f"layer{stage + 1}_{block}")(x)
        return nn.Dense(self.classes, name="fc")(x.mean((1, 2)))


class Block(nn.Module):
    heads: int
    exact_gelu: bool

    @nn.compact
    def __call__(self, x, mask=None):
        width = x.shape[-1]
        x += nn.MultiHeadDotProductAttention(self.heads)(nn.LayerNorm()(x), mask=mask)
        hidden = nn.gelu(nn.Dense(4 * width)(nn.LayerNorm()(x)), approximate=not self.exact_gelu)
        return x + nn.Dense(width)(hidden)


class ViT(nn.Module):
    """ViT-B/16 by default."""

    patch: int = 16
    width: int = 768
    depth: int = 12
    heads: int = 12
    classes: int = 1000

    @nn.compact
    def __call__(self, x):
        x = nn.Conv(self.width, (self.patch, self.patch), self.patch, "VALID")(x)
        x = x.reshape(x.shape[0], -1, self.width)
        first = self.param("first", nn.initializers.zeros, (1, 1, self.width))
        x = jnp.concatenate([jnp.tile(first, (x.shape[0], 1, 1)), x], axis=1)
        x += self.param("positions", nn.initializers.zeros, (1, *x.shape[1:]))
        for _ in range(self.depth):
            x = Block(self.heads, exact_gelu=False)(x)
        return nn.Dense(self.classes)(nn.LayerNorm()(x)[:, 0])


class Encoder(nn.Module):
    """DistilBERT's size by default. Token 0 is padding."""

    vocabulary: int = 30522
    positions: int = 512
    width: int = 768
    depth: int = 6
    heads: int = 12
    classes: int = 2

    @nn.compact
    def __call__(self, tokens):
        table = self.param("positions", nn.initializers.zeros, (self.positions, self.width))
        x = nn.Embed(self.vocabulary, self.width)(tokens) + table[: tokens.shape[1]]
        mask = nn.make_attention_mask(tokens > 0, tokens > 0)
        for _ in range(self.depth):
            x = Block(self.heads, exact_gelu=True)(x, mask)
        return nn.Dense(self.classes)(nn.LayerNorm()(x)[:, 0])


class Lstm(nn.Module):
    vocabulary: int = 10000
    width: int = 512
    depth: int = 2
    classes: int = 2

    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(self.vocabulary, self.width)(tokens)
        for _ in range(self.depth):
            x = nn.RNN(nn.OptimizedLSTMCell(self.width))(x)
        return nn.Dense(self.classes)(x[:, -1])


def seeded_variables(module: nn.Module, example: Any) -> Any:
    """Unlike Flax's own first values, no bias or mean is 0, and no scale or variance is 1."""
    random = np.random.default_rng(0)

    def draw(path, leaf):
        names = [key.key for key in path]
        values = random.standard_normal(leaf.shape, np.float32)
        if names[-1] in ("scale", "var"):
            # A small last scale keeps a deep sum of residuals near 1.
            return np.exp(values / 4) / (4 if names[-2:] == ["bn3", "scale"] else 1)
        if names[-1] == "kernel":
            splits_heads = names[-2] in ("query", "key", "value")
            return values / (leaf.shape[0] if splits_heads else values[..., 0].size) ** 0.5
        return values if names[-1] == "embedding" else values / 4

    shapes = jax.eval_shape(module.init, jax.random.key(0), example)
    return jax.tree_util.tree_map_with_path(draw, shapes)


def images(side: int, count: int, seed: int = 0):
    return np.random.default_rng(seed).standard_normal((count, side, side, 3), np.float32)


def sentences(vocabulary: int, length: int, count: int, seed: int = 0):
    """Each is padded with zeros from somewhere in its second half."""
    random = np.random.default_rng(seed)
    tokens = random.integers(1, vocabulary, (count, length), np.int32)
    return tokens * (np.arange(length) < random.integers(length // 2, length + 1, (count, 1)))


@dataclass(frozen=True)
class Case:
    module: nn.Module
    batch: Callable[..., Any]
    """Of a count and a seed."""

    def variables(self) -> Any:
        return seeded_variables(self.module, self.batch(1))


TINY = {
    "resnet": Case(ResNet((2, 1), 8, 10), functools.partial(images, 32)),
    "vit": Case(ViT(4, 32, 2, 4, 10), functools.partial(images, 12)),
    "encoder": Case(Encoder(50, 24, 32, 2, 4, 3), functools.partial(sentences, 50, 10)),
    "lstm": Case(Lstm(50, 16, 2, 3), functools.partial(sentences, 50, 10)),
}
FULL = {
    "ResNet-50": Case(ResNet(), functools.partial(images, 224)),
    "ViT-S/16": Case(ViT(width=384, heads=6), functools.partial(images, 224)),
    "Encoder": Case(Encoder(), functools.partial(sentences, 30522, 64)),
    "LSTM": Case(Lstm(), functools.partial(sentences, 10000, 64)),
}
