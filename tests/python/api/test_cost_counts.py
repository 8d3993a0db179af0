"""AQT's known answers, and the cases that it miscounts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import burnish
from tests.support.cost_flax import Bits, Conv, Dense, ResNet50, TwoInputs, marked, proto_of
from tests.support.cost_onnx import OnnxBuilder, onnx_resnet50

KEYS = [
    "compute_cost",
    "compute_cost_ratio_to_bfloat16",
    "compute_cost_linear",
    "compute_cost_ratio_to_bfloat16_linear",
    "memory_cost",
    "memory_cost_ratio_to_bfloat16",
]
BF16 = ("bf16", "bf16")
BATCHES = [32, 64, 128, 256, 512, 1024]
Shapes = list[tuple[int, ...]]
Row = tuple[float, ...]

SIMPLE: list[tuple[Any, Shapes, Row]] = [
    (Dense(2, BF16), [(1, 8)], (4096, 1, 256, 1, 256, 1)),
    (Dense(2, (8, 8)), [(1, 8)], (1024, 0.25, 128, 0.5, 128, 0.5)),
    (Conv((3, 3), (1, 1), BF16), [(1, 8, 8, 3)], (7077888, 1, 442368, 1, 6912, 1)),
    (Conv((3, 3), (4, 2), BF16), [(1, 8, 8, 3)], (884736, 1, 55296, 1, 6912, 1)),
    (Conv((3, 3, 3), (1, 1, 1), BF16), [(1, 8, 8, 8, 3)], (169869312, 1, 10616832, 1, 20736, 1)),
    (Conv((3, 3), (1, 1), (2, 4)), [(1, 8, 8, 3)], (221184, 0.03125, 110592, 0.25, 1728, 0.25)),
    (TwoInputs(BF16), [(1, 8), (8, 1)], (2048, 1, 128, 1, 0, 1)),
    (TwoInputs((8, 8)), [(1, 8), (8, 1)], (512, 0.25, 64, 0.5, 0, 1)),
    (TwoInputs((8, 4)), [(1, 8), (8, 1)], (256, 0.125, 64, 0.5, 0, 1)),
    *[(Dense(20, BF16), [(b, 16)], (81920, 1, 5120, 1, 5120, 1)) for b in BATCHES],
    *[
        (Conv((3, 3), (2, 2), BF16), [(b, 16, 16, 3)], (7077888, 1, 442368, 1, 6912, 1))
        for b in BATCHES
    ],
]

RESNET: list[tuple[Any, Any, Row]] = [
    (BF16, BF16, (1046831169536, 1, 65426948096, 408046592, 1)),
    (("bf16", 8), ("bf16", 8), (523415584768, 0.5, 65426948096, 204023296, 0.5)),
    (("bf16", 4), ("bf16", 4), (261707792384, 0.25, 65426948096, 102011648, 0.25)),
    ((8, 8), (8, 8), (261707792384, 0.25, 32713474048, 204023296, 0.5)),
    ((4, 4), (4, 4), (65426948096, 0.0625, 16356737024, 102011648, 0.25)),
    ((2, 4), (2, 4), (32713474048, 0.03125, 16356737024, 102011648, 0.25)),
    ((4, 4), (8, 8), (71189921792, 0.068005, 16836984832, 110241280, 0.270168)),
]


def resnet_row(cost: burnish.Cost) -> Row:
    assert (len(cost.layers), cost.multiplications, cost.uncounted) == (54, 4_089_184_256, ())
    return tuple(round(getattr(cost, key), 6) for key in KEYS if key != KEYS[3])


@pytest.mark.parametrize(("module", "shapes", "row"), SIMPLE)
def test_simple_models_from_hlo(module: Any, shapes: Shapes, row: Row) -> None:
    proto = proto_of(module, *shapes)
    figures = burnish.estimate_compute_cost(proto) | burnish.estimate_memory_cost(proto)
    assert list(figures.items()) == list(zip(KEYS, row, strict=True))
    assert type(figures["compute_cost"]) is int


@pytest.mark.parametrize(("module", "shapes", "row"), [c for c in SIMPLE if c[0].bits == BF16])
def test_simple_models_from_onnx(module: Any, shapes: Shapes, row: Row, tmp_path: Path) -> None:
    first = shapes[0]
    if isinstance(module, Conv):
        net = OnnxBuilder(x=[first[0], first[-1], *first[1:-1]])
        net.conv("x", [16, first[-1], *module.kernel], np.ravel(module.strides).tolist())
    elif isinstance(module, Dense):
        net = OnnxBuilder(x=first)
        net.add("Gemm", "x", net.weight(first[1], module.features), net.weight(module.features))
    else:
        net = OnnxBuilder(a=first, b=shapes[1])
        net.add("MatMul", "a", "b")
    cost = burnish.cost(net.save(tmp_path / "model.onnx"))
    assert tuple(getattr(cost, key) for key in KEYS) == row


@pytest.mark.parametrize(("bits", "outer_bits", "row"), RESNET)
def test_resnet50_from_hlo(bits: Bits, outer_bits: Bits, row: Row) -> None:
    proto = proto_of(ResNet50(bits, outer_bits), (1024, 224, 224, 3), train=False)
    assert resnet_row(burnish.cost(proto)) == row


def test_resnet50_from_onnx_and_as_a_what_if(tmp_path: Path) -> None:
    path = onnx_resnet50(tmp_path / "resnet.onnx")
    assert resnet_row(burnish.cost(path)) == RESNET[0][2]
    assert resnet_row(burnish.cost(path, weight_bits=4)) == RESNET[2][2]
    outer = {"first": 8, "last": 8}
    mixed = burnish.cost(path, weight_bits=4, activation_bits=4, layer_bits=outer)
    assert resnet_row(mixed) == RESNET[6][2]


Count = Callable[..., burnish.Cost]


@pytest.fixture(params=["proto", "text"])
def count(request: pytest.FixtureRequest, tmp_path: Path) -> Count:
    """The cost of `function(params, x)` at these shapes, in each form that JAX lowers it to."""

    def cost_of(function: Any, weight: Any, x: Any, dtype: Any = np.float32) -> burnish.Cost:
        specs = jax.ShapeDtypeStruct(weight, dtype), jax.ShapeDtypeStruct(x, np.float32)
        lowered = jax.jit(function).lower(*specs)
        if request.param == "proto":
            return burnish.cost(lowered)
        (tmp_path / "model.mlir").write_text(lowered.as_text(debug_info=True))
        return burnish.cost(tmp_path / "model.mlir")

    return cost_of


def test_groups_divide_the_work(count: Count) -> None:
    def grouped(w: Any, x: Any) -> Any:
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout, 4)

    assert count(grouped, (3, 3, 2, 12), (5, 6, 6, 8)).multiplications == 6 * 6 * 12 * 3 * 3 * 2


def test_sequence_and_head_axes_count(count: Count) -> None:
    def attend(w: Any, x: Any) -> Any:
        q = jnp.einsum("bsd,dhe->bshe", x, w)
        return jnp.einsum("bshe,bthe->bhst", q, q)

    cost = count(attend, (8, 2, 4), (3, 7, 8))
    assert [layer.multiplications for layer in cost.layers] == [7 * 8 * 8, 2 * 7 * 7 * 4]
    assert [layer.memory_cost for layer in cost.layers] == [64 * 16, 0]


def test_channels_may_come_first(count: Count) -> None:
    cost = count(lambda w, x: jax.lax.conv(x, w, (1, 1), "SAME"), (16, 3, 3, 3), (2, 3, 8, 8))
    assert (cost.compute_cost, cost.memory_cost) == (7077888, 6912)


def test_a_loop_counts_each_step_and_hands_down_its_mark(count: Count) -> None:
    def stacked(params: Any, x: Any) -> Any:
        with marked((2, 4)):
            return jax.lax.scan(lambda state, w: (state @ w, None), x, params)[0]

    cost = count(stacked, (5, 4, 4), (3, 4))
    assert (cost.compute_cost, cost.memory_cost, cost.uncounted) == (5 * 16 * 8, 5 * 16 * 4, ())


def test_a_state_that_starts_at_zero_is_no_weight(count: Count) -> None:
    def recurrent(params: Any, x: Any) -> Any:
        steps = x.swapaxes(0, 1)
        return jax.lax.scan(lambda h, v: (h @ params + v, None), jnp.zeros((3, 4)), steps)[0]

    cost = count(recurrent, (4, 4), (3, 6, 4))
    assert (cost.multiplications, cost.parameters) == (6 * 16, 16)


def test_a_function_counts_for_each_call_with_that_calls_mark(count: Count) -> None:
    layer = jax.jit(lambda w, x: x @ w)

    def twice(params: Any, x: Any) -> Any:
        with marked((8, 8)):
            x = layer(params[0], x)
        with marked((4, 4)):
            return layer(params[1], x)

    assert count(twice, (2, 4, 4), (3, 4)).compute_cost == 16 * 64 + 16 * 16


def test_a_shared_weight_counts_once(count: Count) -> None:
    cost = count(lambda params, x: x @ params @ params.T, (4, 6), (3, 4))
    assert (cost.multiplications, cost.memory_cost, cost.weight_bytes) == (48, 24 * 16, 24 * 4)


def test_a_product_without_a_mark_has_the_widths_of_its_types(count: Count) -> None:
    plain = count(lambda w, x: x @ w, (8, 2), (1, 8))
    assert (plain.compute_cost, plain.memory_cost, plain.layers[0].left_bits) == (4096, 256, 32)
    narrow = count(lambda w, x: x @ (w.astype(np.float32) * 0.1), (8, 2), (1, 8), jnp.int4)
    assert (narrow.compute_cost, narrow.memory_cost, narrow.weight_bytes) == (1024, 64, 8 + 4)


def test_the_holes_of_a_transposed_convolution_do_not_count(count: Count) -> None:
    cost = count(lambda w, x: jax.lax.conv_transpose(x, w, (2,), "SAME"), (3, 4, 5), (2, 7, 4))
    assert cost.multiplications == 7 * 3 * 4 * 5


def test_branches_open_loops_and_other_arithmetic_are_named(count: Count) -> None:
    def wild(params: Any, x: Any) -> Any:
        x = jax.lax.cond(x.sum() > 0, lambda v: v @ params @ params, lambda v: v @ params, x)
        x = jax.lax.while_loop(lambda v: v.sum() < 9, lambda v: v @ params, x)
        return jnp.fft.rfft(x).real

    cost = count(wild, (4, 4), (3, 4))
    assert cost.multiplications == 3 * 16
    assert "steps after the first" in cost.uncounted[0]
    assert cost.uncounted[1:] == ("fft",)
    assert any("costliest branch" in note for note in cost.notes)


def test_estimates_warn_of_what_they_leave_out() -> None:
    with pytest.warns(burnish.BurnishWarning, match="leaves out fft"):
        burnish.estimate_compute_cost(jax.jit(jnp.fft.rfft).lower(np.ones((2, 4), np.float32)))


def test_a_flax_module_needs_only_shapes() -> None:
    module = nn.MultiHeadDotProductAttention(num_heads=2)
    x = jax.ShapeDtypeStruct((3, 5, 8), np.float32)
    state = jax.eval_shape(module.init, jax.random.key(0), x)
    cost = burnish.cost(module, x, params=state)
    assert cost.multiplications == 4 * 5 * 64 + 2 * 25 * 8
    assert (cost.parameters, cost.notes) == (4 * (64 + 8), ())
    assert cost.layers[-1].name == "MultiHeadDotProductAttention/out/dot_general"


def test_stablehlo_with_dynamic_sizes_asks_for_them(tmp_path: Path) -> None:
    def dense(params: Any, x: Any) -> Any:
        with marked((8, 4)):
            return x @ params

    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, s, 4"), np.float32)
    exported = jax.export.export(jax.jit(dense))(np.ones((4, 6), np.float32), x)
    (path := tmp_path / "model.mlir").write_text(exported.mlir_module())
    with pytest.raises(burnish.InputError, match="--shape x_1=SIZE"):
        burnish.cost(path)
    cost = burnish.cost(path, shapes={"x": [2, 5, 4]})
    assert (cost.compute_cost, cost.memory_cost) == (5 * 24 * 32, 24 * 4)


def test_arguments_can_be_named_as_samples() -> None:
    lowered = jax.jit(lambda a, b: a @ b).lower(np.ones((1, 8)), np.ones((8, 1)))
    assert "All arguments but 'a'" in burnish.cost(lowered).notes[0]
    assert burnish.cost(lowered, inputs=["a", "b"]).memory_cost == 0
    with pytest.raises(burnish.InputError, match=r"no argument 'c'.\nName one of 'a', 'b'"):
        burnish.cost(lowered, inputs="c")


def test_a_damaged_proto_is_counted_or_refused() -> None:
    def model(params: Any, x: Any) -> Any:
        x = jax.lax.scan(lambda state, w: (state @ w, None), x, params)[0]
        return jax.lax.conv_transpose(x[None], params, (2,), "SAME")

    lowered: Any = jax.jit(model).lower(np.ones((5, 4, 4)), np.ones((3, 4)))
    proto = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    with pytest.raises(burnish.InputError, match="not a whole HLO module proto"):
        burnish.cost(proto[: len(proto) // 3])
    random = np.random.default_rng(0)
    refused = 0
    for place in range(0, len(proto), 3):
        damaged = bytearray(proto)
        damaged[place] = random.integers(256)
        try:
            burnish.cost(damaged)
        except (burnish.InputError, burnish.Unsupported):
            refused += 1
    assert 0 < refused < len(proto) // 3
