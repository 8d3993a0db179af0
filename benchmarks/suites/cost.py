"""Compare `burnish cost` with published and counted multiplications, and time it on ViT-B/16.

The models have random weights, so nothing is downloaded.
"""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import burnish
from benchmarks.harness.isolation import isolated
from benchmarks.harness.machine import BURNISH_COMMAND
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.harness.timing import seconds_per_call
from benchmarks.harness.usage import run_watched

TOKENS = 64
RUNS = 9
POLL_SECONDS = 0.002


def compare(cost: burnish.Cost, expected: float) -> Cells:
    return {
        "Multiplications": f"{cost.multiplications:,}",
        "Expected": expected,
        "Off by, %": 100 * (cost.multiplications / expected - 1),
        "Not counted": ", ".join(cost.uncounted),
    }


def time_command(module: Any, example: Any) -> Cells:
    import torch

    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(module, (example,), f"{folder}/model.onnx", verbose=False)
        command = [str(BURNISH_COMMAND), "cost", f"{folder}/model.onnx"]
        seconds = [seconds_per_call(partial(subprocess.check_call, command)) for _ in range(RUNS)]
        # Apart from the timed runs, which so close a watch would slow.
        peaks = [run_watched(command, POLL_SECONDS)[2].peak_rss_bytes for _ in range(RUNS)]
    times = {"Command's median, s": statistics.median(seconds), "At most, s": max(seconds)}
    return times | {"Peak memory, MB": max(peaks) / 1e6}


def against_published(name: str, timed: bool = False) -> Cells:
    import torch
    import torchvision

    published = torchvision.models.get_model_weights(name).DEFAULT.meta["_ops"]
    module, images = torchvision.models.get_model(name).eval(), torch.randn(2, 3, 224, 224)
    cells = compare(burnish.cost(module, images), published * 1e9)
    return cells | (time_command(module, images[:1]) if timed else {})


def against_counter() -> Cells:
    import torch
    import transformers
    from torch.utils.flop_counter import FlopCounterMode

    # PyTorch's counter has no rule for the fused attention kernel of processors.
    config = transformers.DistilBertConfig(attn_implementation="eager")
    module = transformers.DistilBertForSequenceClassification(config).eval()
    example = {"input_ids": torch.ones(1, TOKENS, dtype=torch.int64)}
    with FlopCounterMode(display=False) as counter:
        module(**example)
    return compare(burnish.cost(module, example), counter.get_total_flops() / 2)


MODELS = {
    "resnet18": partial(against_published, "resnet18"),
    "mobilenet_v3_large": partial(against_published, "mobilenet_v3_large"),
    "swin_t": partial(against_published, "swin_t"),
    "vit_b_16": partial(against_published, "vit_b_16", timed=True),
    "distilbert": against_counter,
}


def measure(name: str, options: Options) -> Iterator[Cells]:
    yield isolated(options.folder("cost") / f"{name}.log", MODELS[name])
