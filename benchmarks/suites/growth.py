"""Measure how time and memory grow with a graph's nodes, the samples and a model's size.

"Own" is Burnish's process. The rest is the runtimes' work in its workers.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.harness.jobs import optimize, search_cells
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from tests.support import make_model, value

GENERATOR = np.random.default_rng(0)


def save(folder: Path, nodes: list[Any], weights: list[Any], width: int, samples: int) -> None:
    inputs, outputs = ([value(name, ["batch", width])] for name in ("x0", nodes[-1].output[0]))
    model = make_model(nodes, inputs, outputs)
    model.graph.initializer.extend(weights)
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", GENERATOR.standard_normal((samples, width), np.float32))


def matrix(width: int) -> Any:
    return GENERATOR.standard_normal((width, width), np.float32) / np.float32(width**0.5)


def with_nodes(folder: Path, count: int) -> None:
    """Blocks of ten nodes, of which the clean-ups remove six."""
    nodes, weights = [], []
    for i in range(count // 10):
        weights += [numpy_helper.from_array(matrix(8), f"w{i}")]
        weights += [numpy_helper.from_array(np.float32(0.01 + i / 1e7), f"s{i}")]
        steps = [
            ("Transpose", [f"x{i}"], "a"),
            ("Transpose", [f"a{i}"], "b"),
            ("Neg", [f"w{i}"], "c"),
            ("MatMul", [f"b{i}", f"c{i}"], "d"),
            ("Tanh", [f"d{i}"], "e"),
            ("Tanh", [f"d{i}"], "unread"),
            ("Identity", [f"e{i}"], "f"),
            ("Dropout", [f"f{i}"], "g"),
            ("Mul", [f"g{i}", f"s{i}"], "h"),
        ]
        nodes += [helper.make_node(op, inputs, [f"{name}{i}"]) for op, inputs, name in steps]
        nodes.append(helper.make_node("Add", [f"x{i}", f"h{i}"], [f"x{i + 1}"]))
    save(folder, nodes, weights, 8, 8)


def layers(count: int) -> list[Any]:
    nodes = []
    for i in range(count):
        nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"]))
        nodes.append(helper.make_node("Tanh", [f"p{i}"], [f"x{i + 1}"]))
    return nodes


def with_samples(folder: Path, count: int) -> None:
    save(folder, layers(1), [numpy_helper.from_array(matrix(2048), "w0")], 2048, count)


def with_gigabytes(folder: Path, count: int) -> None:
    width, weights = 5000, []
    with (folder / "weights").open("wb") as file:
        for i in range(10 * count):
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[width] * 2)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": "weights", "offset": str(file.tell()), "length": str(4 * width**2)}
            for key, text in place.items():
                weight.external_data.add(key=key, value=text)
            weights.append(weight)
            file.write(matrix(width).tobytes())
    save(folder, layers(10 * count), weights, width, 64)


# What writes the model, its size, and the flags of its search.
MODELS = {
    "nodes_10k": (with_nodes, 10_000, {"runtime": "onnxruntime", "time_limit": "1h"}),
    "nodes_100k": (with_nodes, 100_000, {"runtime": "onnxruntime", "time_limit": "1h"}),
    "samples_5k": (with_samples, 5_000, {"max_drop": "5%"}),
    "samples_50k": (with_samples, 50_000, {"max_drop": "5%"}),
    "3gb": (with_gigabytes, 3, {}),
    "3gb_int8": (with_gigabytes, 3, {"max_drop": "20%", "time_limit": "4m"}),
}


def measure(name: str, options: Options) -> Iterator[Cells]:
    write, size, flags = MODELS[name]
    with tempfile.TemporaryDirectory(dir=options.folder("growth")) as scratch:
        write(folder := Path(scratch), size)
        flags = flags | {"data": folder / "x.npy", "cache_limit": 0}
        job = optimize(folder / "model.onnx", folder / "package", options, **flags)
    say("\n".join([job.report["verdict"], *job.report["notes"]]))
    yield search_cells(job.report) | {
        "Processor time, s": job.usage.processor_seconds,
        "Own share of it, s": job.usage.own_seconds,
        "Own peak memory, MB": job.usage.own_peak_bytes / 1e6,
    }
