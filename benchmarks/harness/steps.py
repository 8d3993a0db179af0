"""What a package's step of generation reads, how fast that can be read, and how soon it starts."""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from benchmarks.harness.output import Cells

# Beside a column's weights, the engine reads its offset, its scale and its bias.
COLUMN_BYTES = 12
STARTS = 5
FIRST_TOKEN = """
import sys, time, burnish
burnish.load(sys.argv[1]).generate("It was", max_new_tokens=1)
print(time.time(), open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def weight_bytes(package: Path) -> int:
    """Of the winner's products, as the engine packs them."""
    variant = json.loads((package / "manifest.json").read_text())["components"][0]["variants"][0]
    graph = onnx.load(package / variant["files"][0]).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    total = 0
    for node in graph.node:
        if node.op_type.startswith("MatMul") and node.input[1] in constants:
            weights = onnx.numpy_helper.to_array(constants[node.input[1]])
            bits = 8 * weights.itemsize
            if weights.dtype == np.int8:
                needed = max(int(weights.max()), ~int(weights.min())).bit_length() + 1
                bits = max(needed, 3) if needed <= 6 else 8
                total += COLUMN_BYTES * weights.shape[1]
            total += weights.size * bits // 8
    return total


class Reader:
    """A contender whose step only reads so many bytes, with a part for each thread."""

    def __init__(self, count: int, threads: int) -> None:
        self._parts = [np.ones(count // threads // 4, np.int32) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)

    def generate(self, prompt: list[int], tokens: int, beams: int) -> int:
        reads = self._pool.map(lambda part: [part.max() for _ in range(tokens)], self._parts)
        return min(map(len, reads))


def cold_start(package: Path) -> Cells:
    """From the start of an interpreter to its first token, with the files in the system's cache."""
    seconds, peaks = [], []
    for _ in range(STARTS):
        start = time.time()
        command = [sys.executable, "-c", FIRST_TOKEN, str(package)]
        end, peak = subprocess.run(command, capture_output=True, check=True).stdout.split()
        seconds.append(float(end) - start)
        peaks.append(1024 * int(peak) / 1e6)
    return {"Start, s": statistics.median(seconds), "Peak memory, MB": max(peaks)}
