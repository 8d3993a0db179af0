"""JAX functions that remember earlier calls, branch on a size, or take images."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from PIL import Image

import burnish
from burnish._sources.adapter import Options
from burnish._sources.jax.adapter import open_function
from burnish.jax import save_saved_model
from tests.support import QUICK, assert_close, normal

X = normal(2, 4)


def test_a_closure_is_refused_and_left_as_it_was(tmp_path):
    held, calls, total = {"last": np.zeros(4, np.float32)}, 0, jax.new_ref(0.0)

    def remembers(x):
        y, held["last"] = x + held["last"], x[0]
        return y

    def counts(x):
        nonlocal calls
        calls += 1
        return x * (calls < 1000)

    def sums(x):
        total[...] += x.sum()
        return x + total[...]

    for function, name in [(remembers, "held.last"), (counts, "calls"), (sums, "total")]:
        with pytest.raises(burnish.Unsupported, match=f"keeps state between calls in '{name}'"):
            burnish.optimize(function, X)
    with pytest.raises(burnish.Unsupported, match="keeps state between calls"):
        save_saved_model(lambda _, x: remembers(x), {}, X, tmp_path, "net")
    assert (held["last"].any(), calls, total[...]) == (False, 0, 0)


def test_an_nnx_module_that_writes_a_variable_is_refused():
    class Summing(nnx.Module):
        def __init__(self):
            self.total = nnx.Variable(jnp.zeros(()))

        def __call__(self, x):
            self.total[...] += x.sum()
            return x + self.total[...]

    with pytest.raises(burnish.Unsupported, match="keeps state between calls in 'total'"):
        burnish.optimize(Summing(), X)


def test_a_table_that_is_built_late_is_no_state():
    tables = []

    def scaled(x):
        if not tables:
            tables.append(jnp.arange(4.0))
        return x * tables[0]

    assert_close(burnish.optimize(scaled, X, **QUICK)(X), X * np.arange(4.0, dtype=np.float32))
    assert not tables


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x @ jnp.ones(3), ("batch", None, None, 3)),
        (lambda x: x * jnp.ones((3, 1, 1)), ("batch", 3, None, None)),
        (lambda x: x.sum((1, 2, 3)), ("batch", None, None, None)),
    ],
)
def test_images_come_as_the_function_takes_them(function, shape, tmp_path):
    Image.new("RGB", (9, 7)).save(tmp_path / "black.png")
    model = open_function(function, Options())
    model.take_path(tmp_path)
    assert model.inputs == [("x", "f32", shape)]


def test_jax_that_burnish_starts_leaves_the_gpus_memory_alone():
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    code = f"import os, burnish._sources.jax; print(os.environ['{name}'])"
    env = {key: value for key, value in os.environ.items() if key != name}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "false\n"


@pytest.mark.parametrize("is_special", [lambda n: n == 300, lambda n: n % 100 == 0])
def test_a_branch_for_a_size_that_no_sample_has_is_not_lost(is_special):
    def function(x):
        return -x if is_special(x.shape[1]) else x + 1

    package = burnish.optimize(function, X, dynamic_axes={"x": [1]}, **QUICK)
    assert_close(package(normal(1, 300)), -normal(1, 300))
