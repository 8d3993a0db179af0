"""Seeded tensors and modules, and a comparison of nested results."""

import dataclasses
from collections.abc import Mapping

import torch


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def dense(inputs, outputs):
    torch.manual_seed(0)
    return torch.nn.Linear(inputs, outputs)


def assert_same(actual, expected, tolerance=1e-4):
    """The same classes and structure throughout, and close values."""
    assert type(actual) is type(expected)
    if isinstance(expected, Mapping):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()), tolerance)
    elif dataclasses.is_dataclass(expected):
        assert_same(vars(actual), vars(expected), tolerance)
    elif isinstance(expected, tuple | list):
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, tolerance)
    else:
        torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)


def rows_of(package):
    """The first row of each recipe and runtime."""
    return {(row["name"], row["runtime"]): row for row in reversed(package.report["candidates"])}


def winner_of(package):
    return package.report["candidates"][package.report["winner"]]


class _Spy:
    def __init__(self, name, layer, ran):
        self.name, self.layer, self.ran = name, layer, ran

    def __call__(self, *args):
        self.ran.append(self.name)
        return self.layer.forward(*args)


def layers_run(layers):
    """A list that gets a layer's name whenever PyTorch runs it. A hook would keep a part slow."""
    ran = []
    for name, layer in layers.items():
        layer._compiled_call_impl = _Spy(name, layer, ran)
    return ran
