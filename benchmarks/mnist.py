"""Measure the example's MNIST network at a 1% budget, against the same function in jitted JAX."""

import os

# Set before any library loads, and inherited by every process started from here.
os.environ.update(ORT_DISABLE_TELEMETRY="1", NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1")

import argparse
import statistics
import sys
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from places import REPOSITORY

sys.path.append(str(REPOSITORY / "examples" / "mnist"))

import numpy as np
from compare import infer, say
from digits import Digits, read_part
from isolation import StepFailed, Worker
from machine import describe_machine
from places import add_shared, add_work
from runners import Runner
from scoring import fit_temperature, score
from table import points, ratio
from timing import paired_ratio, race

TRAINING, OPTIMIZING = 6000, 2000
EPOCHS = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def train_and_optimize(
    training: Digits, samples: Digits, folder: Path, seed: int
) -> tuple[Any, dict[str, Any], float]:
    """The parameters, the report, and the seconds that optimizing took."""
    import jax
    import networks

    import burnish

    network = networks.NETWORKS["cnn"]
    params = networks.train(network, training, EPOCHS, seed)
    start = time.perf_counter()
    package = burnish.optimize(
        network.logits, samples.images, samples.labels, params=params, max_drop=0.01, seed=seed
    )
    seconds = time.perf_counter() - start
    print(package)
    package.save(folder)
    return jax.device_get(params), package.report, seconds


def open_jitted(params: Any) -> Runner:
    import jax
    import networks

    function, params = jax.jit(networks.cnn_logits), jax.device_put(params)
    return lambda feed: function(params, feed["images"]).block_until_ready()


def open_package(folder: Path) -> Runner:
    import burnish

    package = burnish.load(folder)
    return lambda feed: package(feed["images"])


def compare(digits: Digits, work: Path, seed: int) -> dict[str, str]:
    order = np.random.default_rng(seed).permutation(len(digits))
    training, samples, held_out = (
        digits[rows] for rows in np.split(order, [TRAINING, TRAINING + OPTIMIZING])
    )
    folder = work / "cnn.burnish"
    with Worker(work / "optimize.log") as worker:
        params, report, job = worker.call(train_and_optimize, training, samples, folder, seed)

    feeds = [{"images": image[np.newaxis]} for image in held_out.images]
    with Worker(work / "jax.log") as source, Worker(work / "package.log") as ours:
        source.hold(open_jitted, params)
        ours.hold(open_package, folder)
        before, after = (np.stack([w.call(infer, feed) for feed in feeds]) for w in (source, ours))
        seconds, failures = race({"jax": source, "ours": ours}, "jax", feeds, seed)
    if failures:
        raise StepFailed(str(failures))
    labels = held_out.labels.astype(np.int64)
    result = score(before, after, labels, fit_temperature(before, labels))
    saved = report["candidates"][report["shipped"][0]]
    return {
        "Package": f"{saved['name']} on {saved['runtime']}",
        "Jitted JAX, ms": f"{1000 * statistics.median(seconds['jax']):.3f}",
        "Package, ms": f"{1000 * statistics.median(seconds['ours']):.3f}",
        "Speed-up": ratio(paired_ratio(seconds["jax"], seconds["ours"])),
        "Top-1, %": points(result.accuracy, 1),
        "Expected drop": points(result.expected_drop),
        "Labelled drop": points(result.labelled_drop),
        "Changed answers": f"{result.changed_answers} of {len(labels)}",
        "Job": f"{job:.0f} s",
    }


def main() -> int:
    arguments = parse_arguments()
    folder, work = arguments.shared / "data" / "mnist", (arguments.work / "mnist").resolve()
    digits = read_part(folder, "t10k")
    if digits is None:
        say(f"error: {folder} lacks MNIST's test digits.\nGive --shared.")
        return 2
    work.mkdir(parents=True, exist_ok=True)
    try:
        row = compare(digits, work, arguments.seed)
    except StepFailed as failure:
        say(f"error: {failure}")
        return 1
    for line in (row, ["---"] * len(row), row.values()):
        print(f"| {' | '.join(line)} |")
    machine = describe_machine()
    print(f"\n{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores.")
    names = ("burnish", "jax", "onnxruntime", "openvino")
    print(", ".join(f"{name} {metadata.version(name)}" for name in names))
    return 0


if __name__ == "__main__":
    sys.exit(main())
