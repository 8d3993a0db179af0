"""How time and memory grow with a graph's nodes, with the samples, and with a model of 3 GB.

"Own" is Burnish's process. The rest is the runtimes' work in its workers.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from jobs import BURNISH_COMMAND
from onnx import TensorProto, helper, numpy_helper
from places import add_work
from table import grid

GENERATOR = np.random.default_rng(0)


@dataclass(frozen=True)
class Measured:
    seconds: float
    own_seconds: float
    own_bytes: int
    report: dict[str, Any]


def children_seconds() -> float:
    return os.times().children_user + os.times().children_system


def measure(folder: Path, *flags: str) -> Measured:
    command = [BURNISH_COMMAND, "optimize", "model.onnx", "--data", "x.npy", "--json", *flags]
    command += ["--cache-limit", "0", "--threads", "1"]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    start, ticks, peak = children_seconds(), 0, 0
    with (folder / "report.json").open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, env=environment)
        while process.poll() is None:
            with suppress(OSError, IndexError):
                own = Path(f"/proc/{process.pid}")
                ticks = sum(map(int, (own / "stat").read_text().rpartition(")")[2].split()[11:13]))
                peak = 1024 * int((own / "status").read_text().partition("VmHWM:")[2].split()[0])
            time.sleep(0.02)
    if process.returncode != 0:
        sys.exit(f"`burnish optimize` ended with status {process.returncode}")
    report = json.loads((folder / "report.json").read_text())
    return Measured(children_seconds() - start, ticks / os.sysconf("SC_CLK_TCK"), peak, report)


def save(folder: Path, nodes: list[Any], weights: list[Any], width: int, samples: int) -> None:
    values = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])]
        for name in (nodes[0].input[0], nodes[-1].output[0])
    ]
    graph = helper.make_graph(nodes, "growth", *values, weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "model.onnx")
    np.save(folder / "x.npy", GENERATOR.standard_normal((samples, width), np.float32))


def matrix(width: int) -> Any:
    return GENERATOR.standard_normal((width, width), np.float32) / np.float32(width**0.5)


def with_nodes(folder: Path, count: int) -> Measured:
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
    return measure(folder, "--runtime", "onnxruntime", "--time-limit", "1h")


def layers(count: int) -> list[Any]:
    nodes = []
    for i in range(count):
        nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"]))
        nodes.append(helper.make_node("Tanh", [f"p{i}"], [f"x{i + 1}"]))
    return nodes


def with_samples(folder: Path, count: int) -> Measured:
    weights = [numpy_helper.from_array(matrix(2048), "w0")]
    save(folder, layers(1), weights, 2048, count)
    return measure(folder, "--max-drop", "5%")


def with_gigabytes(folder: Path, count: int, *flags: str) -> Measured:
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
    return measure(folder, *flags)


JOBS = {
    "nodes": {f"{n:,} nodes": (with_nodes, n) for n in (10_000, 100_000)},
    "samples": {f"{n:,} samples": (with_samples, n) for n in (5_000, 50_000)},
    "size": {"3 GB": (with_gigabytes, 3)},
    "int8": {"3 GB, with a budget": (with_gigabytes, 3, "--max-drop", "20%", "--time-limit", "4m")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=list(JOBS), default=list(JOBS))
    add_work(parser)
    arguments = parser.parse_args()
    rows = []
    for title, (job, *sizes) in (item for name in arguments.jobs for item in JOBS[name].items()):
        (folder := arguments.work / "growth").mkdir(parents=True, exist_ok=True)
        result = job(folder, *sizes)
        shutil.rmtree(folder)
        winner = result.report["candidates"][result.report["winner"]]
        rows.append(
            {
                "Job": title,
                "Winner": f"{winner['name']} on {winner['runtime']}",
                "Processor time, s": f"{result.seconds:.0f}",
                "Own share of it, s": f"{result.own_seconds:.1f}",
                "Own peak memory, MB": f"{result.own_bytes / 1e6:.0f}",
            }
        )
        print(*rows[-1].values(), result.report["verdict"], result.report["notes"], file=sys.stderr)
    print(*grid(rows), sep="\n")


if __name__ == "__main__":
    main()
