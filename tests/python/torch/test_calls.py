"""How batches become calls and labels, and how results keep their classes."""

import dataclasses

import pytest
import torch
from torch import nn

import burnish
from burnish import _core
from burnish._base import trees
from burnish._sources.torch.adapter import open_module
from tests.support.torch_helpers import assert_same, dense, randn

X, CLASSES = randn(40, 4), torch.arange(40) % 3


class Flagged(nn.Module):
    def forward(self, x, features=False):
        return x if features else x[:, :3]


class Tokens(nn.Module):
    def forward(self, input_ids, token_type_ids=None, **_more):
        return input_ids[:, :3] if token_type_ids is None else input_ids[:, :3] + token_type_ids


class Detector(nn.Module):
    def forward(self, images, targets=None):
        return [{"scores": image.flatten()} for image in images]


class Stepped(nn.Module):
    def forward(self, x, steps=None):
        return x if steps is None else x * steps[:, None]


@pytest.mark.parametrize(
    ("module", "batch", "names"),
    [
        (nn.GRU(4, 3, batch_first=True), (randn(8, 5, 4), randn(8, 1)), ["input"]),
        (Flagged(), (X[:1], CLASSES[:1]), ["x"]),
        (Tokens(), (X[:1], CLASSES[:1]), ["input_ids"]),
        (Tokens(), {"input_ids": X[:2], "text": ["a", "b"]}, ["input_ids"]),
        (dense(4, 3), {"image": X[:2], "label": CLASSES[:2], "path": ["a", "b"]}, ["input"]),
        (Detector(), ((X,), ({"boxes": X},)), ["images.0"]),
        (Stepped(), (X, CLASSES), ["x", "steps"]),
    ],
)
def test_only_the_inputs_of_a_batch_reach_the_module(module, batch, names):
    model = open_module(module)
    model.read([batch])
    assert [name for name, _, _ in model.inputs] == names


@pytest.mark.parametrize(
    ("module", "batch", "used"),
    [
        (dense(4, 3), (X, CLASSES), True),
        (dense(4, 1), (X, CLASSES % 2), True),
        (nn.ConstantPad1d((0, 9), -9), (X, X.argmax(1)), True),
        (dense(4, 64), (X, CLASSES), False),
        (dense(4, 1), (X, torch.arange(40)), False),
        (nn.Conv2d(1, 1, 1), (X.view(40, 1, 2, 2), CLASSES), False),
    ],
)
def test_targets_are_labels_only_for_a_classifier_of_them(module, batch, used):
    assert (open_module(module).read([batch]).labels is not None) == used


@dataclasses.dataclass(frozen=True)
class Doubled:
    value: torch.Tensor

    def __post_init__(self):
        object.__setattr__(self, "value", 2 * self.value)


class Record(dict):
    pass


@pytest.mark.parametrize("result", [Doubled(X), X.max(1), Record(b=X, a=X)])
def test_a_stored_result_keeps_its_class_and_values(result):
    tensors = {}

    def leaf(path, tensor):
        tensors[str(path)] = tensor
        return trees.Leaf(str(path))

    tree = trees.from_json(trees.to_json(trees.tree_of(result, leaf)))
    assert_same(tree.build(tensors), result)


class Closed(nn.Module):
    def __init__(self, extra=None):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)
        self.step = lambda x: (self.norm(x), extra)

    def forward(self, x):
        return self.step(x)


def test_a_closure_does_not_run_the_callers_module():
    module = Closed()
    open_module(module).read(X)
    assert module.norm.num_batches_tracked == 0


def test_a_result_that_cannot_be_stored_is_refused():
    with pytest.raises(burnish.Unsupported, match=r"returns torch\.int8, which a package cannot"):
        burnish.optimize(Closed(torch.int8), X)


def test_a_frameworks_winner_converts_types_as_any_other():
    module = dense(4, 2)
    package = burnish.optimize(module, X[:4], runtimes="torch", threads=1)
    assert_same(package(X.double()), module(X))
    with pytest.raises(burnish.InputError, match="takes f32, but its array is bool"):
        package(X > 0)


def test_an_empty_batch_is_passed_over():
    assert open_module(dense(4, 2)).read([X, X[:0], X[:3]]).batch_sizes == [40, 3]


class Variadic(nn.Module):
    def forward(self, *tensors):
        return -tensors[0]


class Unsorted(nn.Module):
    def forward(self, x, *, z, a):
        return x + z - a


@pytest.mark.parametrize(("module", "names"), [(Variadic(), ["input"]), (Unsorted(), [*"xza"])])
def test_arrays_from_a_file_reach_the_arguments_of_their_names(module, names):
    tensors = {name: randn(2, 4, seed=seed) for seed, name in enumerate(names)}
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    trace = open_module(module).bind(_core.spool([arrays])).runners[1]
    trace.build(1)
    first, *keywords = tensors.items()
    assert_same(trace.run(arrays, 1)["output"], module(first[1], **dict(keywords)).numpy())
