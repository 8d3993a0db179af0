"""JAX functions with the types and shapes of their arguments. "b" and "t" are symbolic sizes."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def conv(*layouts, **options):
    def function(x, w):
        settings = {"window_strides": (1,) * (x.ndim - 2), "padding": "SAME"} | options
        return lax.conv_general_dilated(x, w, dimension_numbers=layouts, **settings)

    return function


def window(start, combine, widths, strides, padding, **options):
    return lambda x: lax.reduce_window(
        x, x.dtype.type(start), combine, widths, strides, padding, **options
    )


def each(*functions):
    return lambda *xs: [function(*xs) for function in functions]


def recurrent(x, w):
    def step(state, row):
        state = jnp.tanh(state @ w + row)
        return state, state * 2

    start = jnp.zeros_like(x[:, 0])
    return [lax.scan(step, start, x.swapaxes(0, 1), reverse=back) for back in (False, True)]


def halve_until_small(x):
    return lax.while_loop(
        lambda s: jnp.abs(s[0]).max() > 0.1, lambda s: (s[0] / 2, s[1] + 1), (x, 0)
    )


def attention(x, w, mask):
    q, k, v = jnp.einsum("btd,cdhe->cbthe", x, w)
    return jax.nn.dot_product_attention(q, k, v, mask=mask[:, None, None, :], is_causal=True)


def layer_norm(x, fast):
    mean = x.mean(-1, keepdims=True)
    if not fast:
        return (x - mean) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5) * np.arange(6.0) + 1
    variance = jnp.maximum(0, jnp.square(x).mean(-1, keepdims=True) - jnp.square(mean))
    return (x - mean) * (lax.rsqrt(variance + 1e-3) * np.arange(6.0)) + np.arange(6.0) / 3


NHWC = ("NHWC", "HWIO", "NHWC")
IMAGE = "f32:b,7,6,4"
SMOOTH = each(jnp.exp, jnp.tanh, jnp.sin, jnp.cos, jnp.tan, jnp.sinh, jnp.cosh, jnp.arctan, lax.erf)
WHOLE = each(lax.add, lax.sub, lax.mul, lax.max, lax.min, lax.eq, lax.ne, lax.lt, lax.le, lax.ge)
BITS = each(lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lambda a, _: ~a)
SHIFTS = each(lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic)
REDUCE = each(*(partial(f, axis=(0, 2)) for f in (jnp.sum, jnp.max, jnp.min, jnp.prod, jnp.mean)))

CASES = {
    "smooth": (SMOOTH, "f32:b,5"),
    "inverses": (
        lambda x: each(jnp.arcsin, jnp.arccos, jnp.arctanh, jnp.arcsinh)(x / 5),
        "f32:b,5",
    ),
    "positive": (lambda x: each(jnp.log, jnp.sqrt, lax.rsqrt, jnp.arccosh)(abs(x) + 1), "f32:b,5"),
    "near zero": (lambda x: [1e4 * f(x**5 / 1e3) for f in (jnp.expm1, jnp.log1p)], "f32:b,40"),
    "rounding": (each(jnp.floor, jnp.ceil, jnp.round, lax.round, jnp.sign, jnp.cbrt), "f32:b,9"),
    "halves": (lambda x: each(jnp.round, lax.round)(x / 2), "i32:b,9"),
    "not finite": (lambda x: each(jnp.isfinite, jnp.isnan, jnp.isinf)(x / x.round()), "f32:b,9"),
    "binary": (
        each(lax.div, lax.rem, lax.atan2, lambda a, b: abs(a) ** b, jnp.mod),
        *["f32:b,9"] * 2,
    ),
    "division": (lambda a, b: each(lax.div, lax.rem, jnp.divmod)(a, b | 1), *["i32:b,9"] * 2),
    **{
        f"arithmetic {t}": (WHOLE, f"{t}:b,9", f"{t}:b,9")
        for t in ("f64", "i8", "u8", "u32", "i64")
    },
    "wrapping": (lambda a: [a * 77, -a, a - 9], "u8:b,9"),
    **{f"bits {t}": (BITS, f"{t}:b,9", f"{t}:b,9") for t in ("bool", "i32", "u8")},
    **{
        f"shifts {t}": (lambda a, n: SHIFTS(a, n * 5), f"{t}:b,9", f"{t}:b,9")
        for t in ("i8", "i32")
    },
    "select": (
        lambda c, a: [jnp.where(c, a, 2), jnp.where(c, c, ~c), c + c],
        "bool:b,1",
        "f32:b,4",
    ),
    "clamp": (
        lambda x: [lax.clamp(-0.5, x, 0.7), jnp.clip(x, 0, 1), jax.nn.relu6(9 * x)],
        "f32:b,9",
    ),
    "convert": (lambda x: [(x * 9).astype(t) for t in (jnp.int32, jnp.int8, bool)], "f32:b,9"),
    "constants": (
        lambda x: x * np.linspace(0, 1, 300) + np.where(np.arange(300) % 3, 1, -np.inf),
        "f32:b,300",
    ),
    "masks": (lambda x: jnp.where(np.arange(300) % 3 == 0, x, np.arange(300)), "i32:b,300"),
    "activations": (
        each(jax.nn.silu, jax.nn.elu, jax.nn.softplus, jax.nn.hard_swish, lax.erfc),
        "f32:b,30",
    ),
    "iota": (
        lambda x: [x + jnp.arange(x.shape[1]), jnp.tril(x), jnp.eye(3) * x.shape[0]],
        "f32:b,t",
    ),
    "broadcast": (
        lambda a, c: [a[:, None] * c[:, :, None], jnp.broadcast_to(c, (2, *c.shape))],
        "f32:b,3",
        "f32:b,t",
    ),
    "reshape": (
        lambda x: [x.reshape(-1, 2), x.reshape(x.shape[1], -1, 3), x.T.ravel(), x[:, None]],
        "f32:b,t,6",
    ),
    "reverse": (lambda x: [x[::-1], jnp.flip(x.T, (0, 1)), jnp.roll(x, 2, 2)], "f32:b,t,6"),
    "concatenate": (
        lambda x: [
            jnp.concatenate([x, jnp.ones_like(x[:, :1]), x], 1),
            jnp.stack([x, -x], -1),
            jnp.tile(x, 2),
        ],
        "f32:b,t,3",
    ),
    "slices": (
        lambda x: [
            x[:, 1:],
            x[:, -1],
            x[:, :-1, ::2],
            x[0],
            x[..., 2],
            *jnp.split(x, 2, 2),
            lax.slice_in_dim(x, 1, None, 2, 1),
        ],
        "f32:b,t,6",
    ),
    "pad": (
        lambda x: [jnp.pad(x, 1), lax.pad(x, 2.0, [(0, 0, 1), (-1, 2, 2), (1, -1, 0)])],
        "f32:b,t,3",
    ),
    "dynamic pad": (lambda x: jnp.pad(x, ((0, 0), (x.shape[0], 1))), "f32:b,t"),
    "dynamic slice": (
        lambda x, w, i: [
            lax.dynamic_slice(w, i, (2, 3)),
            lax.dynamic_slice_in_dim(x, i[0], 2, 1),
            w[i[1]],
        ],
        "f32:b,t",
        "f32:5,6",
        "i32:2",
    ),
    "update": (
        lambda x, i: lax.dynamic_update_slice(x, -x[:, :2, :3], (0, i[0], i[1])),
        "f32:b,t,6",
        "i32:2",
    ),
    "embedding": (
        lambda w, i: [w[i], jnp.take(w, i, 0), jnp.take(w.T, i, 1, mode="clip")],
        "f32:6,4",
        "i32:b,t",
    ),
    "gather": (
        lambda x, i: [
            jnp.take_along_axis(x, i[..., None], 1),
            x[:, i[0], i[0]],
            x[jnp.arange(x.shape[0]), i[:, 0]],
        ],
        "f32:b,t,6",
        "i32:b,2",
    ),
    "windows": (jax.vmap(lambda x, i: lax.dynamic_slice(x, i, (2, 3))), "f32:b,5,6", "i32:b,2"),
    "scatter": (
        lambda x, i: [
            x.at[:, 1].set(7),
            x.at[:, i].add(x[:, :3]),
            x.at[0, i].max(0.5),
            x.at[:, i].mul(2),
            x.at[:, i].min(0),
        ],
        "f32:b,6",
        "i32:3",
    ),
    "batched scatter": (jax.vmap(lambda x, i: x.at[i].add(1)), "i32:b,6", "i32:b,3"),
    "resize": (
        lambda x: [jax.image.resize(x, (x.shape[0], 14, 9, 4), m) for m in ("nearest", "linear")],
        IMAGE,
    ),
    "dense": (
        lambda x, w: [x @ w, x @ w[:, 0], x[0, 0] @ w, np.ones((2, 6), "f") @ x.swapaxes(1, 2)],
        "f32:b,t,6",
        "f32:6,3",
    ),
    "einsum": (
        lambda x, y: [jnp.einsum(f"btij,btjk->{out}", x, y) for out in ("btik", "kib", "bt", "")],
        "f32:b,t,2,3",
        "f32:b,t,3,4",
    ),
    **{
        f"dense {t}": (lambda x, w: x @ w, f"{t}:b,6", f"{t}:6,3")
        for t in ("f64", "f16", "bf16", "i8", "i32")
    },
    "attention": (attention, "f32:b,t,6", "f32:3,6,2,4", "bool:b,t"),
    "conv": (conv(*NHWC, window_strides=(2, 1), rhs_dilation=(1, 2)), IMAGE, "f32:3,2,4,5"),
    "conv layout": (
        conv("HCWN", "IWHO", "WNCH", padding=((-1, 2), (0, 1))),
        "f32:7,4,6,b",
        "f32:4,2,3,5",
    ),
    "conv groups": (conv(*NHWC, feature_group_count=2), IMAGE, "f32:3,3,2,6"),
    "conv depthwise": (conv(*NHWC, feature_group_count=4), IMAGE, "f32:3,1,1,4"),
    "conv 1d": (conv("NHC", "HIO", "NHC", window_strides=(2,)), "f32:b,t,3", "f32:3,3,2"),
    "conv 3d": (conv("NCDHW", "OIDHW", "NCDHW"), "f32:b,2,3,4,3", "f32:2,2,2,3,1"),
    "conv transposed": (
        lambda x, w: [lax.conv_transpose(x, w, (2, 3), p) for p in ("SAME", "VALID")],
        IMAGE,
        "f32:3,2,4,5",
    ),
    "conv spaced": (
        conv(*NHWC, lhs_dilation=(2, 1), padding=((3, 0), (1, 1)), feature_group_count=2),
        IMAGE,
        "f32:2,2,2,4",
    ),
    "conv flipped": (
        lambda x, w: jax.grad(lambda x: (conv(*NHWC)(x, w) ** 2).mean())(x),
        IMAGE,
        "f32:3,2,4,5",
    ),
    **{f"conv {t}": (conv(*NHWC), f"{t}:b,4,4,2", f"{t}:2,2,2,3") for t in ("f64", "bf16")},
    **{f"reduce {t}": (REDUCE, f"{t}:b,t,2") for t in ("f32", "i32")},
    "reduce bool": (lambda x: [x.all(1), x.any(), x.sum(0)], "bool:b,3"),
    "reduce from": (lambda x: lax.reduce(x, 0.5, lax.max, (1,)), "f32:b,3"),
    "reduce repeats": (lambda x: jnp.broadcast_to(x, (5, *x.shape)).sum((0, 1)), "f32:b,3"),
    "argmax": (lambda x: [x.argmax(1), x.argmin(0), x.T.argmax(), (x > 0).argmax(-1)], "i32:b,t,3"),
    "pool": (
        each(
            window(-np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
            window(0, lax.add, (1, 2, 3, 1), (1, 2, 1, 1), "SAME"),
            window(np.inf, lax.min, (1, 1, 2, 2), (1, 1, 1, 2), "VALID"),
        ),
        IMAGE,
    ),
    "pool spaced": (
        window(
            -np.inf,
            lax.max,
            (1, 2, 2, 1),
            (1,) * 4,
            [(0, 0), (3, 0), (0, 1), (0, 0)],
            window_dilation=(1, 2, 1, 1),
            base_dilation=(1, 1, 2, 1),
        ),
        IMAGE,
    ),
    "pool 1d": (window(0, lax.add, (1, 3), (1, 2), "SAME"), "i32:b,t"),
    "cumsum": (
        lambda x: [x.cumsum(0), x.cumsum(2), lax.cumsum(x, 1, reverse=True), lax.cummax(x, 2)],
        "f32:b,t,4",
    ),
    "sort": (
        lambda x, i: [
            jnp.sort(x, 1),
            jnp.argsort(i, 0),
            jnp.argsort(i, descending=True),
            lax.top_k(x, 2),
        ],
        "f32:b,t,3",
        "i32:b,t",
    ),
    "scan": (recurrent, "f32:b,t,3", "f32:3,3"),
    "layers": (
        lambda x, w: lax.scan(lambda h, w: (layer_norm(h @ w, True), None), x, w)[0],
        "f32:b,6",
        "f32:3,6,6",
    ),
    "while": (halve_until_small, "f32:b,3"),
    "cond": (
        lambda x: [lax.cond(s * x.sum() > 0, jnp.sin, lambda x: x, x) for s in (1, -1)],
        "f32:b,3",
    ),
    "switch": (
        lambda x: [
            lax.switch(x.shape[0] - i, [jnp.sin, jnp.ones_like, jnp.abs], x) for i in (0, 2)
        ],
        "f32:b,3",
    ),
    "wrappers": (lambda x: jax.checkpoint(jnp.sin)(lax.optimization_barrier((x, x))[1]), "f32:b,3"),
    "not quite gelu": (
        lambda x: [
            jax.nn.gelu(2 * x) / 2,
            jnp.minimum(jax.nn.gelu(50 * x), 40),
            x * jax.nn.sigmoid(1.702 * x),
        ],
        "f32:b,9",
    ),
    "not quite softmax": (
        lambda x: (
            jnp.exp(x - x.max(1, keepdims=True))
            / jnp.exp(x - x.max(1, keepdims=True)).sum(2, keepdims=True)
        ),
        "f32:b,3,3",
    ),
    "not quite a norm": (
        lambda x: (
            (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True, ddof=1) + 1e-5)
        ),
        "f32:b,6",
    ),
}

# The whole function is one such operator.
IDIOMS = {
    "Relu": jax.nn.relu,
    "Clip": jax.nn.relu6,
    "Sigmoid": lambda x: 1 / (1 + jnp.exp(-x)),
    "Gelu tanh": jax.nn.gelu,
    "Gelu erfc": partial(jax.nn.gelu, approximate=False),
    "Gelu erf": lambda x: 0.5 * x * (1 + lax.erf(x / 2**0.5)),
    "Softmax": partial(jax.nn.softmax, axis=1),
    "LogSoftmax": jax.nn.log_softmax,
    "ReduceMean": partial(jnp.mean, axis=(1, 2), keepdims=True),
    "LayerNormalization fast": partial(layer_norm, fast=True),
    "LayerNormalization": lambda x: jax.nn.standardize(x),
    "AveragePool": lambda x: window(0, lax.add, (1, 1, 3), (1, 1, 2), "VALID")(x) / 3,
}
CASES |= {name: (function, "f32:b,4,6") for name, function in IDIOMS.items()}
CASES["two-pass norm"] = (partial(layer_norm, fast=False), "f32:b,t,6")
