"""Navigator's interface on JAX functions."""

import sys

import jax
import numpy as np
import pytest

import burnish.navigator as nav
from tests.support import assert_close, normal

WEIGHTS = normal(4, 3)


def predict(*inputs, **keywords):
    return {"y": (inputs[0] - inputs[1]) @ keywords["params"]}


@pytest.fixture(scope="module")
def package():
    items = [(normal(2, 4, seed=n), normal(2, 4, seed=9 + n)) for n in range(3)]
    return nav.experimental.jax.optimize(predict, WEIGHTS, items, runners="OnnxCPU", threads=1)


def test_navigators_example_runs_unchanged_and_its_package_needs_no_jax(cli, shared):
    script = shared / "reference/navigator_jax_linear.py"
    cli("-m", "burnish.navigator", script, program=sys.executable).expect(0)
    check = (
        "import sys; sys.modules['jax'] = None; import burnish.navigator as nav, numpy as np;"
        "runner = nav.package.load('linear.nav').get_runner();"
        "print(runner.infer({'input__0': np.ones((1, 10, 10))})['output__0'].shape)"
    )
    assert cli("-c", check, program=sys.executable).expect(0).out == "(1, 10, 1, 10)\n"


@pytest.mark.parametrize(("key", "name"), [("jax", "Jax"), ("onnx", "OnnxCPU")])
def test_each_runner_answers(package, key, name):
    strategy = nav.SelectedRuntimeStrategy(key, name)
    runner = package.get_runner(strategy, return_type=nav.TensorType.JAX)
    x, y = normal(5, 4), normal(5, 4, seed=1)
    result = runner.infer({"input__0": x, "input__1": y})["output__0"]
    assert runner.name() == name
    assert isinstance(result, jax.Array)
    assert_close(np.asarray(result), (x - y) @ WEIGHTS)


def test_candidates_race_at_the_dataloaders_batch(package):
    assert package.result.report["samples"]["batch"] == 2
    assert package.get_runner(include_source=False).name() == "OnnxCPU"
