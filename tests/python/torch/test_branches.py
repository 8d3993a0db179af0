"""No version of a module holds a decision that its example made for all later inputs."""

import contextlib
import math

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import burnish
from burnish._sources.adapter import Options
from burnish._sources.torch.adapter import open_module
from tests.support import QUICK
from tests.support.torch_helpers import assert_same, randn

SAMPLES = [randn(1, 8, seed=seed) for seed in range(3)]


class Function(nn.Module):
    """It cannot be scripted."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def graphs_of(module, folder):
    """Each graph that is offered to the gate, as a function."""
    model = open_module(module, Options(batched=False, dynamic_axes={"x": [1]}))
    bound = model.bind(model.read(SAMPLES).samples)
    graphs = {}
    for runner in bound.runners[1:3]:
        with contextlib.suppress(burnish.RuntimeFailure):
            runner.build(1)
            graphs[runner.name] = lambda x, runner=runner: runner.run({"x": x}, 1)["output"]
    for exporter in bound.exporters:
        (folder / exporter.name).mkdir()
        with contextlib.suppress(burnish.Unsupported):
            session = onnxruntime.InferenceSession(exporter.write(folder / exporter.name).model)
            graphs[exporter.name] = lambda x, session=session: session.run(None, {"x": x})[0]
    return graphs


def large(x):
    return x[x > 50]


def written(x):
    total = torch.zeros(2)
    total[:1].add_(large(x).sum())
    return x * 2 if total[0] else x


LOUD, LONG = torch.full((1, 8), 99.0), randn(1, 300)
FROZEN = {
    "sum": (lambda x: -x if x.sum() > 50 else x, LOUD),
    "item": (lambda x: x + (x > 50).sum().item(), LOUD),
    "int": (lambda x: x + int(x.max() / 50), LOUD),
    "len": (lambda x: x + len(large(x)), LOUD),
    "shape": (lambda x: x if large(x).shape[0] == 0 else -x, LOUD),
    "numel": (lambda x: -x if (x > 50).nonzero().numel() else x, LOUD),
    "tolist": (lambda x: -x if any((x[0, :2] > 50).tolist()) else x, LOUD),
    "numpy": (lambda x: x + float((x.numpy() > 50).sum()), LOUD),
    "rows": (lambda x: sum(large(x), x), LOUD),
    "slice": (lambda x: x if x[:, : (x > 50).sum()].size(1) < 3 else -x, LOUD),
    "new tensor": (lambda x: x + torch.tensor([large(x).sum()]), LOUD),
    "written": (written, LOUD),
    "long": (lambda x: -x if x.shape[1] > 200 else x, LONG),
    "unexportable side": (lambda x: torch.tensor(-x.numpy()) if x.size(1) > 200 else x, LONG),
    "multiple": (lambda x: -x if x.shape[1] % 100 == 0 else x, LONG),
    "inner size": (lambda x: -x if x[:, ::2].shape[1] > 100 else x, LONG),
    "one size": (lambda x: -x if x.shape[1] == 300 else x, LONG),
    "single": (lambda x: x if x.shape[1] > 1 else -x, randn(1, 1)),
    "loop": (lambda x: sum([x] * (1 + x.shape[1] // 200)), LONG),
    "split": (lambda x: sum(piece.sum(1) for piece in x.split(200, 1)), LONG),
    "max": (lambda x: x * max(x.shape[1], 200), LONG),
    "root": (lambda x: x / math.sqrt(x.shape[1]), LONG),
    "empty": (lambda x: x.sum(1) if x.numel() else torch.ones(1), randn(1, 0)),
}


@pytest.mark.parametrize("name", FROZEN)
def test_a_graph_takes_the_other_path_too_or_is_left_out(name, tmp_path):
    function, x = FROZEN[name]
    for kind, graph in graphs_of(Function(function), tmp_path).items():
        np.testing.assert_allclose(graph(x.numpy()), function(x), 1e-4, 1e-4, err_msg=kind)


def checked(x):
    assert x.shape[1] <= 200, f"{x.shape} is too long"
    if x.ndim != 2 or x.size(0) != 1:
        raise ValueError("one row at a time")
    return x * 2 if x.shape[1] > 1 else x + x


def test_checks_and_shortcuts_cost_no_graph(tmp_path):
    assert len(graphs_of(Function(checked), tmp_path)) == 4


def test_a_check_of_the_values_costs_no_trace(tmp_path):
    def finite(x):
        if not x.isfinite().all():
            raise ValueError(f"the largest is {x.max()}")
        return x + 1

    assert graphs_of(Function(finite), tmp_path).keys() == {"torchscript", "traced"}


class Detector(nn.Module):
    def forward(self, x):
        objects = x[x > 0]
        if objects.shape[0] == 0:
            return torch.full((1,), -1.0)
        return objects.sum(0, keepdim=True)


def test_a_module_that_can_be_scripted_keeps_both_branches(tmp_path):
    burnish.optimize(Detector(), SAMPLES, **QUICK).save(tmp_path / "saved")
    assert burnish.load(tmp_path / "saved")(-torch.ones(1, 8)).tolist() == [-1]


def test_without_a_graph_the_module_serves_and_saving_is_refused(tmp_path):
    size = 37
    module = Function(lambda x: -x if x.shape[1] == size else x + 1)
    package = burnish.optimize(module, SAMPLES, dynamic_axes={"x": [1]}, threads=1)
    assert_same(package(randn(1, size)), -randn(1, size))
    with pytest.raises(burnish.Unsupported, match=f"another path when 'x_1' is {size}"):
        package.save(tmp_path / "saved")


def test_a_far_limit_is_kept_in_the_graph(tmp_path):
    module = Function(lambda x: -x if x.shape[1] > 5000 else x + 1)
    package = burnish.optimize(module, SAMPLES, dynamic_axes={"x": [1]}, **QUICK)
    package.save(tmp_path / "saved")
    for form in (package, burnish.load(tmp_path / "saved")):
        assert_same(form(randn(2, 5000)), randn(2, 5000) + 1)
        with pytest.raises(burnish.Error, match="'x_1' of 'x' may be at most 5000"):
            form(randn(2, 5001))
