"""Each operation of the importer against JAX, in ONNX Runtime without its own rewrites."""

import collections
import re

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from jax import lax

import burnish
from burnish import _core
from tests.support.stablehlo_cases import CASES, IDIOMS, IMAGE, NHWC, conv, recurrent, window
from tests.support.stablehlo_text import SIZES, in_generic_syntax, text_of, values
from tests.support.tools import NATIVE, open_plainly


def imported(text, folder):
    inputs, outputs = _core.stablehlo_interface(text)
    _core.import_stablehlo(text, inputs, [name for name, _, _ in outputs], folder / "model.onnx")
    model = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    return model


def run(model, arrays):
    session = open_plainly(model.SerializeToString())
    feed = {info.name: widened(a) for info, a in zip(model.graph.input, arrays, strict=True)}
    return session.run(None, feed)


def widened(array):
    array = np.asarray(array)
    return array.astype(np.float32) if array.dtype.name.endswith("float16") else array


@pytest.mark.parametrize("name", CASES)
def test_the_import_agrees_with_jax(name, tmp_path):
    function, *specs = CASES[name]
    narrow = specs[0].split(":")[0].endswith("f16")
    tolerance = 3e-2 if narrow else 1e-10 if name in ("arithmetic f64", "dense f64") else 2e-4
    with jax.enable_x64(specs[0].split(":")[0].endswith("64")):
        text = text_of(function, specs)
        symbolic = imported(text, tmp_path)
        fixed = imported(in_generic_syntax(text_of(function, specs, symbolic=False)), tmp_path)
        for seed, sizes in enumerate(SIZES):
            arrays = [values(spec, sizes, 10 * seed + i) for i, spec in enumerate(specs)]
            expected = jax.tree.leaves(jax.jit(function)(*arrays))
            for model in [symbolic, fixed] if sizes is SIZES[1] else [symbolic]:
                for got, wanted in zip(run(model, arrays), map(widened, expected), strict=True):
                    np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)


def operators(model):
    counts = collections.Counter(node.op_type for node in model.graph.node)
    del counts["Identity"]
    return counts


@pytest.mark.parametrize("name", IDIOMS)
def test_what_jax_took_apart_is_whole_again(name, tmp_path):
    model = imported(text_of(IDIOMS[name], ["f32:b,4,6"]), tmp_path)
    assert operators(model) == {name.split()[0]: 1}


def test_weights_are_constants_and_layouts_change_only_at_the_ends(tmp_path):
    def network(x, w, bias):
        x = jax.nn.relu(conv(*NHWC)(x, w) + bias)
        x = window(-np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")(x)
        return jnp.concatenate([x, conv(*NHWC)(x, w) + x], -1)

    specs = [IMAGE, "f32:3,3,4,4", "f32:4"]
    x, w, bias = (values(spec, SIZES[1], 0) for spec in specs)
    arguments = [("x", "f32", ("rows", 7, 6, 4)), ("w", w), ("bias", bias)]
    _core.import_stablehlo(text_of(network, specs), arguments, ["y"], tmp_path / "model.onnx")
    model = onnx.load(tmp_path / "model.onnx")
    expected = {"Transpose": 2, "Conv": 2, "Add": 2, "Relu": 1, "MaxPool": 1, "Concat": 1}
    assert operators(model) == expected
    assert model.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "rows"
    np.testing.assert_allclose(run(model, [x])[0], network(x, w, bias), 1e-4, 1e-4)


# Operations that this version of JAX does not print, each as (operation, its result for x).
BY_HAND = {
    "chlo.square": ("chlo.square %x : T -> T", np.square),
    "chlo.atan": ("chlo.atan %x : T -> T", np.arctan),
    "chlo.erfc": ("chlo.erfc %x : T -> T", lax.erfc),
    "unread": ("stablehlo.abs %x : T\n %z = stablehlo.unheard_of %y : T", np.abs),
    "logistic": ("stablehlo.logistic %x : T", jax.nn.sigmoid),
    "sdy.sharding_constraint": ("sdy.sharding_constraint %x <@mesh, [{}]> : T", lambda x: x),
    "composite": ('stablehlo.composite "a.b" %x {decomposition = @minus} : (T) -> T', np.negative),
    "if": (
        '"stablehlo.if"(%yes) ({\n %n = call @minus(%x) : (T) -> T\n stablehlo.return %n : T\n},'
        " {\n stablehlo.return %x : T\n}) : (tensor<i1>) -> T",
        np.negative,
    ),
}
MODULE = """
func.func @main(%x: T) -> T {
  %yes = stablehlo.constant dense<true> : tensor<i1>
  %y = OPERATION  // a comment
  return %y : T
}
func.func private @minus(%x: T) -> T {
  %y = stablehlo.negate %x : T
  return %y : T
}
"""


def by_hand(operation):
    return re.sub(r"\bT\b", "tensor<5xf32>", MODULE.replace("OPERATION", operation))


@pytest.mark.parametrize("name", BY_HAND)
def test_other_writers_operations(name, tmp_path):
    operation, function = BY_HAND[name]
    x = values("f32:5", {}, 0)
    model = imported("\ufeff" + by_hand(operation).replace("\n", "\r\n"), tmp_path)
    np.testing.assert_allclose(run(model, [x])[0], function(x), 1e-5, 1e-6)


def test_every_operation_that_is_claimed_has_a_case():
    texts = [text_of(f, specs, both) for f, *specs in CASES.values() for both in (True, False)]
    words = set(re.findall(r"[\w.]+", " ".join(texts).replace("stablehlo.", "")))
    assert set(_core.stablehlo_operations()) - words - set(BY_HAND) == set()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: lax.population_count(x.astype(int)), "'popcnt'"),
        (lambda x: lax.cumprod(x, 1), "'reduce_window' with a product"),
        (lambda x: jnp.fft.fft(x).real, "'(convert|fft)'"),
    ],
)
def test_a_missing_operation_is_named_with_its_source_line(function, cause, tmp_path):
    line = function.__code__.co_firstlineno
    with pytest.raises(burnish.Unsupported, match=rf"{cause}.* at test_stablehlo.py:{line} \(line"):
        imported(text_of(function, ["f32:b,4"]), tmp_path)


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ("stablehlo.add %x, %z : T", "'add' at line 4 .* reads %z, which is not defined"),
        ("stablehlo.transpose %x, dims = [3] : (T) -> T", "no permutation"),
        ("stablehlo.constant dense<[1.0, 2.0]> : T", r"2 values for the shape \[5\]"),
        ("stablehlo.constant dense_resource<__elided__> : T", "without the values of its large"),
        ('stablehlo.custom_call @f(%x) {text = "open} : (T) -> T', "line 4 .* string does not end"),
    ],
)
def test_damage_is_named(operation, cause, tmp_path):
    with pytest.raises(burnish.InputError, match=cause):
        imported(by_hand(operation), tmp_path)


def test_text_that_is_cut_or_scrambled_never_crashes(tmp_path):
    text = text_of(lambda x, w: [recurrent(x, w), x.argmax(1), x[:, 1:]], ["f32:b,t,3", "f32:3,3"])
    text = text[: text.index("\n} loc") + 2]
    inputs, outputs = _core.stablehlo_interface(text)
    generator = np.random.default_rng(0)
    refused = 0
    for place in generator.integers(0, len(text), 300):
        for damaged in (
            text[:place],
            text[:place] + generator.choice(list("09?%(]")) + text[place + 1 :],
        ):
            try:
                _core.import_stablehlo(
                    damaged, inputs, [o[0] for o in outputs], tmp_path / "m.onnx"
                )
            except (burnish.InputError, burnish.Unsupported):
                refused += 1
    assert refused > 350


def test_without_jax_a_file_can_be_profiled_but_has_no_reference(cli):
    w = values("f32:4,3", {}, 1)
    (cli.folder / "net.mlir").write_text(text_of(lambda x: {"scores": x @ w}, ["f32:b,4"]))
    assert cli("profile", "net.mlir", "--json", program=NATIVE).expect(0).json()["layers"]
    cli.refuses("optimize", "net.mlir", cause="needs JAX", next_step="'jax'", program=NATIVE)

    (cli.folder / "net.mlir").write_text("module {\n  func.func @main(")
    cause = "net.mlir: line 2 is not StableHLO text"
    cli.refuses("optimize", "net.mlir", cause=cause, next_step="Export", program=NATIVE)
