"""Seeded graphs, made mostly of the patterns that the rules, the quantizer and the pruner match."""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

CALLS = 6


@dataclass(frozen=True)
class Value:
    """The shape leaves out the batch. A size of 0 is the number of tokens, which varies."""

    name: str
    shape: tuple


class Generator:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.pick(13, 14, 17, 18, 20, 21)
        self.nodes, self.weights, self.values = [], [], []
        self.mask = self.bias = None

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def constant(self, array, dtype=np.float32):
        tensor = numpy_helper.from_array(np.asarray(array, dtype), f"c{len(self.weights)}")
        self.weights.append(tensor)
        return self.node("Constant", value=tensor) if self.chance(0.1) else tensor.name

    def ints(self, *values):
        return self.constant(values, np.int64)

    def weight(self, shape, scale=1.0, mean=0.0):
        array = mean + scale * self.numbers.standard_normal(shape)
        if len(shape) == 2 and self.chance(0.15):
            return self.node("Transpose", self.constant(array.T))
        if self.chance(0.05):
            return self.node("Cast", self.constant(array, np.float16), to=TensorProto.FLOAT)
        return self.constant(array)

    def node(self, op, *inputs, **attributes):
        names = [getattr(value, "name", value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def either_way(self, op, a, b):
        return self.node(op, *self.pick((a, b), (b, a)))

    def reduce(self, op, x, axes, keepdims):
        if op == "ReduceSum" or self.opset >= 18:
            return self.node(op, x, self.ints(*axes), keepdims=keepdims)
        return self.node(op, x, axes=axes, keepdims=keepdims)

    def channel_shape(self, x):
        return (x.shape[0], 1, 1) if len(x.shape) == 3 else x.shape[-1:]

    # Steps for a value of any rank.

    def activation(self, x):
        op = self.pick("Relu", "Relu", "Relu", "LeakyRelu", "Tanh", "Clip", "Swish", "Gelu", "Abs")
        if op == "Clip":
            y = self.node(op, x, self.constant(self.pick(0, -1)), self.constant(self.pick(6, 1)))
        elif op == "Swish":
            y = self.either_way("Mul", x, self.node(self.pick("Sigmoid", "HardSigmoid"), x))
        elif op == "Gelu":
            # Some are only nearly one.
            root, one = self.constant(self.pick(2**0.5, 2**0.5, 1.3)), self.constant(1)
            gate = self.either_way("Add", self.node("Erf", self.node("Div", x, root)), one)
            y = self.either_way("Mul", self.node("Mul", x, gate), self.constant(0.5))
        else:
            y = self.node(op, x)
        return Value(y, x.shape)

    def affine(self, x):
        channels = self.channel_shape(x)
        shape = self.pick((), (1,), channels, channels, (1, *channels), x.shape[-1:])
        op = self.pick("Mul", "Div", "Add", "Sub")
        sign = self.pick(1, 1, -1)
        operand = (
            self.weight(shape, 0.15, sign) if op in ("Mul", "Div") else self.weight(shape, 0.4)
        )
        y = self.node(op, x, operand) if op == "Div" else self.either_way(op, x, operand)
        return Value(y, x.shape)

    def outlier(self, x):
        """A channel is scaled up, and down again behind a ReLU or a layer."""
        scales = np.ones(self.channel_shape(x))
        scales.flat[self.random.randrange(scales.size)] = 12
        y = Value(self.node("Relu", self.node("Mul", x, self.constant(scales))), x.shape)
        return self.conv(y, scales) if len(x.shape) == 3 else self.dense(y, scales=scales)

    def no_op(self, x):
        rank = len(x.shape) + 1
        steps = [
            lambda: self.node(self.pick("Identity", "Dropout"), x),
            lambda: self.node("Cast", x, to=TensorProto.FLOAT),
            lambda: self.node("Cast", self.node("Cast", x, to=TensorProto.DOUBLE), to=1),
            lambda: self.either_way("Mul", x, self.constant(np.ones(self.pick((), (1,) * rank)))),
            lambda: self.either_way(self.pick("Add", "Sub"), x, self.constant(0)),
            lambda: self.node(self.pick("Reshape", "Expand"), x, self.node("Shape", x)),
            lambda: self.node("Concat", x, axis=self.random.randrange(-rank, rank)),
            lambda: self.node("Pad", x, self.ints(*[0] * 2 * rank)),
            lambda: self.node("Slice", x, self.ints(0), self.ints(2**63 - 1), self.ints(rank - 1)),
            lambda: self.node("Squeeze", self.node("Unsqueeze", x, self.ints(1)), self.ints(1)),
            lambda: self.node("Add", self.node("Tanh", x), self.node("Tanh", x)),
        ]
        return Value(self.random.choice(steps)(), x.shape)

    def transposes(self, x):
        axes = range(len(x.shape) + 1)
        first, second = (self.random.sample(axes, len(axes)) for _ in range(2))
        y = self.node("Transpose", self.node("Transpose", x, perm=first), perm=second)
        y = self.node("Neg", y) if self.chance(0.3) else y
        back = np.argsort(np.take(first, second)).tolist()
        return Value(self.node("Transpose", y, perm=back), x.shape)

    def reshapes(self, x):
        flat = (
            self.node("Flatten", x)
            if self.chance(0.5)
            else self.node("Reshape", x, self.ints(0, -1))
        )
        sizes = [size or -1 for size in x.shape]
        if len(sizes) == 1 or self.chance(0.4):
            return Value(self.node("Reshape", flat, self.ints(0, *sizes)), x.shape)
        batch = self.node("Gather", self.node("Shape", x), self.ints(0))
        last = self.node("Gather", self.node("Shape", x), self.ints(-1))
        shape = self.node("Concat", batch, self.ints(*sizes[:-1]), last, axis=0)
        return Value(self.node("Reshape", flat, shape), x.shape)

    def slices(self, x):
        for _ in range(self.pick(1, 2)):
            axis = self.random.choice([i for i, size in enumerate(x.shape) if size])
            if len(x.shape) == 2 and self.mask:
                axis = 1
            start, end, step = self.pick(
                (1, 99, 1), (0, -1, 1), (0, 99, 2), (-3, 99, 1), (-1, -99, -1), (1, -1, 1)
            )
            shape = list(x.shape)
            shape[axis] = len(range(shape[axis])[start:end:step])
            if shape[axis] >= 2:
                along = self.pick(axis + 1, axis - len(shape))
                y = self.node("Slice", x, *map(self.ints, (start, end, along, step)))
                x = Value(y, tuple(shape))
        return x

    def residual(self, x):
        other = self.random.choice([value for value in self.values if value.shape == x.shape])
        return Value(self.either_way(self.pick("Add", "Add", "Add", "Max"), x, other), x.shape)

    def concat(self, x):
        axis = 0 if len(x.shape) == 3 else len(x.shape) - 1

        def rest(value):
            return len(value.shape), value.shape[:axis], value.shape[axis + 1 :]

        other = self.random.choice([value for value in self.values if rest(value) == rest(x)])
        shape = (*x.shape[:axis], x.shape[axis] + other.shape[axis], *x.shape[axis + 1 :])
        return Value(self.node("Concat", x, other, axis=axis + 1), shape)

    def batch_norm(self, x):
        if len(x.shape) == 2:
            return self.layer_norm(x)
        gain, shift, mean = (self.weight(x.shape[:1], 0.2, mean) for mean in (1, 0, 0))
        variance = self.constant(self.numbers.uniform(0.5, 2, x.shape[0]))
        epsilon = self.pick(1e-5, 0.1)
        y = self.node("BatchNormalization", x, gain, shift, mean, variance, epsilon=epsilon)
        return Value(y, x.shape)

    # Images.

    def conv(self, x, scales=None):
        channels, height, width = x.shape
        groups = 1 if scales is not None else self.pick(1, 1, 1, math.gcd(channels, 2), channels)
        outputs = groups * self.pick(1, 1, 2) if groups == channels > 2 else self.pick(4, 6, 8, 16)
        kernel, stride, dilation = (
            self.pick(1, 1, 2, 3, 3),
            self.pick(1, 1, 1, 2),
            self.pick(1, 1, 2),
        )
        reach = dilation * (kernel - 1)
        pads = [self.pick(reach // 2, reach // 2, 0) for _ in range(4)]
        if self.chance(0.25):
            around = [self.pick(0, 1) for _ in range(4)]
            amounts = self.ints(0, 0, *around[:2], 0, 0, *around[2:])
            fill = [self.constant(self.pick(0, 0, 1))] if self.chance(0.5) else []
            height, width = height + around[0] + around[2], width + around[1] + around[3]
            x = self.node("Pad", x, amounts, *fill, mode=self.pick("constant", "constant", "edge"))
        if min(height, width) <= reach + 1:
            pads = [reach] * 4
        sizes = [
            (s + pads[i] + pads[i + 2] - reach - 1) // stride + 1
            for i, s in enumerate((height, width))
        ]
        options = {"pads": pads, "strides": [stride] * 2, "dilations": [dilation] * 2}
        if dilation == 1 and self.chance(0.1):
            options = {"auto_pad": "SAME_UPPER", "strides": [stride] * 2}
            sizes = [-(-size // stride) for size in (height, width)]
        weights = self.numbers.standard_normal((outputs, channels // groups, kernel, kernel))
        weights = weights / math.sqrt(weights[0].size) / (1 if scales is None else scales)
        bias = [self.weight((outputs,), 0.3)] if self.chance(0.6) else []
        y = self.node("Conv", x, self.constant(weights), *bias, group=groups, **options)
        return Value(y, (outputs, *sizes))

    def pool(self, x):
        channels, height, width = x.shape
        if min(height, width) < 4:
            return x
        y = self.node(self.pick("MaxPool", "AveragePool"), x, kernel_shape=[2, 2], strides=[2, 2])
        return Value(y, (channels, height // 2, width // 2))

    def excite(self, x):
        pooled = self.node("GlobalAveragePool", x)
        gate = self.node("Conv", pooled, self.weight((x.shape[0], x.shape[0], 1, 1), 0.3))
        return Value(self.either_way("Mul", x, self.node("Sigmoid", gate)), x.shape)

    def leave_image(self, x):
        channels, height, width = x.shape
        if self.chance(0.3):
            rows = self.node("Reshape", x, self.ints(0, channels, -1))
            return Value(self.node("Transpose", rows, perm=[0, 2, 1]), (height * width, channels))
        if self.chance(0.5):
            return Value(self.node("Flatten", x), (channels * height * width,))
        return Value(self.reduce("ReduceMean", x, [2, 3], 0), (channels,))

    # Tokens and vectors.

    def dense(self, x, outputs=None, scales=None):
        inputs, outputs = x.shape[-1], outputs or self.pick(x.shape[-1], 8, 12, 16, 32)
        shape, spread = (*x.shape[:-1], outputs), inputs**-0.5
        if len(x.shape) == 1 and scales is None and self.chance(0.5):
            flipped = self.chance(0.5)
            weight = self.weight((outputs, inputs) if flipped else (inputs, outputs), spread)
            bias = self.pick([], *([self.weight(s, 0.3)] for s in [(outputs,), (1, outputs), (1,)]))
            factors = self.pick({}, {}, {"alpha": 0.7}, {"beta": 2.0})
            return Value(self.node("Gemm", x, weight, *bias, transB=int(flipped), **factors), shape)
        weight = self.weight((inputs, outputs), spread)
        if scales is not None:
            weight = self.node("Div", weight, self.constant(scales[:, None]))
        y = self.node("MatMul", x, weight)
        bias = self.weight((outputs,), 0.3)
        return Value(self.either_way("Add", y, bias) if self.chance(0.7) else y, shape)

    def feed_forward(self, x):
        y = self.dense(self.activation(self.dense(x, self.pick(16, 32))), x.shape[-1])
        return Value(self.either_way("Add", x, y), x.shape)

    def layer_norm(self, x):
        if x.shape[-1] < 8:
            return self.dense(x, 16)
        gain, shift = self.weight(x.shape[-1:], 0.2, 1), self.weight(x.shape[-1:], 0.2)
        if self.opset >= 17 and self.chance(0.4):
            return Value(self.node("LayerNormalization", x, gain, shift, epsilon=0.01), x.shape)
        # Some are only nearly one: not centred, or with their epsilon outside the root.
        centred = self.node("Sub", x, self.reduce("ReduceMean", x, [-1], 1))
        centred = x if self.chance(0.15) else centred
        square = self.node(
            *self.pick(("Pow", centred, self.constant(2)), ("Mul", centred, centred))
        )
        variance, epsilon = self.reduce("ReduceMean", square, [-1], 1), self.constant(0.01)
        spread = self.node("Sqrt", self.node("Add", variance, epsilon))
        if self.chance(0.15):
            spread = self.node("Add", self.node("Sqrt", variance), epsilon)
        y = self.node("Mul", self.node("Div", centred, spread), gain)
        return Value(self.node("Add", y, shift), x.shape)

    def mask_bias(self):
        if self.bias is None:
            kept = self.node("Unsqueeze", self.mask, self.ints(1, 2))
            fill = self.constant(self.pick(-1e4, -1e9, np.finfo(np.float32).min, -3))
            away = self.node("Sub", self.constant(1), self.node("Cast", kept, to=1))
            self.bias = self.node("Mul", away, fill)
        return self.bias

    def attention(self, x):
        heads, size = self.pick(1, 2, 4), self.pick(2, 4, 8)
        if self.chance(0.3):
            joint, width = self.dense(x, 3 * heads * size), heads * size
            ends = [(self.ints(i * width), self.ints((i + 1) * width)) for i in range(3)]
            parts = [self.node("Slice", joint, *both, self.ints(2)) for both in ends]
        else:
            parts = [self.dense(x, heads * size) for _ in range(3)]
        # In some, a head's channels are not side by side.
        apart = self.chance(0.1)
        split = self.ints(0, 0, size, heads) if apart else self.ints(0, 0, heads, size)
        perm = [0, 3, 1, 2] if apart else [0, 2, 1, 3]
        q, k, v = (self.node("Transpose", self.node("Reshape", p, split), perm=perm) for p in parts)
        k, scale = self.node("Transpose", k, perm=[0, 1, 3, 2]), self.constant(0.5 * size**-0.5)
        if self.chance(0.5):
            scores = self.node("MatMul", self.either_way("Mul", q, scale), k)
        else:
            scores = self.either_way("Mul", self.node("MatMul", q, k), scale)
        if self.mask and self.chance(0.9):
            scores = self.either_way("Add", scores, self.mask_bias())
        elif x.shape[0] and self.chance(0.4):
            causal = np.triu(np.full((x.shape[0],) * 2, -1e4), 1)
            learned = self.numbers.standard_normal((heads, *causal.shape))
            scores = self.node("Add", scores, self.constant(self.pick(causal, learned, 0 * causal)))
        weights = self.node("Softmax", scores, axis=self.pick(-1, -1, -1, 3, 3, 2))
        if self.chance(0.2):
            weights = self.node("Where", self.node("IsNaN", weights), self.constant(0), weights)
        mixed = self.node("Transpose", self.node("MatMul", weights, v), perm=[0, 2, 1, 3])
        joined = self.node("Reshape", mixed, self.ints(0, 0, heads * size))
        y = self.dense(Value(joined, (x.shape[0], heads * size)), x.shape[1])
        return Value(self.either_way("Add", x, y), x.shape)

    def leave_tokens(self, x):
        if self.mask and self.chance(0.4):
            kept = self.node("Cast", self.node("Unsqueeze", self.mask, self.ints(2)), to=1)
            total = self.reduce("ReduceSum", self.either_way("Mul", x, kept), [1], 0)
            y = self.node("Div", total, self.reduce("ReduceSum", kept, [1], 0))
        elif self.chance(0.25):
            y = self.reduce("ReduceMean", x, [1], 0)
        elif self.chance(0.7):
            y = self.node("Gather", x, self.constant(self.pick(0, 0, 0, -1), np.int64), axis=1)
        else:
            y = self.node("Flatten", self.node("Slice", x, *map(self.ints, (0, 1, 1))))
        return Value(y, x.shape[1:])

    def step(self, x):
        common = [self.activation, self.affine, self.no_op, self.transposes, self.reshapes]
        common += [self.slices, self.residual, self.concat, self.batch_norm, self.outlier]
        own = {
            3: [self.conv] * 5 + [self.activation, self.batch_norm, self.pool, self.excite],
            2: [self.attention] * 5 + [self.feed_forward, self.feed_forward, self.dense],
            1: [self.dense] * 4 + [self.feed_forward, self.layer_norm, self.activation],
        }[len(x.shape)]
        self.values.append(self.random.choice(common + own)(x))
        return self.values[-1]

    def model(self, inputs, names):
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        graph = helper.make_graph(self.nodes, f"seed {self.seed}", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def call(self, x, number):
        batch, tokens = 1 + number % 3, self.random.randint(4, 9)
        shape = [batch, *(size or tokens for size in x.shape)]
        call = {"x": self.numbers.standard_normal(shape, np.float32)}
        if self.mask:
            lengths = self.numbers.integers(1, shape[1], (batch, 1))
            mask = np.arange(shape[1]) < lengths
            # The last calls have holes, or their padding on the left.
            holes = self.numbers.permuted(mask, axis=1)
            call["mask"] = (holes if number >= CALLS - 2 else mask).astype(np.int64)
        return call


def random_graph(seed):
    """A model, and calls of it."""
    g = Generator(seed)
    image = g.pick(3, 4, 8), g.pick(6, 8, 9), g.pick(6, 8)
    x = first = Value("x", g.pick(image, image, (g.pick(0, 0, 6), 16), (g.pick(0, 5), 8), (16,)))
    sizes = ["batch", *(size or "tokens" for size in x.shape)]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, sizes)]
    if len(x.shape) == 2 and g.chance(0.6):
        g.mask = "mask"
        inputs.append(helper.make_tensor_value_info("mask", TensorProto.INT64, sizes[:2]))
    g.values.append(x)
    for count in (g.random.randint(3, 9), g.random.randint(0, 3)):
        for _ in range(count):
            x = g.step(x)
        if len(x.shape) > 1 and g.chance(0.7):
            g.values.append(x := g.leave_image(x) if len(x.shape) == 3 else g.leave_tokens(x))
    names = [g.dense(x).name if len(x.shape) < 3 else g.conv(x).name]
    # A rule must not lose an inner value that something else reads.
    inner = [value.name for value in g.values if value.name != "x"]
    names += g.random.sample(inner, 1) if inner and g.chance(0.25) else []
    return g.model(inputs, names), [g.call(first, number) for number in range(CALLS)]


def random_encoder(seed):
    """A model without a mask, of f32[batch,tokens,16]. Many of them let tokens be merged."""
    g = Generator(seed)
    x = Value("x", (0, 16))
    for _ in range(g.pick(2, 3)):
        x = g.pick(g.feed_forward, g.layer_norm, g.affine, g.no_op)(g.attention(x))
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", "tokens", 16])]
    return g.model(inputs, [g.dense(g.leave_tokens(x)).name])
