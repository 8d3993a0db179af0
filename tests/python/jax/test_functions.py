"""JAX functions and Flax modules as sources, and their packages as functions."""

import dataclasses
import re
import sys
import warnings
from typing import Any, NamedTuple

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import burnish
from burnish._base.calls import Call
from burnish._sources.jax.functions import function_of
from burnish._sources.jax.xla import Program
from tests.support import QUICK, assert_close, normal

PARAMS = {"dense": {"w": normal(8, 3, seed=1), "b": normal(3, seed=2)}, "gain": 2}
X = normal(6, 8)


def dense(params, x):
    return jnp.tanh(x @ params["dense"]["w"] + params["dense"]["b"]) * params["gain"]


def saved(package, tmp_path):
    """Only ONNX versions are saved, so this one does not run in JAX."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the winner, on jax")
        package.save(tmp_path / "package")
    return burnish.load(tmp_path / "package")


def optimized(tmp_path, model, data, **options):
    return saved(burnish.optimize(model, data, **QUICK | options), tmp_path)


def notes_of(package):
    return " ".join(package.report["notes"])


def assert_same(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for one, other in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert isinstance(one, jax.Array)
        assert one.dtype == other.dtype
        assert_close(one.astype(float), other.astype(float))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("dense")
    pairs = [(X.astype(np.float64) + n, np.arange(6) % 3) for n in range(3)]
    optimized(path, dense, pairs, params=PARAMS)
    return path / "package"


def test_jitted_jax_is_the_baseline_and_pairs_hold_labels(folder):
    package = burnish.load(folder)
    assert package.report["candidates"][0]["runtime"] == "jax"
    assert package.report["gate"]["metric"] == "top1"
    assert [str(info) for info in package.inputs] == ["x: float32[batch,8]"]


def test_results_are_arrays_of_the_callers_library(folder):
    package, x = burnish.load(folder), normal(5, 8, seed=3)
    assert_same(package(jnp.asarray(x)), dense(PARAMS, x))
    result = package(x=x.astype(np.float64))
    assert (type(result), result.dtype) == (np.ndarray, np.float32)
    assert_close(result, dense(PARAMS, x))
    with pytest.raises(burnish.UnseenCall, match=r"'x' has the shape \[5, 4\], not \[batch, 8\]"):
        package(jnp.asarray(x[:, :4]))
    with pytest.raises(burnish.InputError, match=r"called under jax\.jit"):
        jax.jit(package)(x)


def test_verify_reads_the_same_batches(folder):
    assert burnish.verify(folder, [burnish.Call(x=X.astype(np.float64) + n) for n in range(3)])


def test_targets_that_are_no_outputs_classes_are_not_labels():
    package = burnish.optimize(jnp.tanh, (X, 20 + np.arange(6)), **QUICK)
    assert "The targets, 20 to 25, are not the classes of any output" in notes_of(package)


def test_a_package_runs_without_jax(folder, cli):
    script = (
        "import sys; sys.modules['jax'] = None; import burnish, numpy as np;"
        f"print(burnish.load({str(folder)!r})(np.ones((2, 8))).sum())"
    )
    total = float(cli("-c", script, program=sys.executable).expect(0).out)
    assert_close(total, dense(PARAMS, np.ones((2, 8))).sum())


def test_torch_is_never_imported(cli):
    script = (
        "import sys, burnish, numpy as np, jax.numpy as jnp;"
        f"burnish.optimize(jnp.tanh, [(np.ones((2, 3)), np.arange(2))], **{QUICK});"
        "assert 'torch' not in sys.modules"
    )
    cli("-c", script, program=sys.executable).expect(0)


@pytest.mark.parametrize(
    "function",
    [
        lambda weights, x, y: (weights, x, y),
        lambda params, x, y: (params, x, y),
        lambda x, params, y: (params, x, y),
        lambda x, y, params=None: (params, x, y),
        lambda *inputs, params: (params, *inputs),
        lambda *everything: everything,
    ],
)
def test_params_go_where_the_signature_has_them(function):
    assert function_of(function, "p").apply("p", Call(1, 2)) == ("p", 1, 2)


@flax.struct.dataclass
class Pair:
    first: Any
    second: Any
    power: int = flax.struct.field(pytree_node=False, default=2)


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Scores:
    total: Any
    best: Any


class Both(NamedTuple):
    scores: Scores
    rest: dict


def test_pytrees_go_in_and_come_out(tmp_path):
    def model(pair, extras, *, shift):
        total = pair.first**pair.power + pair.second * extras["ids"][0] + shift
        return Both(Scores(total, total.argmax(1)), {"pair": Pair(total, total > 1), "none": None})

    def call(rows, library):
        first, second = (library.asarray(normal(rows, 4, seed=seed)) for seed in (1, 2))
        ids = library.arange(4 * rows).reshape(rows, 4)
        return burnish.Call(Pair(first, second), {"ids": [ids]}, shift=0.5)

    package = optimized(tmp_path, model, call(3, np))
    assert str(package.inputs[2]) == "extras.ids.0: int32[batch,4]"
    fresh = call(5, jnp)
    expected = model(*fresh.args, shift=0.5)
    assert_same(package(*fresh.args, shift=0.5), expected)
    assert_close(package(*call(5, np).args, shift=0.5).scores.total, expected.scores.total)
    with pytest.raises(burnish.UnseenCall, match=r"'shift' is 1, not 0\.5"):
        package(*fresh.args, shift=1)


class Linen(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        return nn.BatchNorm(use_running_average=not train)(nn.Dense(3)(x))


@pytest.mark.parametrize("form", ["apply", "bound"])
def test_a_linen_module(form, tmp_path):
    variables = jax.tree.map(lambda a: a + 0.5, Linen().init(jax.random.key(0), X))
    model, params = (
        (Linen().apply, variables) if form == "apply" else (Linen().bind(variables), None)
    )
    package = optimized(tmp_path, model, (X, np.arange(6) % 3), params=params)
    assert_close(package(X[:4], train=False), Linen().apply(variables, X[:4]))


def test_an_nnx_module_is_evaluated_and_left_as_it_was(tmp_path):
    rngs = nnx.Rngs(0)
    layers = nnx.Linear(8, 3, rngs=rngs), nnx.BatchNorm(3, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)
    model = nnx.Sequential(*layers)
    model(X + 3)
    before = str(nnx.split(model))
    package = optimized(tmp_path, model, X)
    assert str(nnx.split(model)) == before
    assert not layers[2].deterministic
    model.eval()
    assert_close(package(X[:5]), model(X[:5]))


def test_lengths_that_vary_together_are_one_axis_up_to_a_limit(tmp_path):
    def model(positions, x, mask):
        return ((x + positions[: x.shape[1]]) * mask).sum(1)

    positions = normal(20)
    data = [(normal(2, n), normal(2, n, seed=1)) for n in (4, 6, 9)]
    package = optimized(tmp_path, model, data, params=positions)
    assert package.inputs[0].shape == package.inputs[1].shape == ("batch", "x_1")
    x, mask = normal(3, 20), normal(3, 20, seed=1)
    assert_close(package(x, mask), model(positions, x, mask))


def test_rows_that_depend_on_each_other_are_one_sample(tmp_path):
    package = optimized(tmp_path, lambda x: x - x.mean(0), [X, X + 1])
    assert package.inputs[0].shape == (6, 8)
    assert "does not count independent samples" in notes_of(package)


def test_samples_from_a_file_and_a_wanted_axis(tmp_path):
    np.savez(tmp_path / "data.npz", y=X + 1, x=X)
    axes = {"x": [1], "y": [1]}
    package = optimized(tmp_path, lambda x, y: x - 2 * y, tmp_path / "data.npz", dynamic_axes=axes)
    x, y = normal(2, 5), normal(2, 5, seed=1)
    assert_close(package(x, y), x - 2 * y)


def test_float64_stays_with_x64(tmp_path):
    x = 1 + 1e-10 * X.astype(np.float64)
    with jax.enable_x64(True):
        package = optimized(tmp_path, lambda x: (x - 1) * 1e10, x)
    assert_close(package(x), X)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_a_16_bit_model_is_computed_in_float32(dtype, tmp_path):
    weights, table = normal(8, 200).astype(dtype), normal(200).astype(dtype)

    def model(weights, x):
        return jax.nn.softmax(x.astype(weights.dtype) @ weights + table)

    package = optimized(tmp_path, model, X, params=weights, rtol=1e-4, atol=1e-5)
    assert "compute them in float32" in notes_of(package)
    assert_close(package(X), model(weights.astype(np.float32), X))
    assert package(jnp.asarray(X)).dtype == dtype


def test_widening_keeps_infinities():
    narrow = jax.jit(lambda x: jnp.maximum(x, jnp.array([-np.inf, np.inf, 0.5], jnp.bfloat16)))
    text = narrow.lower(jnp.zeros(3, jnp.bfloat16)).as_text()
    (result,) = Program(lambda *_: text)([], jnp.array([1.0001, 1, 0]))
    np.testing.assert_array_equal(result, np.float32([1.0001, np.inf, 0.5]))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (lambda x: jnp.stack([2 * row for row in x]), "with a symbolic batch"),
        (
            lambda x: jnp.abs(jnp.linalg.eigvals(x.reshape(-1, 2, 2))).reshape(-1, 4),
            r"at test_functions\.py:\d+",
        ),
    ],
)
def test_jitted_jax_serves_a_model_that_has_no_onnx_version(model, reason, tmp_path):
    package = burnish.optimize(model, X, **QUICK)
    assert re.search(reason, package.report["candidates"][1]["reason"])
    x = jnp.asarray(X[:4])
    assert_same(package(x), model(x))
    assert_close(package(X[:4]), model(x))
    with pytest.raises(burnish.Unsupported, match=reason):
        package.save(tmp_path / "package")


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (dense, None, "dense takes 'params', but none were given"),
        (Linen(), None, "Linen is a Linen module, which holds no variables"),
        (Linen, {}, "the model is the class Linen"),
        (nnx.Dropout(0.5), {}, "Dropout is an NNX module, which holds its parameters"),
        (lambda x: x if x.sum() else -x, None, r"fails under jax.jit .* \('x' float32\[6, 8\]\)"),
    ],
)
def test_bad_models(model, params, message):
    with pytest.raises(burnish.InputError, match=message):
        burnish.optimize(model, X, params=params)


def test_xla_is_the_reference_of_an_mlir_file(cli):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 8"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: dense(PARAMS, x)))(spec)
    (cli.folder / "net.mlir").write_text(exported.mlir_module())
    package = optimized(cli.folder, cli.folder / "net.mlir", X)
    assert package.report["candidates"][0]["runtime"] == "jax"
    assert_close(package(X[:5]), dense(PARAMS, X[:5]))
