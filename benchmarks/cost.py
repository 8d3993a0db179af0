"""Compare `burnish cost` with published and counted multiplications, and time it on ViT-B/16.

The models have random weights, so nothing is downloaded.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch
import torchvision
import transformers
from memory import sum_over_tree
from torch.utils.flop_counter import FlopCounterMode

import burnish

VISION_MODELS = ["resnet18", "mobilenet_v3_large", "swin_t", "vit_b_16"]
TOKENS = 64
RUNS = 9
POLL_SECONDS = 0.002


def show(name: str, cost: burnish.Cost, expected: float) -> None:
    off = cost.multiplications / expected - 1
    left_out = f"; not counted: {', '.join(cost.uncounted)}" if cost.uncounted else ""
    print(
        f"{name:20} {cost.multiplications:>15,} {expected:>15,.0f} {off:+.3%}{left_out}", flush=True
    )


def compare_counts() -> None:
    for name in VISION_MODELS:
        published = torchvision.models.get_model_weights(name).DEFAULT.meta["_ops"]
        module = torchvision.models.get_model(name).eval()
        show(name, burnish.cost(module, torch.randn(2, 3, 224, 224)), published * 1e9)

    # PyTorch's counter has no rule for the fused attention kernel of processors.
    config = transformers.DistilBertConfig(attn_implementation="eager")
    module = transformers.DistilBertForSequenceClassification(config).eval()
    example = {"input_ids": torch.ones(1, TOKENS, dtype=torch.int64)}
    with FlopCounterMode(display=False) as counter:
        module(**example)
    show("distilbert", burnish.cost(module, example), counter.get_total_flops() / 2)


def peak_bytes(command: list[str]) -> int:
    """The resident memory of the command and its worker together."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        root = psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, sum_over_tree(root, lambda p: p.memory_info().rss))
            time.sleep(POLL_SECONDS)
    return peak


def time_command(model: Path) -> None:
    command = [str(Path(sys.executable).with_name("burnish")), "cost", str(model)]
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds.append(time.perf_counter() - start)
    peak = max(peak_bytes(command) for _ in range(RUNS))
    print(
        f"burnish cost {model.name}: median {statistics.median(seconds):.2f} s, "
        f"at most {max(seconds):.2f} s and {peak / 1e6:.0f} MB in {RUNS} runs"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=Path, metavar="ONNX", help="only time the command on this")
    if model := parser.parse_args().time:
        time_command(model)
        return
    compare_counts()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "vit_b_16.onnx"
        module = torchvision.models.vit_b_16().eval()
        torch.onnx.export(module, (torch.randn(1, 3, 224, 224),), path, verbose=False)
        time_command(path)


if __name__ == "__main__":
    main()
